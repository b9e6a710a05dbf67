/* Submitting a campaign's jobs and following them to their end. */
#pragma once

#include "campaign/campaign.h"

struct progress {
    size_t runs, runs_done;
    size_t jobs_waiting, jobs_queued, jobs_running;
    int64_t left_ns; /* of the slowest running job of a sweep; 0 if it is unknown */
};

struct observer {
    /* Called many times a second at first. */
    void (*progress)(void *context, const struct progress *progress);
    /* Trouble that does not stop the campaign. */
    void (*warn)(void *context, const struct error *warning);
    void *context;
};

/* Returns when every run of the current round has a result, or once interrupt_signal() is set and
 * the jobs are cancelled.
 * `*complete` is false if some run is untested through no fault of its node: the scheduler refused
 * the job or lost it, or we were interrupted. On failure, the jobs have been cancelled too. */
MUST_CHECK int tracker_run(struct campaign *campaign, const struct observer *observer,
                           bool *complete, struct error *err);
