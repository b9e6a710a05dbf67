/* Asking the scheduler's queue about all jobs at once, and ever less often. */
#include "campaign/tracking.h"

#include "base/file.h"
#include "base/hostlist.h"
#include "base/quantity.h"
#include "job/no_space.h"

/* A job that died has usually written nothing that is worth a long wait. */
#define LAST_WORDS_NS NS_PER_S
/* How long a job whose submission had no clear outcome may take to show in the queue. */
#define UNKNOWN_OUTCOME_NS NS_PER_MIN
/* The same, while the command that an earlier process started is still at work. */
#define UNDERWAY_NS (5 * NS_PER_MIN)
#define SLOWEST_SURVEY_NS (2 * NS_PER_MIN)
#define LONG_WAIT_NS (10 * NS_PER_S)

const struct queue_entry *poll_find(const struct queue *queue, const struct ledger_entry *entry)
{
    const struct queue_entry *listed = queue_find(queue, entry->request.token);
    return listed && !str_equal(listed->id, entry->former_id) ? listed : NULL;
}

static void note_final_state(struct ledger_entry *entry, const struct queue_entry *listed)
{
    enum job_state ending = listed->state == QUEUE_TIMED_OUT   ? JOB_TIMEOUT
                            : listed->state == QUEUE_CANCELLED ? JOB_CANCELLED
                                                               : JOB_FAILED;
    ends_expect(entry, ending, listed->detail,
                listed->state == QUEUE_COMPLETED ? LATE_FILES_NS : LAST_WORDS_NS);
}

/* A node's state decides, since the queue gives the same reason for one that is drained and one
 * that is merely busy. NULL if all are in service. */
static char *name_lost_node(const struct tracker *tracker, const struct ledger_entry *entry,
                            const struct inventory *now)
{
    const struct strlist *nodes = &entry->placed->job.nodes;
    for (size_t i = 0; i < nodes->count; i++) {
        const struct node *node = inventory_node(now, nodes->items[i]);
        AUTO(drop_memory) char *unavailable =
            node ? node_unavailable(tracker->campaign->plan, node) : NULL;
        if (unavailable && node->condition != NODE_ASLEEP)
            return xformat("%s went out of service while the job waited: it is %s", node->name,
                           node->state);
    }
    return NULL;
}

/* Why else a job that is still pending should be withdrawn, or NULL. */
static char *reason_to_withdraw(const struct tracker *tracker, const struct ledger_entry *entry,
                                const struct queue_entry *listed, const struct inventory *now)
{
    const struct partition *partition =
        inventory_partition(now, entry->request.submission.partition);
    if (partition && !partition->up)
        return xformat("the partition %s went down while the job waited", partition->name);
    if (listed->state == QUEUE_BLOCKED)
        return xformat("the job would never start (%s)", listed->detail);
    if (tracker->seen_late)
        return xformat("the job %s by the deadline of %s",
                       entry->state == JOB_RUNNING ? "was requeued, and had not started again"
                                                   : "had not started",
                       format_duration(tracker->campaign->plan->deadline_ns).text);
    return NULL;
}

/* Says once what is holding the verdict up, when nothing else is going on. */
static void explain_wait(struct tracker *tracker, const struct queue *queue)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    AUTO(drop_strlist) struct strlist reasons = {0};
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        const struct ledger_entry *entry = &tracker->ledger.entries[i];
        const struct queue_entry *listed = poll_find(queue, entry);
        if (!job_is_out(entry))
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
    error_hint(&warning, "%s; --deadline limits the wait",
               tracker->campaign->sweep
                   ? "Ctrl-C keeps what has finished"
                   : "Ctrl-C stops waiting, and 'rackdyno cancel' judges what has finished");
    if (nodes.count)
        tracker_warn_once(tracker, "wait", &warning);
}

/* Asks for the nodes' states, each time after twice as long. False if they are not fresh. */
static bool survey_if_due(struct tracker *tracker)
{
    AUTO(drop_inventory) struct inventory fresh = {0};
    int64_t now_ns = clock_mono_ns();
    int64_t age_ns = now_ns - tracker->start_ns;
    struct error cause;
    if (now_ns < tracker->next_survey_ns)
        return false;
    tracker->next_survey_ns = now_ns + (age_ns < SLOWEST_SURVEY_NS ? age_ns : SLOWEST_SURVEY_NS);
    if (tracker->campaign->scheduler.ops->inventory(true, &fresh, &cause) < 0) {
        tracker_warn_once(tracker, "inventory", &cause);
        return false;
    }
    drop_inventory(&tracker->nodes_now);
    tracker->nodes_now = fresh;
    fresh = (struct inventory){0};
    return true;
}

/* The jobs are cancelled before they are filed, so that a crash leaves none in the queue. */
static int review_pending(struct tracker *tracker, const struct queue *queue, struct error *err)
{
    static const struct inventory unknown = {0};
    const struct inventory *now = NULL;
    AUTO(drop_strlist) struct strlist ids = {0};
    AUTO(drop_strlist) struct strlist reasons = {0};
    struct withdrawal {
        struct ledger_entry *entry;
        enum job_state ending;
    } *withdrawals = xcalloc(tracker->ledger.count, sizeof *withdrawals);
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        const struct queue_entry *listed = poll_find(queue, entry);
        if (!job_is_out(entry) || !listed || listed->state > QUEUE_BLOCKED)
            continue;
        if (!now)
            now = survey_if_due(tracker) ? &tracker->nodes_now : &unknown;
        char *lost = name_lost_node(tracker, entry, now);
        char *reason = lost ? lost : reason_to_withdraw(tracker, entry, listed, now);
        if (!reason)
            continue;
        /* A job that had started is pending again because its node failed under it. */
        withdrawals[ids.count] = (struct withdrawal){
            entry, lost && entry->state == JOB_RUNNING ? JOB_FAILED : JOB_CANCELLED};
        strlist_add(&ids, listed->id);
        strlist_adopt(&reasons, reason);
    }
    ends_cancel(tracker, &ids);
    int status = 0;
    for (size_t i = 0; status == 0 && i < ids.count; i++)
        status = ledger_move(&tracker->ledger, withdrawals[i].entry, withdrawals[i].ending,
                             reasons.items[i], err);
    free(withdrawals);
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
        const struct queue_entry *known = poll_find(&history, entry);
        if (!job_is_open(entry) || !entry->id || poll_find(queue, entry))
            continue;
        if (known && known->state >= QUEUE_COMPLETED)
            note_final_state(entry, known);
        else
            ends_expect(entry, JOB_FAILED, "it left the queue, and nothing says why",
                        no_space_noted(&entry->placed->job) ? 0 : LATE_FILES_NS);
    }
}

static void bear_silence(struct tracker *tracker, struct error *cause)
{
    error_hint(cause, "the jobs go on, and their results are still collected");
    tracker_warn_once(tracker, "queue", cause);
    int64_t silent_ns = clock_mono_ns() - tracker->last_answer_ns;
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        int64_t running_ns =
            entry->state == JOB_RUNNING ? entry->request.submission.time_limit_ns : 0;
        if (job_is_out(entry) && silent_ns > PATIENCE_NS + running_ns)
            ends_expect(entry, JOB_CANCELLED, "the scheduler stopped answering", 0);
    }
}

/* A job that has no id and is not in the queue. It is submitted again only if its receipt proves
 * that the scheduler never took it, and it has left no trace. */
static int review_unsure(struct tracker *tracker, struct ledger_entry *entry, struct error *err)
{
    AUTO(drop_memory) char *log = path_join(entry->placed->job.folder, JOB_LOG);
    bool never_taken = entry->recalled == SUBMIT_LATER || entry->recalled == SUBMIT_REFUSED;
    if (never_taken && entry->state == JOB_SUBMITTING && (entry->former_id || !file_exists(log)))
        return ledger_move(&tracker->ledger, entry, JOB_WAITING, "it was never handed over", err);
    if (clock_mono_ns() - entry->since_mono_ns >
        (entry->recalled == SUBMIT_UNDERWAY ? UNDERWAY_NS : UNKNOWN_OUTCOME_NS))
        ends_expect(entry, JOB_FAILED,
                    "its submission had no clear outcome, and it is not in the queue", 0);
    return 0;
}

static int poll_queue(struct tracker *tracker, struct error *err)
{
    struct scheduler *scheduler = &tracker->campaign->scheduler;
    AUTO(drop_queue) struct queue queue = {0};
    AUTO(drop_strlist) struct strlist vanished = {0};
    struct error cause;
    if (feed_recall(tracker, false, err) < 0)
        return -1;
    if (scheduler->ops->queue(scheduler, &queue, &cause) < 0) {
        bear_silence(tracker, &cause);
        return 0;
    }
    queue_sort(&queue);
    tracker->last_answer_ns = clock_mono_ns();
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        const struct queue_entry *listed = poll_find(&queue, entry);
        if (!job_is_out(entry))
            continue;
        if (!entry->id && (listed ? ledger_identify(&tracker->ledger, entry, listed->id, err)
                                  : review_unsure(tracker, entry, err)) < 0)
            return -1;
        if (listed && listed->state >= QUEUE_COMPLETED)
            note_final_state(entry, listed);
        else if (listed)
            entry->give_up_mono_ns = 0; /* it has been requeued */
        else if (entry->id && !entry->give_up_mono_ns)
            strlist_add(&vanished, entry->id);
    }
    if (vanished.count)
        review_vanished(tracker, &queue, &vanished);
    explain_wait(tracker, &queue);
    return review_pending(tracker, &queue, err);
}

int poll_if_due(struct tracker *tracker, struct error *err)
{
    const struct scheduler_ops *ops = tracker->campaign->scheduler.ops;
    if (!tracker->seen_late && campaign_is_late(tracker->campaign)) {
        tracker->seen_late = true;
        tracker->next_poll_ns = tracker->next_survey_ns = 0;
    }
    if (clock_mono_ns() < tracker->next_poll_ns)
        return 0;
    int status = poll_queue(tracker, err);
    int64_t slower_ns = tracker->poll_interval_ns * 5 / 4;
    tracker->poll_interval_ns = slower_ns < ops->slowest_poll_ns ? slower_ns : ops->slowest_poll_ns;
    tracker->next_poll_ns = clock_mono_ns() + tracker->poll_interval_ns;
    return status;
}
