/* What the parts of the tracker share. Everything else uses tracker.h. */
#pragma once

#include "campaign/ledger.h"
#include "campaign/tracker.h"

/* How long a scheduler may be silent, or turn jobs away while none of ours is in its queue. */
#define PATIENCE_NS (30 * NS_PER_MIN)

struct tracker {
    struct campaign *campaign;
    const struct observer *observer;
    struct ledger ledger;
    struct inventory nodes_now; /* empty until the scheduler is asked again */
    int64_t start_ns, poll_interval_ns;
    int64_t next_poll_ns, next_survey_ns, next_submit_ns, next_record_ns;
    int64_t last_answer_ns;   /* from the queue */
    int64_t last_accepted_ns; /* when the scheduler last held a job of ours */
    size_t at_once;           /* how many jobs are handed over together next */
    size_t recorded_changes;
    bool seen_late; /* the queue has been polled since the deadline */
    struct strlist warned;
};

void tracker_warn_once(struct tracker *tracker, const char *topic, const struct error *warning);
struct progress tracker_progress(const struct tracker *tracker);

/* tracker_feed.c: handing jobs to the scheduler. */

/* Whether a job is waiting, and both the cap and the scheduler would take it now. */
bool feed_is_due(const struct tracker *tracker);
/* Closes the jobs that are not to be submitted, and submits others for about a second. */
MUST_CHECK int feed_some(struct tracker *tracker, struct error *err);
/* Finds out what became of handing over the jobs that have no id, or with `all`, every open one. */
MUST_CHECK int feed_recall(struct tracker *tracker, bool all, struct error *err);

/* tracker_poll.c: what the scheduler's queue says. */

MUST_CHECK int poll_if_due(struct tracker *tracker, struct error *err);
/* The job's row in a sorted queue, or NULL. */
const struct queue_entry *poll_find(const struct queue *queue, const struct ledger_entry *entry);

/* tracker_ends.c: how jobs end. */

/* Moves each job as its status file says, and ends those that are past hope of one. */
MUST_CHECK int ends_read_statuses(struct tracker *tracker, struct error *err);
/* The job ends so, unless its files show within `wait_ns`. Only the first call counts. */
void ends_expect(struct ledger_entry *entry, enum job_state ending, const char *detail,
                 int64_t wait_ns);
/* A failure is only a warning. */
void ends_cancel(struct tracker *tracker, const struct strlist *ids);
/* Cancels all that is open. */
MUST_CHECK int ends_abandon(struct tracker *tracker, const char *reason, struct error *err);
