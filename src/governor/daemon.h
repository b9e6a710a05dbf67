/* Running the control loops of a host's engines until it is time to stop. */
#pragma once

#include "governor/loop.h"

/* Starts as {0}. The caller fills in the first part, and govern_daemon_run() the rest. */
struct govern_daemon {
    struct host *host;
    struct engines engines;
    struct loop_settings settings;
    struct clock_trait *traits; /* those of `settings` */
    char *api_key;              /* likewise */
    const char *metrics_path;   /* or NULL */
    int64_t duration_ns;        /* 0 for no limit */

    struct loop **loops; /* one for each engine */
    bool metrics_failed;
};

/* Governs until the time is up, interrupt_signal() has one, or every loop has failed. It then
 * restores the clocks, and gives the summary for the caller to release. It fails only at the start:
 * a loop's failure is in the summary. */
MUST_CHECK int govern_daemon_run(struct govern_daemon *daemon, json_t **summary, struct error *err);
/* For one on the heap, which is left there if a loop is stuck and may yet use it. */
void drop_govern_daemon(struct govern_daemon **daemon);
