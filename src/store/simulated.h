/* A workspace holds either simulated data or real data, never both. Its marker says which. */
#pragma once

#include "base/file.h"
#include "base/json.h"
#include "store/workspace.h"

#define MARKER_FILE "workspace.json"

/* False if there is no workspace at `root`. Inline, since the node's program asks too. */
static inline bool simulated_workspace_at(const char *root)
{
    AUTO(drop_memory) char *path = path_join(root, MARKER_FILE);
    AUTO(drop_json) json_t *marker = json_load_file(path, 0, NULL);
    return json_is_true(json_object_get(marker, "simulated"));
}

/* For whatever would add real data or touch a real cluster. workspace_open() asks it for callers
 * that would create the workspace. */
MUST_CHECK int simulated_refuse(const struct workspace *workspace, struct error *err);
/* Makes and opens a located workspace for simulated data. It empties an earlier one of that kind,
 * and refuses any other folder that holds anything. From then on this process, which must
 * measure nothing, is not refused. */
MUST_CHECK int simulated_create(struct workspace *workspace, struct error *err);
