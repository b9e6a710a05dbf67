/* The real daemon, as a child of a trial. */
#pragma once

#include <sys/types.h>

#include "base/json.h"

/* Starts as {0}. */
struct trial_governor {
    pid_t pid; /* 0 unless it runs */
    char *log_path, *summary_path;
};

/* Its messages go to `stem`.log and its summary to `stem`.json. It ends if this process does. */
MUST_CHECK int trial_governor_start(const struct strlist *argv, const char *stem,
                                    struct trial_governor *out, struct error *err);
/* Fails if it has ended. */
MUST_CHECK int trial_governor_check(struct trial_governor *governor, struct error *err);
/* Ends it, which restores the clocks, and gives its summary for the caller to release. */
MUST_CHECK int trial_governor_stop(struct trial_governor *governor, json_t **summary,
                                   struct error *err);
void drop_trial_governor(struct trial_governor *governor);
