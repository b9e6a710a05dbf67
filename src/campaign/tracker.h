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

/* Where a round stood when one of the functions below returned. */
struct round_state {
    struct progress progress; /* the round is over if no job is waiting, queued or running */
    /* False if some run of the campaign is untested through no fault of its node: the scheduler
     * refused its job or lost it, or the job was cancelled. */
    bool complete;
};

static inline size_t progress_open_jobs(const struct progress *progress)
{
    return progress->jobs_waiting + progress->jobs_queued + progress->jobs_running;
}

/* Each of these works on the current round, and takes up a check's jobs where its journal left
 * them. Only one process at a time may call them for a campaign. */

/* Returns when every run has a result, or once interrupt_signal() is set. After an interrupt or a
 * failure the jobs go on, and a later call takes them up. */
MUST_CHECK int tracker_follow(struct campaign *campaign, const struct observer *observer,
                              struct round_state *out, struct error *err);
/* Submits as many jobs as the plan's cap and the scheduler allow now, and waits for none. */
MUST_CHECK int tracker_submit(struct campaign *campaign, const struct observer *observer,
                              struct round_state *out, struct error *err);
/* Cancels the open jobs, and files the runs that they lack as untested, for `reason`. */
MUST_CHECK int tracker_cancel(struct campaign *campaign, const struct observer *observer,
                              const char *reason, struct round_state *out, struct error *err);
/* As tracker_follow(), but an interrupt or a failure cancels the jobs. */
MUST_CHECK int tracker_run(struct campaign *campaign, const struct observer *observer,
                           bool *complete, struct error *err);
