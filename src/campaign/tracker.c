#include "campaign/tracking.h"

#include "base/interrupt.h"
#include "store/scheduler_db.h"

/* A job's own status file says when it is done, and costs the scheduler nothing, so it is read
 * often. The queue is asked seldom, for the jobs that will never write one. */
#define FASTEST_TICK_NS (20 * NS_PER_MS)
#define SLOWEST_TICK_NS (2 * NS_PER_S)
/* Someone is reading the output of a sweep's only job. */
#define SLOWEST_WATCHED_TICK_NS (NS_PER_S / 2)

static void drop_tracker(struct tracker *tracker)
{
    drop_ledger(&tracker->ledger);
    drop_inventory(&tracker->nodes_now);
    drop_strlist(&tracker->warned);
}

void tracker_warn_once(struct tracker *tracker, const char *topic, const struct error *warning)
{
    if (!strlist_has(&tracker->warned, topic))
        tracker->observer->warn(tracker->observer->context, warning);
    strlist_add_new(&tracker->warned, topic);
}

struct progress tracker_progress(const struct tracker *tracker)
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
        tracker_warn_once(tracker, "database", &cause);
    tracker->recorded_changes = tracker->ledger.changes;
    tracker->next_record_ns = clock_mono_ns() + (failed ? 10 * NS_PER_MIN : 5 * NS_PER_S);
}

static int follow(struct tracker *tracker, struct error *err)
{
    while (!interrupt_signal()) {
        if (feed_some(tracker, err) < 0)
            return -1;
        int64_t before_ns = clock_mono_ns();
        if (ends_read_statuses(tracker, err) < 0)
            return -1;
        int64_t reading_ns = clock_mono_ns() - before_ns;
        struct progress progress = tracker_progress(tracker);
        tracker->observer->progress(tracker->observer->context, &progress);
        if (progress_open_jobs(&progress) == 0)
            return 0;
        if (poll_if_due(tracker, err) < 0)
            return -1;
        record(tracker);
        if (feed_is_due(tracker))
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
    out->at_once = 1;
    if (ledger_open(campaign, &out->ledger, err) < 0 || feed_recall(out, true, err) < 0)
        return -1;
    /* Anything may have happened to jobs that an earlier process submitted. */
    struct progress progress = tracker_progress(out);
    bool inherited = progress.jobs_queued + progress.jobs_running > 0;
    out->next_poll_ns = now_ns + (inherited ? 0 : out->poll_interval_ns);
    return 0;
}

static int report(const struct tracker *tracker, int status, struct round_state *out)
{
    *out = (struct round_state){tracker_progress(tracker), !tracker->ledger.spoiled};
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
    for (bool more = true; status == 0 && more && !interrupt_signal();) {
        status = feed_some(&tracker, err) < 0 ? -1 : ends_read_statuses(&tracker, err);
        more = feed_is_due(&tracker);
    }
    return report(&tracker, status, out);
}

int tracker_cancel(struct campaign *campaign, const struct observer *observer, const char *reason,
                   struct round_state *out, struct error *err)
{
    AUTO(drop_tracker) struct tracker tracker = {.ledger = LEDGER_NONE};
    bool failed = open_tracker(campaign, observer, &tracker, err) < 0 ||
                  ends_read_statuses(&tracker, err) < 0 || ends_abandon(&tracker, reason, err) < 0;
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
    if (status < 0 && ends_abandon(&tracker, err->message, &second) < 0)
        tracker_warn_once(&tracker, "abandon", &second);
    if (status == 0 && interrupt_signal())
        status = ends_abandon(
            &tracker, campaign->sweep ? "the sweep was interrupted" : "the check was interrupted",
            err);
    *complete = !tracker.ledger.spoiled;
    return status;
}
