#include "campaign/act.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/quantity.h"
#include "campaign/drain_rules.h"
#include "campaign/notify.h"
#include "store/results_db.h"

/* In the campaign's folder. It says which verdict has been acted on. */
#define ACTED_FILE "acted.json"

static bool may_drain(const struct plan *plan)
{
    return plan->on_finding.max_drained && str_equal(plan->scheduler, slurm_scheduler.name);
}

static int study_history(const struct campaign *campaign, struct study *out, struct error *err)
{
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(drop_study_request) struct study_request request = {.least_change_pct =
                                                                 STUDY_LEAST_CHANGE_PCT};
    strlist_add(&request.filter.clusters, campaign->cluster);
    for (size_t i = 0; i < campaign->plan->entry_count; i++)
        strlist_add(&request.filter.benchmarks, campaign->plan->entries[i].benchmark.name);
    bool stale;
    if (results_db_open(campaign->workspace, &duck, &stale, err) < 0)
        return -1;
    return study_make(campaign->workspace, &duck, &request, out, err);
}

static int queue_findings(const struct campaign *campaign, const struct verdict *verdict,
                          struct strlist *notes, struct error *err)
{
    AUTO(drop_study) struct study study = {0};
    bool studied = study_history(campaign, &study, err) == 0;
    if (!studied)
        strlist_adopt(
            notes, xformat("on_finding hears of no change or drift this time: %s", err->message));
    return notify_queue(campaign, verdict, studied ? &study : NULL, err);
}

/* A campaign that was cut short and then resumed has more runs, and is acted on anew. */
static struct hex_text fingerprint(const struct runs *runs)
{
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < runs->count; i++)
        hash = hash_string(hash, runs->items[i].id);
    return hash_hex(hash, 16);
}

/* One failure must not stop the other steps. The first is the error, and the rest are notes. */
struct failures {
    struct error *first;
    struct strlist *notes;
    size_t count;
};

static void fail(struct failures *failures, const struct error *cause)
{
    if (failures->count++)
        strlist_adopt(failures->notes, error_sentence(cause));
    else
        *failures->first = *cause;
}

static void act_on_verdict(const struct campaign *campaign, const struct runs *runs,
                           const struct verdict *verdict, struct failures *failures)
{
    const struct plan *plan = campaign->plan;
    AUTO(drop_memory) char *path = path_join(campaign->folder, ACTED_FILE);
    AUTO(drop_json) json_t *before = NULL;
    struct error cause;
    struct hex_text print = fingerprint(runs);
    if (json_load_document(path, MIB, &before, &cause) == 0 &&
        str_equal(json_get_text(before, "runs"), print.text))
        return;
    if (plan->on_finding.max_drained && !may_drain(plan))
        strlist_add(failures->notes, "on_finding drains no node here: that needs Slurm");
    if (may_drain(plan) && drain_after_check(campaign, runs, verdict, failures->notes, &cause) < 0)
        fail(failures, &cause);
    if (plan->on_finding.command && queue_findings(campaign, verdict, failures->notes, &cause) < 0)
        fail(failures, &cause);
    AUTO(drop_json) json_t *acted = json_document();
    json_put_text(acted, "runs", print.text);
    json_put_time(acted, "time", clock_utc_ns());
    if (!failures->count && json_save(path, acted, &cause) < 0)
        fail(failures, &cause);
}

int actions_take(const struct campaign *campaign, const struct runs *runs,
                 const struct verdict *verdict, struct strlist *notes, struct error *err)
{
    const struct plan *plan = campaign->plan;
    if (!plan->on_finding.command && !plan->on_finding.max_drained)
        return 0;
    struct failures failures = {err, notes, 0};
    struct error cause;
    act_on_verdict(campaign, runs, verdict, &failures);
    if (plan->on_finding.command &&
        notify_send(campaign->workspace, plan, campaign->id, notes, &cause) < 0)
        fail(&failures, &cause);
    return failures.count ? error_wrap(err, "on_finding") : 0;
}

int actions_prepare(struct plan *plan, struct campaign *campaign, struct strlist *notes,
                    struct error *err)
{
    if (!may_drain(plan) || !plan->on_finding.retest_after_ns)
        return 0;
    size_t resumed = 0;
    struct error cause;
    if (drain_before_check(campaign, &resumed, notes, &cause) < 0)
        strlist_adopt(notes, xformat("on_finding.retest_after: %s", cause.message));
    if (resumed == 0)
        return 0;
    const struct workspace *workspace = campaign->workspace;
    drop_campaign(campaign);
    *campaign = (struct campaign){0};
    return campaign_prepare(plan, workspace, campaign, err);
}

void actions_describe(const struct plan *plan, struct strlist *sentences)
{
    const struct actions *actions = &plan->on_finding;
    if (actions->command)
        strlist_adopt(sentences,
                      xformat("New findings would go to this command, for up to %s: %s",
                              format_duration(actions->time_limit_ns).text, actions->command));
    if (actions->max_drained && !may_drain(plan))
        strlist_add(sentences, "No node would be drained: that needs Slurm.");
    if (!may_drain(plan))
        return;
    strlist_adopt(sentences,
                  xformat("Nodes with a confirmed fault would be drained, up to %lld in all.",
                          (long long)actions->max_drained));
    if (actions->retest_after_ns)
        strlist_adopt(sentences, xformat("Nodes that rackdyno drained over %s ago would be resumed "
                                         "and tested first, which these figures leave out.",
                                         format_duration(actions->retest_after_ns).text));
}
