#include "campaign/tracker.h"

#include "base/file.h"
#include "base/hostlist.h"
#include "base/interrupt.h"
#include "base/quantity.h"
#include "campaign/ledger.h"
#include "store/scheduler_db.h"

/* A job's own status file says when it is done, and costs the scheduler nothing, so it is read
 * often. The queue is asked seldom, for the jobs that will never write one. */
#define FASTEST_TICK_NS (20 * NS_PER_MS)
#define SLOWEST_TICK_NS (2 * NS_PER_S)
/* Someone is reading the output of a sweep's only job. */
#define SLOWEST_WATCHED_TICK_NS (NS_PER_S / 2)

/* A job that died has usually written nothing that is worth a long wait. */
#define LAST_WORDS_NS NS_PER_S
/* How long a job whose submission had no clear outcome may take to show in the queue. */
#define UNKNOWN_OUTCOME_NS NS_PER_MIN
/* How long a scheduler may be silent, or turn jobs away while none of ours is in its queue. */
#define PATIENCE_NS (30 * NS_PER_MIN)
#define LONG_WAIT_NS (10 * NS_PER_S)

struct tracker {
    struct campaign *campaign;
    const struct observer *observer;
    struct ledger ledger;
    int64_t start_ns, poll_interval_ns;
    int64_t next_poll_ns, next_submit_ns, next_record_ns;
    int64_t last_answer_ns;   /* from the queue */
    int64_t last_accepted_ns; /* when the scheduler last held a job of ours */
    size_t recorded_changes;
    struct strlist warned;
};

static void drop_tracker(struct tracker *tracker)
{
    drop_ledger(&tracker->ledger);
    drop_strlist(&tracker->warned);
}

static void warn_once(struct tracker *tracker, const char *topic, const struct error *warning)
{
    if (!strlist_has(&tracker->warned, topic))
        tracker->observer->warn(tracker->observer->context, warning);
    strlist_add_new(&tracker->warned, topic);
}

static struct progress count_progress(const struct tracker *tracker)
{
    struct progress progress = {0};
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        const struct ledger_entry *entry = &tracker->ledger.entries[i];
        progress.runs += entry->run_count;
        progress.runs_done += entry->runs_done;
        progress.jobs_waiting += entry->state == JOB_WAITING;
        progress.jobs_queued += entry->state == JOB_QUEUED || entry->state == JOB_SUBMITTING;
        progress.jobs_running += entry->state == JOB_RUNNING;
        if (entry->state == JOB_RUNNING && entry->left_ns > progress.left_ns)
            progress.left_ns = entry->left_ns;
    }
    return progress;
}

static int submit(struct tracker *tracker, struct ledger_entry *entry, struct error *err)
{
    struct scheduler *scheduler = &tracker->campaign->scheduler;
    struct ledger *ledger = &tracker->ledger;
    if (campaign_write_job(entry->placed, err) < 0 ||
        ledger_move(ledger, entry, JOB_SUBMITTING, NULL, err) < 0)
        return -1;
    struct error cause;
    enum submit_outcome outcome =
        scheduler->ops->submit(scheduler, &entry->request.submission, &entry->id, &cause);
    if (outcome == SUBMIT_QUEUED)
        return ledger_move(ledger, entry, JOB_QUEUED, NULL, err);

    AUTO(drop_memory) char *reason = error_sentence(&cause);
    bool patient = clock_mono_ns() - tracker->last_accepted_ns < PATIENCE_NS;
    if (outcome == SUBMIT_REFUSED || (outcome == SUBMIT_LATER && !patient)) {
        entry->spoiled = true;
        return ledger_move(ledger, entry, JOB_REFUSED, reason, err);
    }
    tracker->next_submit_ns = clock_mono_ns() + tracker->poll_interval_ns;
    error_hint(&cause, outcome == SUBMIT_LATER
                           ? "it will be tried again"
                           : "looking for the job in the queue; it will not be submitted twice");
    warn_once(tracker, outcome == SUBMIT_LATER ? "later" : "unknown", &cause);
    return ledger_move(ledger, entry, outcome == SUBMIT_LATER ? JOB_WAITING : JOB_SUBMITTING,
                       reason, err);
}

/* Stops after a second, so that progress shows while thousands of jobs go in. */
static int submit_some(struct tracker *tracker, struct error *err)
{
    int64_t until_ns = clock_mono_ns() + NS_PER_S;
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        if (entry->state != JOB_WAITING)
            continue;
        int64_t now_ns = clock_mono_ns();
        if (interrupt_signal() || now_ns > until_ns || now_ns < tracker->next_submit_ns)
            break;
        if (submit(tracker, entry, err) < 0)
            return -1;
    }
    return 0;
}

static int end_without_record(struct tracker *tracker, struct ledger_entry *entry,
                              struct error *err)
{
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

static int read_statuses(struct tracker *tracker, struct error *err)
{
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        struct job_status status;
        if (!job_is_open(entry) || entry->state == JOB_WAITING)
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

static void expect_no_more(struct ledger_entry *entry, enum job_state ending, const char *detail,
                           int64_t wait_ns)
{
    if (entry->give_up_mono_ns)
        return;
    entry->give_up_mono_ns = clock_mono_ns() + wait_ns;
    entry->ending = ending;
    free(entry->ending_detail);
    entry->ending_detail = xstrdup(detail);
}

static void note_final_state(struct ledger_entry *entry, const struct queue_entry *listed)
{
    enum job_state ending = listed->state == QUEUE_TIMED_OUT   ? JOB_TIMEOUT
                            : listed->state == QUEUE_CANCELLED ? JOB_CANCELLED
                                                               : JOB_FAILED;
    expect_no_more(entry, ending, listed->detail,
                   listed->state == QUEUE_COMPLETED ? LATE_FILES_NS : LAST_WORDS_NS);
}

/* Why a job that is still pending should be withdrawn, or NULL. Its node's state decides, since the
 * queue gives the same reason for a node that is drained and one that is merely busy. */
static char *reason_to_withdraw(const struct tracker *tracker, const struct ledger_entry *entry,
                                const struct queue_entry *listed, const struct inventory *now)
{
    const struct plan *plan = tracker->campaign->plan;
    const struct strlist *nodes = &entry->placed->job.nodes;
    for (size_t i = 0; i < nodes->count; i++) {
        const struct node *node = inventory_node(now, nodes->items[i]);
        AUTO(drop_memory) char *unavailable = node ? node_unavailable(plan, node) : NULL;
        if (unavailable && node->condition != NODE_ASLEEP)
            return xformat("%s went out of service while the job waited: it is %s", node->name,
                           node->state);
    }
    const struct partition *partition =
        inventory_partition(now, entry->request.submission.partition);
    if (partition && !partition->up)
        return xformat("the partition %s went down while the job waited", partition->name);
    if (listed->state == QUEUE_BLOCKED)
        return xformat("the job would never start (%s)", listed->detail);
    if (campaign_is_late(tracker->campaign))
        return xformat("the job had not started by the deadline of %s",
                       format_duration(plan->deadline_ns).text);
    return NULL;
}

static void cancel(struct tracker *tracker, const struct strlist *ids)
{
    struct scheduler *scheduler = &tracker->campaign->scheduler;
    struct error cause;
    if (ids->count && scheduler->ops->cancel(scheduler, ids, &cause) < 0) {
        error_hint(&cause, "cancel the jobs named rackdyno-%s-* by hand", tracker->campaign->id);
        warn_once(tracker, "cancel", &cause);
    }
}

/* Says once what is holding the verdict up, when nothing else is going on. */
static void explain_wait(struct tracker *tracker, const struct queue *queue)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    AUTO(drop_strlist) struct strlist reasons = {0};
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        const struct ledger_entry *entry = &tracker->ledger.entries[i];
        const struct queue_entry *listed = queue_find(queue, entry->request.token);
        if (!job_is_open(entry))
            continue;
        if (!listed || listed->state != QUEUE_PENDING ||
            clock_mono_ns() - entry->since_mono_ns < LONG_WAIT_NS)
            return;
        strlist_add_all(&nodes, &entry->placed->job.nodes);
        if (reasons.count < 3)
            strlist_add_new(&reasons, listed->detail);
    }
    AUTO(drop_memory) char *names = hostlist_compress(&nodes);
    AUTO(drop_memory) char *why = strlist_join(&reasons, "; ");
    struct error warning;
    error_set(&warning, ERR_SYSTEM, "still waiting for %s (%s)", names, why);
    error_hint(&warning, "Ctrl-C %s what has finished; --deadline limits the wait",
               tracker->campaign->sweep ? "keeps" : "judges");
    if (nodes.count)
        warn_once(tracker, "wait", &warning);
}

static int review_pending(struct tracker *tracker, const struct queue *queue, struct error *err)
{
    AUTO(drop_inventory) struct inventory now = {0};
    AUTO(drop_strlist) struct strlist withdrawn = {0};
    bool asked = false;
    int status = 0;
    for (size_t i = 0; status == 0 && i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        const struct queue_entry *listed = queue_find(queue, entry->request.token);
        struct error cause;
        if (!job_is_open(entry) || !listed || listed->state > QUEUE_BLOCKED)
            continue;
        if (!asked && tracker->campaign->scheduler.ops->inventory(true, &now, &cause) < 0)
            warn_once(tracker, "inventory", &cause);
        asked = true;
        AUTO(drop_memory) char *reason = reason_to_withdraw(tracker, entry, listed, &now);
        if (!reason)
            continue;
        strlist_add(&withdrawn, listed->id);
        /* A job that had started is pending again because its node failed under it. */
        status = ledger_move(&tracker->ledger, entry,
                             entry->state == JOB_RUNNING ? JOB_FAILED : JOB_CANCELLED, reason, err);
    }
    cancel(tracker, &withdrawn);
    return status;
}

/* Jobs that have left the queue without a word: the accounting, if there is any, may know why. */
static void review_vanished(struct tracker *tracker, const struct queue *queue,
                            const struct strlist *ids)
{
    const struct scheduler_ops *ops = tracker->campaign->scheduler.ops;
    AUTO(drop_queue) struct queue history = {0};
    struct error no_accounting;
    if (ops->history && ops->history(ids, &history, &no_accounting) == 0)
        queue_sort(&history);
    else
        drop_queue(&history);
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        const struct queue_entry *known = queue_find(&history, entry->request.token);
        if (!job_is_open(entry) || !entry->id || queue_find(queue, entry->request.token))
            continue;
        if (known && known->state >= QUEUE_COMPLETED)
            note_final_state(entry, known);
        else
            expect_no_more(entry, JOB_FAILED, "it left the queue, and nothing says why",
                           LATE_FILES_NS);
    }
}

static void bear_silence(struct tracker *tracker, struct error *cause)
{
    error_hint(cause, "the jobs go on, and their results are still collected");
    warn_once(tracker, "queue", cause);
    int64_t silent_ns = clock_mono_ns() - tracker->last_answer_ns;
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        int64_t running_ns =
            entry->state == JOB_RUNNING ? entry->request.submission.time_limit_ns : 0;
        if (job_is_open(entry) && entry->state != JOB_WAITING &&
            silent_ns > PATIENCE_NS + running_ns)
            expect_no_more(entry, JOB_CANCELLED, "the scheduler stopped answering", 0);
    }
}

static int poll_queue(struct tracker *tracker, struct error *err)
{
    struct scheduler *scheduler = &tracker->campaign->scheduler;
    AUTO(drop_queue) struct queue queue = {0};
    AUTO(drop_strlist) struct strlist vanished = {0};
    struct error cause;
    if (scheduler->ops->queue(scheduler, &queue, &cause) < 0) {
        bear_silence(tracker, &cause);
        return 0;
    }
    queue_sort(&queue);
    tracker->last_answer_ns = clock_mono_ns();
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        const struct queue_entry *listed = queue_find(&queue, entry->request.token);
        if (!job_is_open(entry) || entry->state == JOB_WAITING)
            continue;
        if (listed && !entry->id) {
            entry->id = xstrdup(listed->id);
            if (ledger_move(&tracker->ledger, entry,
                            entry->state == JOB_RUNNING ? JOB_RUNNING : JOB_QUEUED, NULL, err) < 0)
                return -1;
        }
        if (listed && listed->state >= QUEUE_COMPLETED)
            note_final_state(entry, listed);
        else if (listed)
            entry->give_up_mono_ns = 0; /* it has been requeued */
        else if (entry->id && !entry->give_up_mono_ns)
            strlist_add(&vanished, entry->id);
        else if (clock_mono_ns() - entry->since_mono_ns > UNKNOWN_OUTCOME_NS)
            expect_no_more(entry, JOB_FAILED,
                           "its submission had no clear outcome, and it is not in the queue", 0);
    }
    if (vanished.count)
        review_vanished(tracker, &queue, &vanished);
    explain_wait(tracker, &queue);
    return review_pending(tracker, &queue, err);
}

/* The journal is the truth, so a database in trouble must not stop the campaign. */
static void record(struct tracker *tracker)
{
    struct error cause;
    if (tracker->recorded_changes == tracker->ledger.changes ||
        clock_mono_ns() < tracker->next_record_ns)
        return;
    bool failed =
        scheduler_db_update(tracker->campaign->workspace, tracker->campaign->id, &cause) < 0;
    if (failed)
        warn_once(tracker, "database", &cause);
    tracker->recorded_changes = tracker->ledger.changes;
    tracker->next_record_ns = clock_mono_ns() + (failed ? 10 * NS_PER_MIN : 5 * NS_PER_S);
}

/* Cancels all that is open. Filing the runs comes second, since it may be the disk that failed. */
static int abandon(struct tracker *tracker, const char *reason, struct error *err)
{
    struct scheduler *scheduler = &tracker->campaign->scheduler;
    AUTO(drop_queue) struct queue queue = {0};
    AUTO(drop_strlist) struct strlist ids = {0};
    bool asked = false;
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        if (!job_is_open(entry) || entry->state == JOB_WAITING)
            continue;
        if (!entry->id && !asked && scheduler->ops->queue(scheduler, &queue, err) == 0)
            queue_sort(&queue);
        asked = asked || !entry->id;
        const struct queue_entry *listed =
            entry->id ? NULL : queue_find(&queue, entry->request.token);
        if (entry->id || listed)
            strlist_add(&ids, listed ? listed->id : entry->id);
    }
    cancel(tracker, &ids);
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        entry->spoiled = job_is_open(entry);
        if (job_is_open(entry) &&
            ledger_move(&tracker->ledger, entry, JOB_CANCELLED, reason, err) < 0)
            return -1;
    }
    return 0;
}

static int close_unsubmitted(struct tracker *tracker, struct error *err)
{
    bool late = campaign_is_late(tracker->campaign);
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        const char *reason = entry->placed->skipped ? entry->placed->skipped
                             : late ? "the job could not be submitted by the deadline"
                                    : NULL;
        if (entry->state == JOB_WAITING && reason &&
            ledger_move(&tracker->ledger, entry, JOB_SKIPPED, reason, err) < 0)
            return -1;
    }
    return 0;
}

static int poll_if_due(struct tracker *tracker, struct error *err)
{
    const struct scheduler_ops *ops = tracker->campaign->scheduler.ops;
    if (clock_mono_ns() < tracker->next_poll_ns)
        return 0;
    int status = poll_queue(tracker, err);
    int64_t slower_ns = tracker->poll_interval_ns * 5 / 4;
    tracker->poll_interval_ns = slower_ns < ops->slowest_poll_ns ? slower_ns : ops->slowest_poll_ns;
    tracker->next_poll_ns = clock_mono_ns() + tracker->poll_interval_ns;
    return status;
}

static int follow(struct tracker *tracker, struct error *err)
{
    while (!interrupt_signal()) {
        if (close_unsubmitted(tracker, err) < 0 || submit_some(tracker, err) < 0)
            return -1;
        int64_t before_ns = clock_mono_ns();
        if (read_statuses(tracker, err) < 0)
            return -1;
        int64_t reading_ns = clock_mono_ns() - before_ns;
        struct progress progress = count_progress(tracker);
        tracker->observer->progress(tracker->observer->context, &progress);
        if (progress.jobs_waiting + progress.jobs_queued + progress.jobs_running == 0)
            return 0;
        if (poll_if_due(tracker, err) < 0)
            return -1;
        record(tracker);
        if (progress.jobs_waiting && clock_mono_ns() >= tracker->next_submit_ns)
            continue;
        /* The wait adds about 1 % to a campaign, and keeps the file system idle most of the time.
         */
        int64_t tick_ns = FASTEST_TICK_NS + (clock_mono_ns() - tracker->start_ns) / 100;
        bool watched = tracker->campaign->sweep && tracker->ledger.count == 1;
        int64_t slowest_ns = watched ? SLOWEST_WATCHED_TICK_NS : SLOWEST_TICK_NS;
        if (!interrupt_signal())
            clock_sleep_ns((tick_ns < slowest_ns ? tick_ns : slowest_ns) + 4 * reading_ns);
    }
    return 0;
}

static int open_tracker(struct campaign *campaign, const struct observer *observer,
                        struct tracker *out, struct error *err)
{
    int64_t now_ns = clock_mono_ns();
    out->campaign = campaign;
    out->observer = observer;
    out->start_ns = out->last_answer_ns = out->last_accepted_ns = now_ns;
    out->poll_interval_ns = campaign->scheduler.ops->first_poll_ns;
    out->next_poll_ns = now_ns + out->poll_interval_ns;
    return ledger_open(campaign, &out->ledger, err);
}

static int report(const struct tracker *tracker, int status, struct round_state *out)
{
    *out = (struct round_state){count_progress(tracker), !tracker->ledger.spoiled};
    return status;
}

int tracker_follow(struct campaign *campaign, const struct observer *observer,
                   struct round_state *out, struct error *err)
{
    AUTO(drop_tracker) struct tracker tracker = {.ledger = LEDGER_NONE};
    bool failed = open_tracker(campaign, observer, &tracker, err) < 0 || follow(&tracker, err) < 0;
    return report(&tracker, failed ? -1 : 0, out);
}

int tracker_submit(struct campaign *campaign, const struct observer *observer,
                   struct round_state *out, struct error *err)
{
    AUTO(drop_tracker) struct tracker tracker = {.ledger = LEDGER_NONE};
    int status = open_tracker(campaign, observer, &tracker, err);
    while (status == 0 && count_progress(&tracker).jobs_waiting && !tracker.next_submit_ns &&
           !interrupt_signal())
        status = close_unsubmitted(&tracker, err) < 0 ? -1 : submit_some(&tracker, err);
    return report(&tracker, status, out);
}

int tracker_cancel(struct campaign *campaign, const struct observer *observer, const char *reason,
                   struct round_state *out, struct error *err)
{
    AUTO(drop_tracker) struct tracker tracker = {.ledger = LEDGER_NONE};
    bool failed = open_tracker(campaign, observer, &tracker, err) < 0 ||
                  read_statuses(&tracker, err) < 0 || abandon(&tracker, reason, err) < 0;
    return report(&tracker, failed ? -1 : 0, out);
}

int tracker_run(struct campaign *campaign, const struct observer *observer, bool *complete,
                struct error *err)
{
    AUTO(drop_tracker) struct tracker tracker = {.ledger = LEDGER_NONE};
    if (open_tracker(campaign, observer, &tracker, err) < 0)
        return -1;
    int status = follow(&tracker, err);
    struct error second;
    if (status < 0 && abandon(&tracker, err->message, &second) < 0)
        warn_once(&tracker, "abandon", &second);
    if (status == 0 && interrupt_signal())
        status = abandon(
            &tracker, campaign->sweep ? "the sweep was interrupted" : "the check was interrupted",
            err);
    *complete = !tracker.ledger.spoiled;
    return status;
}
