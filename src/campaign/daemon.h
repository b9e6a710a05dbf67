/* Runs plans on their schedules until it is told to stop. docs/daemon.md describes it. */
#pragma once

#include "campaign/daemon_duty.h"
#include "campaign/daemon_history.h"
#include "campaign/daemon_textfile.h"

/* Starts as {0}, with `crew` given its workspace, log and `once`. */
struct daemon {
    struct crew crew;
    struct duty *duties;
    size_t duty_count;
    struct history_watch history;
    struct textfile_watch textfile;
    int lock_fd; /* 0 if it is not held */
};

/* Blocks the signals that daemon_run() waits for. Call it before any thread starts. */
void daemon_hold_signals(void);
/* Reads the plans, whose `names` must outlive it. Writes nothing. */
MUST_CHECK int daemon_read_plans(struct daemon *daemon, const struct strlist *names,
                                 struct error *err);
/* Returns after SIGTERM or SIGINT, or with `once` when all that was due is done. It fails only at
 * the start, as when the workspace has a daemon already: later faults are logged, and tried again.
 */
MUST_CHECK int daemon_run(struct daemon *daemon, struct error *err);
void drop_daemon(struct daemon *daemon);
