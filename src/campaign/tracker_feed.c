/* Handing a round's jobs to the scheduler: no more than the cap, and idle nodes first. */
#include "campaign/tracking.h"

#include "base/interrupt.h"
#include "job/no_space.h"

/* A tenth of Slurm's default MaxJobCount, which all the users of a cluster share. */
enum { DEFAULT_MAX_QUEUED = 1000 };

static size_t room_in_queue(const struct tracker *tracker)
{
    int64_t given = tracker->campaign->plan->max_queued;
    size_t cap = given ? (size_t)given : DEFAULT_MAX_QUEUED;
    size_t queued = tracker_progress(tracker).jobs_queued;
    return queued < cap ? cap - queued : 0;
}

bool feed_is_due(const struct tracker *tracker)
{
    return clock_mono_ns() >= tracker->next_submit_ns && tracker_progress(tracker).jobs_waiting &&
           room_in_queue(tracker);
}

static bool has_idle_nodes(const struct tracker *tracker, const struct ledger_entry *entry)
{
    const struct inventory *latest =
        tracker->nodes_now.node_count ? &tracker->nodes_now : &tracker->campaign->inventory;
    const struct strlist *nodes = &entry->placed->job.nodes;
    for (size_t i = 0; i < nodes->count; i++) {
        const struct node *node = inventory_node(latest, nodes->items[i]);
        if (!node || !node->idle)
            return false;
    }
    return true;
}

static int take_outcome(struct tracker *tracker, struct ledger_entry *entry,
                        struct handover *handover, struct error *err)
{
    struct ledger *ledger = &tracker->ledger;
    if (handover->outcome == SUBMIT_QUEUED) {
        entry->id = xstrdup(handover->id);
        return ledger_move(ledger, entry, JOB_QUEUED, NULL, err);
    }
    if (handover->outcome == SUBMIT_UNDERWAY)
        return 0;
    bool later = handover->outcome == SUBMIT_LATER;
    bool patient = clock_mono_ns() - tracker->last_accepted_ns < PATIENCE_NS;
    AUTO(drop_memory) char *reason = error_sentence(&handover->cause);
    if (handover->outcome == SUBMIT_REFUSED || (later && !patient)) {
        entry->spoiled = true;
        return ledger_move(ledger, entry, JOB_REFUSED, reason, err);
    }
    tracker->next_submit_ns = clock_mono_ns() + tracker->poll_interval_ns;
    error_hint(&handover->cause,
               later ? "it will be tried again"
                     : "looking for the job in the queue; it will not be submitted twice");
    tracker_warn_once(tracker, later ? "later" : "unknown", &handover->cause);
    return ledger_move(ledger, entry, later ? JOB_WAITING : JOB_SUBMITTING, reason, err);
}

/* The jobs that wait to go in. The first `written` have their files. */
struct line {
    struct ledger_entry *const *entries;
    size_t count, written;
};

/* Syncing a job's files takes half as long as sbatch, so the next ones are written while it runs.
 * An error is left to come again in its turn. */
static void write_ahead(struct line *line)
{
    struct error ignored;
    while (line->written < line->count && line->written < MOST_HANDOVERS &&
           !line->entries[line->written]->former_id &&
           campaign_write_job(line->entries[line->written]->placed, &ignored) == 0)
        line->written++;
}

/* Takes the next jobs off the line: one more at a time while all goes well, and a single one after
 * any trouble. */
static int submit(struct tracker *tracker, struct line *line, struct error *err)
{
    struct ledger_entry *const *entries = line->entries;
    size_t count = line->count < tracker->at_once ? line->count : tracker->at_once;
    struct scheduler *scheduler = &tracker->campaign->scheduler;
    struct handover handovers[MOST_HANDOVERS] = {0};
    for (size_t i = 0; i < count; i++) {
        handovers[i].submission = &entries[i]->request.submission;
        if (entries[i]->former_id)
            no_space_clear(&entries[i]->placed->job);
        if ((i >= line->written && campaign_write_job(entries[i]->placed, err) < 0) ||
            ledger_move(&tracker->ledger, entries[i], JOB_SUBMITTING, NULL, err) < 0)
            return -1;
    }
    if (ledger_flush(&tracker->ledger, err) < 0)
        return -1;
    *line = (struct line){entries + count, line->count - count, 0};
    scheduler->ops->submit(scheduler, handovers, count);
    if (count == MOST_HANDOVERS)
        write_ahead(line);
    if (scheduler->ops->await_submit)
        scheduler->ops->await_submit(scheduler, handovers, count);
    int status = 0;
    bool smooth = true;
    for (size_t i = 0; i < count; i++) {
        if (status == 0)
            status = take_outcome(tracker, entries[i], &handovers[i], err);
        smooth = smooth && handovers[i].outcome == SUBMIT_QUEUED;
        free(handovers[i].id);
    }
    tracker->at_once = smooth ? tracker->at_once + (tracker->at_once < MOST_HANDOVERS) : 1;
    return status;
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

/* Fills `line` with up to `most` waiting jobs, in the order in which they go in. */
static size_t line_up(struct tracker *tracker, struct ledger_entry **line, size_t most)
{
    size_t count = 0;
    for (int idle = 1; idle >= 0; idle--)
        for (size_t i = 0; i < tracker->ledger.count && count < most; i++) {
            struct ledger_entry *entry = &tracker->ledger.entries[i];
            if (entry->state == JOB_WAITING && has_idle_nodes(tracker, entry) == idle)
                line[count++] = entry;
        }
    return count;
}

int feed_some(struct tracker *tracker, struct error *err)
{
    if (close_unsubmitted(tracker, err) < 0)
        return -1;
    if (!feed_is_due(tracker))
        return 0;
    struct ledger_entry *next[1024];
    size_t room = room_in_queue(tracker);
    size_t most = room < COUNT_OF(next) ? room : COUNT_OF(next);
    struct line line = {next, line_up(tracker, next, most), 0};
    /* Progress must show while thousands of jobs go in. */
    int64_t until_ns = clock_mono_ns() + NS_PER_S;
    while (line.count) {
        int64_t now_ns = clock_mono_ns();
        if (interrupt_signal() || now_ns > until_ns || now_ns < tracker->next_submit_ns)
            break;
        if (submit(tracker, &line, err) < 0)
            return -1;
    }
    return 0;
}

int feed_recall(struct tracker *tracker, bool all, struct error *err)
{
    struct scheduler *scheduler = &tracker->campaign->scheduler;
    for (size_t i = 0; i < tracker->ledger.count; i++) {
        struct ledger_entry *entry = &tracker->ledger.entries[i];
        if (!job_is_out(entry) || (entry->id && !all))
            continue;
        struct handover handover = {.submission = &entry->request.submission};
        scheduler->ops->recall(scheduler, &handover);
        AUTO(drop_memory) char *id = handover.id;
        bool stale = id && str_equal(id, entry->former_id);
        entry->recalled = stale ? SUBMIT_LATER : handover.outcome;
        if (!entry->id && entry->recalled == SUBMIT_QUEUED &&
            ledger_identify(&tracker->ledger, entry, id, err) < 0)
            return -1;
    }
    return 0;
}
