/* Keeping a server's report and metrics in step with the workspace. docs/serve.md describes it. */
#pragma once

#include "report/serve_http.h"
#include "store/workspace.h"

/* Starts as {0}, with `workspace` and `server` given. */
struct live_site {
    const struct workspace *workspace;
    struct server *server;
    uint64_t stamp;                           /* of the workspace, as it was last read */
    int64_t earliest_mono_ns, latest_mono_ns; /* for the next reading */
};

/* Reads the workspace again if that is due. Returns 1 if it did, and 0 if not. After a failure the
 * server gives the reason in place of what could not be made, and a later call tries again. */
MUST_CHECK int live_site_tend(struct live_site *site, struct error *err);
