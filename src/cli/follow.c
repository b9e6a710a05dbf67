#include "cli/follow.h"

#include "base/interrupt.h"
#include "campaign/attend.h"
#include "campaign/overview.h"
#include "campaign/retry.h"
#include "campaign/saved_placement.h"
#include "campaign/withdraw.h"
#include "cli/progress.h"
#include "cli/status_view.h"

typedef int tracker_step(struct campaign *campaign, const struct observer *observer,
                         struct round_state *out, struct error *err);

static int track(struct campaign *campaign, tracker_step *step, struct round_state *round,
                 struct error *err)
{
    struct progress_display display;
    struct attendance attendance;
    struct observer observer = attend(campaign, progress_begin(&display), &attendance);
    int status = step(campaign, &observer, round, err);
    progress_clear(&display);
    campaign->incomplete = campaign->incomplete || (status == 0 && !round->complete);
    return status;
}

static int collect(struct campaign *campaign, struct runs *runs, size_t *missing, struct error *err)
{
    drop_runs(runs);
    follower_beat(&campaign->follower);
    return campaign_collect(campaign, runs, missing, err) < 0
               ? -1
               : retry_merge(campaign->workspace, &campaign->retry_of, runs, err);
}

/* `told` holds the notes that earlier rounds have printed. */
static bool place_retests(struct campaign *campaign, const struct runs *runs, struct strlist *told)
{
    AUTO(drop_verdict) struct verdict verdict = verdict_make(runs, campaign->plan);
    AUTO(drop_strlist) struct strlist notes = {0};
    bool placed = campaign_next_round(campaign, &verdict, &notes);
    for (size_t i = 0; i < notes.count; i++) {
        if (!strlist_has(told, notes.items[i]))
            cli_print(stderr, "note: %s\n", notes.items[i]);
        strlist_add(told, notes.items[i]);
    }
    size_t jobs = campaign->placement.count - campaign->round_start;
    if (placed)
        cli_print(stderr, "note: round %d tests suspects again, in %zu job%s\n",
                  campaign->placement.jobs[campaign->round_start].job.round, jobs, plural(jobs));
    return placed;
}

/* Lets go of the campaign, and says on `out` what it leaves behind. */
static void leave(const struct invocation *call, struct campaign *campaign, bool answer, FILE *out)
{
    drop_follower(&campaign->follower);
    AUTO(drop_json) json_t *overview = overview_make(campaign->workspace, campaign->id, NULL);
    if (answer && call->format == FORMAT_JSON)
        status_print_one_json(overview);
    status_print_brief(call, campaign->workspace, overview, out);
}

static int cancel_jobs(struct campaign *campaign, const struct observer *observer,
                       struct round_state *out, struct error *err)
{
    return tracker_cancel(campaign, observer,
                          cancel_is_requested(campaign->folder) ? "the check was cancelled"
                                                                : "the check was interrupted",
                          out, err);
}

int follow_cancel(struct campaign *campaign, const struct verdict_form *form, struct error *err)
{
    AUTO(drop_runs) struct runs runs = {0};
    struct round_state round;
    size_t missing = 0;
    /* The tracker only warns if the scheduler fails it, and would close jobs that still run. */
    if (campaign->scheduler.ops != &local_scheduler &&
        withdraw_from_queue(campaign->folder, campaign->plan->scheduler, err) < 0)
        return -1;
    if (track(campaign, cancel_jobs, &round, err) < 0 ||
        collect(campaign, &runs, &missing, err) < 0)
        return -1;
    campaign->cancelled = campaign->incomplete = true;
    return conclude(campaign, &runs, missing, form);
}

/* Returns 1 if it was interrupted before the end. */
static int run_rounds(struct campaign *campaign, struct runs *runs, size_t *missing,
                      struct error *err)
{
    AUTO(drop_strlist) struct strlist told = {0};
    for (;;) {
        struct round_state round;
        if (cancel_is_requested(campaign->folder))
            return 1;
        if (track(campaign, tracker_follow, &round, err) < 0)
            return -1;
        if (progress_open_jobs(&round.progress))
            return 1;
        if (collect(campaign, runs, missing, err) < 0)
            return -1;
        if (*missing)
            return interrupt_signal() != 0;
        if (!place_retests(campaign, runs, &told))
            return 0;
        if (saved_placement_write(campaign, err) < 0)
            return -1;
    }
}

int follow_to_end(const struct invocation *call, struct campaign *campaign,
                  const struct verdict_form *form, struct error *err)
{
    AUTO(drop_runs) struct runs runs = {0};
    size_t missing = 0;
    interrupt_watch();
    int stopped = run_rounds(campaign, &runs, &missing, err);
    if (stopped == 0)
        return conclude(campaign, &runs, missing, form);
    /* On this machine nothing waits in a queue, and whoever interrupts wants the load gone. */
    bool cancel = cancel_is_requested(campaign->folder) ||
                  (campaign->scheduler.ops == &local_scheduler && interrupt_signal());
    if (stopped > 0 && cancel) {
        cli_print(stderr, "note: cancelling; 'rackdyno check --retry %s' runs what is left\n",
                  campaign->id);
        int status = follow_cancel(campaign, form, err);
        if (status >= 0)
            return status;
        stopped = -1;
    }
    leave(call, campaign, stopped > 0, stderr);
    return stopped < 0 ? -1 : EXIT_UNFINISHED;
}

int follow_detach(const struct invocation *call, struct campaign *campaign, struct error *err)
{
    struct round_state round;
    interrupt_watch();
    int status = track(campaign, tracker_submit, &round, err);
    leave(call, campaign, status == 0, call->format == FORMAT_TEXT ? stdout : stderr);
    if (status < 0)
        return -1;
    if (campaign->plan->deadline_ns)
        cli_print(stderr, "note: the deadline counts from now, but jobs are withdrawn only while "
                          "'rackdyno resume' follows them\n");
    if (campaign->incomplete)
        cli_print(stderr, "error: the scheduler refused some jobs; 'rackdyno resume' says why\n");
    return campaign->incomplete || interrupt_signal() ? EXIT_UNFINISHED
           : campaign->plan->fault_count              ? EXIT_BAD_INPUT
                                                      : EXIT_FINE;
}
