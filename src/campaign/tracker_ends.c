/* How jobs end: by their own word, without one, or because we cancel them. */
#include "campaign/tracking.h"

#include "base/file.h"
#include "job/no_space.h"
#include "scheduler/receipt.h"

enum { MOST_RESUBMISSIONS = 2 };

/* If the disk is still full, it is the journal that fails, and the job is left for a later call. */
static int end_for_want_of_space(struct tracker *tracker, struct ledger_entry *entry,
                                 struct error *err)
{
    static const char reason[] = "the job found the workspace's disk or quota full";
    struct error warning;
    entry->give_up_mono_ns = 0;
    /* Without an id, the next job could not be told from this one. */
    if (tracker->campaign->sweep || !entry->id || entry->resubmissions++ == MOST_RESUBMISSIONS) {
        entry->spoiled = true;
        return ledger_move(&tracker->ledger, entry, JOB_CANCELLED, reason, err);
    }
    error_set(&warning, ERR_SYSTEM, "a job found the workspace's disk or quota full");
    error_hint(&warning, "it is submitted again for the runs that it lacks");
    tracker_warn_once(tracker, "space", &warning);
    return ledger_move(&tracker->ledger, entry, JOB_WAITING, reason, err);
}

static int end_without_record(struct tracker *tracker, struct ledger_entry *entry,
                              struct error *err)
{
    if (entry->ending == JOB_FAILED && no_space_noted(&entry->placed->job))
        return end_for_want_of_space(tracker, entry, err);
    if (entry->ending == JOB_TIMEOUT && entry->request.clipped) {
        entry->spoiled = true;
        return ledger_move(&tracker->ledger, entry, JOB_CANCELLED,
                           tracker->campaign->sweep ? "the partition's time limit ended the job"
                                                    : "the partition's time limit ended the job: "
                                                      "run fewer or shorter benchmarks at a time",
                           err);
    }
    AUTO(drop_memory) char *log = path_join(entry->placed->job.folder, JOB_LOG);
    bool started = entry->state == JOB_RUNNING;
    bool blind = !started && entry->id && entry->ending != JOB_CANCELLED && !file_exists(log);
    AUTO(drop_memory) char *reason = xformat(
        "the job %s (%s)%s", started ? "ended early" : "did not start", entry->ending_detail,
        blind ? "; it left no log: is the workspace on a file system that the node shares?" : "");
    if (!started || entry->ending == JOB_CANCELLED)
        entry->spoiled = true;
    return ledger_move(&tracker->ledger, entry, entry->ending, reason, err);
}

int ends_read_statuses(struct tracker *tracker, struct error *err)
{
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        struct job_status status;
        if (!job_is_out(entry))
            continue;
        tracker->last_accepted_ns = clock_mono_ns();
        if (job_status_load(&entry->placed->job, &status)) {
            enum job_state state = status.failure.kind ? JOB_FAILED
                                   : status.done       ? JOB_DONE
                                                       : JOB_RUNNING;
            const char *reason = status.failure.kind ? status.failure.message : NULL;
            entry->runs_done = status.runs_done;
            entry->run_count = status.runs ? status.runs : entry->run_count;
            entry->left_ns = status.left_ns;
            /* A job that ends may make room under a limit that turned others away. */
            if (state != JOB_RUNNING && tracker->next_submit_ns > clock_mono_ns() + NS_PER_S)
                tracker->next_submit_ns = clock_mono_ns() + NS_PER_S;
            if (state != entry->state &&
                ledger_move(&tracker->ledger, entry, state, reason, err) < 0)
                return -1;
        }
        if (job_is_open(entry) && entry->give_up_mono_ns &&
            clock_mono_ns() >= entry->give_up_mono_ns &&
            end_without_record(tracker, entry, err) < 0)
            return -1;
    }
    return 0;
}

void ends_expect(struct ledger_entry *entry, enum job_state ending, const char *detail,
                 int64_t wait_ns)
{
    if (entry->give_up_mono_ns)
        return;
    entry->give_up_mono_ns = clock_mono_ns() + wait_ns;
    entry->ending = ending;
    free(entry->ending_detail);
    entry->ending_detail = xstrdup(detail);
}

void ends_cancel(struct tracker *tracker, const struct strlist *ids)
{
    struct scheduler *scheduler = &tracker->campaign->scheduler;
    struct error cause;
    if (ids->count && scheduler->ops->cancel(scheduler, ids, &cause) < 0) {
        error_hint(&cause, "cancel the jobs named rackdyno-%s-* by hand", tracker->campaign->id);
        tracker_warn_once(tracker, "cancel", &cause);
    }
}

/* Filing the runs comes second, since it may be the disk that failed. */
int ends_abandon(struct tracker *tracker, const char *reason, struct error *err)
{
    struct scheduler *scheduler = &tracker->campaign->scheduler;
    struct ledger *ledger = &tracker->ledger;
    AUTO(drop_queue) struct queue queue = {0};
    AUTO(drop_strlist) struct strlist ids = {0};
    struct progress progress = tracker_progress(tracker);
    struct error silence;
    for (size_t i = 0; i < ledger->count; i++)
        if (ledger->entries[i].state == JOB_SUBMITTING)
            receipt_stop(ledger->entries[i].placed->job.folder, 2 * NS_PER_S);
    /* The id of a job that has left the queue may be another job's by now. */
    bool answered = progress.jobs_queued + progress.jobs_running > 0 &&
                    scheduler->ops->queue(scheduler, &queue, &silence) == 0;
    queue_sort(&queue);
    for (size_t i = 0; i < ledger->count; i++) {
        const struct ledger_entry *entry = &ledger->entries[i];
        const struct queue_entry *listed = poll_find(&queue, entry);
        const char *id = listed ? listed->id : answered ? NULL : entry->id;
        if (job_is_out(entry) && id)
            strlist_add(&ids, id);
    }
    ends_cancel(tracker, &ids);
    for (size_t i = 0; i < ledger->count; i++) {
        struct ledger_entry *entry = &ledger->entries[i];
        if (!job_is_open(entry))
            continue;
        entry->spoiled = true;
        if (ledger_move(ledger, entry, JOB_CANCELLED, reason, err) < 0)
            return -1;
    }
    return 0;
}
