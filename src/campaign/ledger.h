/* The state of each job of a round. Every change goes to the journal, and a job that ends leaves
 * a result for each of its runs, whatever became of it. */
#pragma once

#include "campaign/campaign.h"

enum job_state {
    JOB_WAITING,    /* not handed to the scheduler yet */
    JOB_SUBMITTING, /* being handed over; it may or may not exist */
    JOB_QUEUED,
    JOB_RUNNING,
    /* The rest are final. */
    JOB_DONE,
    JOB_FAILED,
    JOB_TIMEOUT,
    JOB_CANCELLED,
    JOB_REFUSED,
    JOB_SKIPPED,
};

struct ledger_entry {
    const struct placed_job *placed;
    struct request request;
    enum job_state state;
    char *id;        /* the scheduler's, once known */
    char *former_id; /* of a job that ended, and in whose place this one is submitted */
    bool spoiled;    /* set before a final move: runs are untested through no fault of the node */
    enum submit_outcome recalled; /* what its receipt last said */
    unsigned resubmissions;
    size_t run_count, runs_done;
    int64_t left_ns;       /* as a sweep's job last put it; 0 if it has not */
    int64_t since_mono_ns; /* of its state */
    /* Set when the scheduler is through with the job, while we wait for files that come late. */
    int64_t give_up_mono_ns;
    enum job_state ending;
    char *ending_detail;
};

/* Starts as LEDGER_NONE. */
struct ledger {
    struct ledger_entry *entries;
    size_t count;
    int journal_fd;
    size_t changes; /* so far */
    bool spoiled;   /* some job of the campaign is, in any round */
};
#define LEDGER_NONE ((struct ledger){.journal_fd = -1})

/* The jobs of a check start in the state, and with the id, that the journal last gave them. */
MUST_CHECK int ledger_open(const struct campaign *campaign, struct ledger *out, struct error *err);
void drop_ledger(struct ledger *ledger);

static inline bool job_is_open(const struct ledger_entry *entry)
{
    return entry->state < JOB_DONE;
}

/* Whether the scheduler has the job, or may have. */
static inline bool job_is_out(const struct ledger_entry *entry)
{
    return job_is_open(entry) && entry->state != JOB_WAITING;
}

/* job_is_open(), of a line of the journal. */
bool ledger_event_is_open(const json_t *event);

/* Moves a job to `state`. A final state files each run that has no result: as failed or timed out
 * if the job died in it, else as untested, for `reason`. */
MUST_CHECK int ledger_move(struct ledger *ledger, struct ledger_entry *entry, enum job_state state,
                           const char *reason, struct error *err);
/* Gives a job whose submission had no clear outcome the id that it turns out to have. */
MUST_CHECK int ledger_identify(struct ledger *ledger, struct ledger_entry *entry, const char *id,
                               struct error *err);
/* Every move so far is on disk when this returns. JOB_SUBMITTING must be, before the job is sent.
 */
MUST_CHECK int ledger_flush(struct ledger *ledger, struct error *err);
