#include "cli/conclude.h"

#include "campaign/act.h"
#include "cli/findings_view.h"
#include "cli/store_record.h"
#include "cli/verdict_view.h"
#include "diagnosis/evidence.h"
#include "diagnosis/saved_verdict.h"
#include "store/archive.h"

static bool save_verdict(const struct campaign *campaign, const struct runs *runs,
                         const struct verdict *verdict)
{
    struct error cause;
    if (saved_verdict_write(campaign->workspace, campaign->id, runs, verdict, &cause) == 0)
        return true;
    cli_report("error", &cause);
    return false;
}

/* Whoever cancels a check is there to see it, and wants nothing more done. */
static bool act(const struct campaign *campaign, const struct runs *runs,
                const struct verdict *verdict)
{
    const struct actions *actions = &campaign->plan->on_finding;
    AUTO(drop_strlist) struct strlist notes = {0};
    struct error cause;
    if (campaign->cancelled || (!actions->command && !actions->max_drained))
        return true;
    bool recorded = store_record_loaded(campaign, runs, false);
    bool taken = actions_take(campaign, runs, verdict, &notes, &cause) == 0;
    cli_report_each("note", &notes);
    if (!taken)
        cli_report("error", &cause);
    return recorded && taken;
}

static bool archive(const struct campaign *campaign)
{
    struct error cause;
    if (!campaign->plan->archive ||
        archive_campaign(campaign->workspace, campaign->id, NULL, &cause) == 0)
        return true;
    cli_report("error: the runs are kept, but not archived", &cause);
    return false;
}

static int present(const struct campaign *campaign, const struct runs *runs,
                   const struct verdict *verdict, const struct verdict_form *form, bool recorded)
{
    struct fail_on fail_on;
    struct error cause;
    if (form->silent)
        return EXIT_FINE;
    AUTO(drop_wall_powers) struct wall_powers walls = wall_join(campaign->workspace, runs);
    AUTO(drop_report_notice) struct report_notice report =
        report_refresh(campaign->workspace, runs->count, recorded);
    struct verdict_view view = {campaign, runs, verdict, &walls, form->list_all, &report};
    if (form->format == FORMAT_JSON)
        verdict_print_json(&view);
    else if (form->format == FORMAT_CSV)
        verdict_print_csv(&view);
    else
        verdict_print_text(&view);
    report_notice_print(&report, form->format);
    fflush(stdout);
    if (fail_on_read(campaign->fail_on, &fail_on, &cause) < 0) {
        cli_report("error", &cause);
        return EXIT_BAD_INPUT;
    }
    return campaign->incomplete || runs->damaged.count     ? EXIT_UNFINISHED
           : campaign->plan->fault_count                   ? EXIT_BAD_INPUT
           : fail_on_applies(&fail_on, &verdict->findings) ? EXIT_FINDING
                                                           : EXIT_FINE;
}

int conclude(struct campaign *campaign, struct runs *runs, size_t missing,
             const struct verdict_form *form)
{
    cli_report_each("error: left out", &runs->damaged);
    if (missing)
        cli_print(stderr,
                  "error: the results of %zu run%s cannot be seen from this host; 'rackdyno resume "
                  "%s' takes them in when they can\n",
                  missing, plural(missing), campaign->id);
    wall_await_readings(campaign->workspace, runs);
    AUTO(drop_verdict) struct verdict verdict = verdict_make(runs, campaign->plan);
    evidence_add(campaign->workspace, &verdict.findings);
    bool saved = save_verdict(campaign, runs, &verdict);
    acks_apply(campaign->workspace, &verdict.findings, &verdict.acknowledged);
    bool acted = !saved || act(campaign, runs, &verdict);
    bool whole = saved && (!missing || campaign->cancelled);
    campaign->incomplete = campaign->incomplete || missing;
    bool recorded = store_record_loaded(campaign, runs, whole);
    bool archived = whole && recorded && archive(campaign);
    int status = present(campaign, runs, &verdict, form, recorded);
    return archived && acted ? status : EXIT_UNFINISHED;
}

int conclude_again(const struct campaign *campaign, struct runs *runs,
                   const struct verdict_form *form)
{
    cli_report_each("error: left out", &runs->damaged);
    bool recorded = store_record_loaded(campaign, runs, false);
    AUTO(drop_verdict) struct verdict verdict = verdict_make(runs, campaign->plan);
    evidence_add(campaign->workspace, &verdict.findings);
    acks_apply(campaign->workspace, &verdict.findings, &verdict.acknowledged);
    bool archived = recorded && archive(campaign);
    int status = present(campaign, runs, &verdict, form, recorded);
    return archived ? status : EXIT_UNFINISHED;
}
