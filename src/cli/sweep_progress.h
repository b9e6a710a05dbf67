/* A sweep's progress on standard error. A fleet gets the line of any campaign. A single job gets a
 * line for each run, and the output of a command from the command line. */
#pragma once

#include "cli/progress.h"

/* A run whose output is being passed on. */
struct followed_run {
    char *target, *folder;
    int64_t offsets[2]; /* in its stdout.txt and stderr.txt */
};

/* Must not be moved. */
struct sweep_display {
    struct progress_display fleet;
    struct observer inner;
    const struct job *job; /* the only one, or NULL */
    int64_t journal_offset;
    struct followed_run *runs; /* the latest of each target */
    size_t run_count;
    bool mid_line;
};

/* The observer points to `display`. */
struct observer sweep_display_begin(const struct campaign *campaign, struct sweep_display *display);
/* Shows what is left to show, and frees it. */
void sweep_display_end(struct sweep_display *display);
