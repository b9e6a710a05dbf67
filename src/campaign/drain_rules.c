#include "campaign/drain_rules.h"

#include <string.h>

#include "campaign/drain.h"
#include "diagnosis/labels.h"
#include "job/service.h"

static bool involves(const char *target, const char *node)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    target_nodes(target, &nodes);
    return strlist_has(&nodes, node);
}

/* Whether the campaign puts the node through each benchmark that it was drained for. A retry runs
 * only some, and is judged with earlier runs. */
static bool can_judge(const struct campaign *campaign, const char *node, const json_t *entry)
{
    const json_t *findings = json_object_get(entry, "findings");
    size_t covered = 0;
    for (size_t i = 0; i < json_array_size(findings); i++)
        covered += plan_find(campaign->plan,
                             json_get_text(json_array_get(findings, i), "benchmark")) != NULL;
    bool placed = false;
    for (size_t i = 0; !placed && i < campaign->placement.count; i++)
        placed = strlist_has(&campaign->placement.jobs[i].job.nodes, node);
    return placed && !campaign->retry_of.count && covered == json_array_size(findings);
}

/* An outlier passes a check of suspects alone, if they are each other's peers or meet a limit. */
static bool is_as_slow(const json_t *finding, const struct run *run)
{
    const char *name = json_get_text(finding, "metric");
    const struct metric *metric = name ? metrics_find(&run->metrics, name) : NULL;
    return metric && str_equal(json_get_text(finding, "kind"), "outlier") &&
           finding_is_as_bad(metric->value, json_get_number(finding, "value"),
                             json_get_number(finding, "reference"));
}

/* A lack of findings is not enough: the part that was at fault must be seen to work. */
static bool is_disproved(const json_t *finding, const struct runs *runs,
                         const struct verdict *verdict)
{
    const char *target = json_get_text(finding, "target");
    bool was_failure = str_equal(json_get_text(finding, "kind"), "failed");
    for (size_t i = 0; target && i < runs->count; i++) {
        const struct run *run = &runs->items[i];
        enum health health = verdict->judgements[i].health;
        if (!run->superseded && str_equal(run->benchmark, json_get_text(finding, "benchmark")) &&
            (str_equal(run->target, target) || involves(run->target, target)) &&
            ((health == HEALTH_HEALTHY && !is_as_slow(finding, run)) ||
             (was_failure && health == HEALTH_UNJUDGED && run->status == RUN_OK)))
            return true;
    }
    return false;
}

/* The node that a finding blames, for the caller to free. NULL for a link or a group. */
static char *culprit(const struct finding *finding)
{
    if (!finding->target || finding->kind == FINDING_UNTESTED)
        return NULL;
    AUTO(drop_strlist) struct strlist nodes = {0};
    target_nodes(finding->target, &nodes);
    return nodes.count == 1 ? xstrdup(nodes.items[0]) : NULL;
}

static bool passes_trial(const char *node, const json_t *entry, const struct runs *runs,
                         const struct verdict *verdict)
{
    const json_t *findings = json_object_get(entry, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++)
        if (!is_disproved(json_array_get(findings, i), runs, verdict))
            return false;
    for (size_t i = 0; i < verdict->findings.count; i++) {
        AUTO(drop_memory) char *blamed = culprit(&verdict->findings.items[i]);
        if (str_equal(blamed, node))
            return false;
    }
    return true;
}

static bool came_after(const struct campaign *campaign, const json_t *entry)
{
    return campaign->started_utc_ns >= json_get_time_ns(entry, "time");
}

/* NULL if the node may be drained, else why not. The caller frees it. */
static char *find_obstacle(const struct drains *drains, const struct campaign *campaign,
                           const char *node)
{
    int64_t limit = campaign->plan->on_finding.max_drained;
    size_t count = drains_count(drains, node);
    char *obstacle = service_obstacle(drains->states, node);
    if (obstacle || count < (size_t)limit)
        return obstacle;
    return xformat("max_drained is %lld, and %zu node%s drained", (long long)limit, count,
                   count == 1 ? " is" : "s are");
}

/* Slurm has no lock for the limit, so another workspace or a health check may have seen the same
 * room. Whoever sees too many afterwards steps back, and gets an `*obstacle` to free. */
static int take_within_limit(struct drains *drains, const struct campaign *campaign,
                             const char *node, json_t *findings, char **obstacle, struct error *err)
{
    int64_t limit = campaign->plan->on_finding.max_drained;
    if (drains_take(drains, node, findings, err) < 0 || drains_refresh(drains, err) < 0)
        return -1;
    if (service_count_ours(drains->states) <= (size_t)limit || !drains_is(drains, node, DRAIN_HELD))
        return 0;
    *obstacle = xformat("max_drained is %lld, and another node was drained at the same moment",
                        (long long)limit);
    return drains_release(drains, node, *obstacle, err);
}

static int settle_trials(struct drains *drains, const struct campaign *campaign,
                         const struct runs *runs, const struct verdict *verdict,
                         struct strlist *notes, struct error *err)
{
    const char *node;
    json_t *entry;
    json_object_foreach (drains->nodes, node, entry) {
        if (!drains_is(drains, node, DRAIN_ON_TRIAL) || !came_after(campaign, entry) ||
            !can_judge(campaign, node, entry))
            continue;
        bool passed = passes_trial(node, entry, runs, verdict);
        AUTO(drop_memory) char *obstacle = passed ? NULL : find_obstacle(drains, campaign, node);
        if (obstacle) {
            strlist_adopt(notes, xformat("%s stays on trial: %s", node, obstacle));
            continue;
        }
        if ((passed ? drains_release(drains, node, "it was sound when tested again", err)
                    : drains_fail_trial(drains, node, err)) < 0)
            return -1;
        strlist_adopt(notes, passed
                                 ? xformat("%s is sound again, and stays in service", node)
                                 : xformat("drained %s again: it was not seen to be sound", node));
    }
    return 0;
}

/* A retry's verdict repeats findings of earlier checks, which may have been repaired since. */
static bool is_fresh(const struct finding *finding, const struct campaign *campaign,
                     const struct runs *runs)
{
    for (size_t i = 0; campaign->retry_of.count && i < runs->count; i++)
        if (str_equal(runs->items[i].id, finding->run))
            return str_equal(runs->items[i].campaign, campaign->id);
    return !campaign->retry_of.count;
}

static bool works_somewhere(const char *benchmark, const struct runs *runs)
{
    for (size_t i = 0; i < runs->count; i++)
        if (runs->items[i].status == RUN_OK && str_equal(runs->items[i].benchmark, benchmark))
            return true;
    return false;
}

/* {NODE: findings[]}, with the nodes of critical findings first, and else the worst first. */
static json_t *confirmed_faults(const struct campaign *campaign, const struct runs *runs,
                                const struct verdict *verdict, struct strlist *notes)
{
    json_t *faults = json_object();
    for (int critical = 1; critical >= 0; critical--) {
        for (size_t i = 0; i < verdict->findings.count; i++) {
            const struct finding *finding = &verdict->findings.items[i];
            AUTO(drop_memory) char *node = culprit(finding);
            if (!node || !finding->confirmed ||
                (finding->severity == SEVERITY_CRITICAL) != (critical == 1) ||
                !is_fresh(finding, campaign, runs))
                continue;
            if (finding->kind == FINDING_FAILED && !works_somewhere(finding->benchmark, runs)) {
                strlist_adopt(notes, xformat("%s is not drained for '%s', which worked nowhere and "
                                             "may itself be broken",
                                             node, finding->benchmark));
                continue;
            }
            json_t *list = json_object_get(faults, node);
            json_array_append_new(list ? list : json_put_array(faults, node),
                                  finding_to_json(finding));
        }
    }
    return faults;
}

static int drain_faulty(struct drains *drains, const struct campaign *campaign, json_t *faults,
                        struct strlist *notes, struct error *err)
{
    const char *node;
    json_t *findings;
    json_object_foreach (faults, node, findings) {
        if (!came_after(campaign, json_object_get(drains->nodes, node)))
            continue;
        AUTO(drop_memory) char *obstacle = find_obstacle(drains, campaign, node);
        if ((obstacle ? act_record_log(&drains->record, "spared", node, campaign->id, obstacle, err)
                      : take_within_limit(drains, campaign, node, findings, &obstacle, err)) < 0)
            return -1;
        const char *reason = service_reason(drains->states, node);
        strlist_adopt(notes, obstacle
                                 ? xformat("%s is faulty but was not drained: %s", node, obstacle)
                                 : xformat("drained %s (%s); 'rackdyno undrain %s' resumes it",
                                           node, reason ? reason : "since resumed", node));
    }
    return 0;
}

/* Slurm need not be asked if there is nothing to do. */
static int holds_any(const struct workspace *workspace, bool *any, struct error *err)
{
    AUTO(drop_json) json_t *held = json_array();
    if (drain_list(workspace, held, err) < 0)
        return -1;
    *any = json_array_size(held) > 0;
    return 0;
}

int drain_after_check(const struct campaign *campaign, const struct runs *runs,
                      const struct verdict *verdict, struct strlist *notes, struct error *err)
{
    AUTO(drop_json) json_t *faults = confirmed_faults(campaign, runs, verdict, notes);
    AUTO(drop_drains) struct drains drains = DRAINS_CLOSED;
    bool any = false;
    if (holds_any(campaign->workspace, &any, err) < 0)
        return -1;
    if (!any && json_object_size(faults) == 0)
        return 0;
    if (drains_open(campaign->workspace, campaign->id, &drains, err) < 0 ||
        settle_trials(&drains, campaign, runs, verdict, notes, err) < 0)
        return -1;
    return drain_faulty(&drains, campaign, faults, notes, err);
}

int drain_before_check(const struct campaign *campaign, size_t *resumed, struct strlist *notes,
                       struct error *err)
{
    AUTO(drop_drains) struct drains drains = DRAINS_CLOSED;
    AUTO(drop_strlist) struct strlist nodes = {0};
    bool any = false;
    if (holds_any(campaign->workspace, &any, err) < 0 ||
        (any && drains_open(campaign->workspace, NULL, &drains, err) < 0))
        return -1;
    const char *node;
    json_t *entry;
    json_object_foreach (drains.nodes, node, entry) {
        int64_t held_ns = clock_utc_ns() - json_get_time_ns(entry, "time");
        /* One that is still draining, silent or asleep could not be tested now. */
        const char *state = json_get_text(json_object_get(drains.states, node), "state");
        if (!drains_is(&drains, node, DRAIN_HELD) || !str_equal(state, "drained") ||
            held_ns < campaign->plan->on_finding.retest_after_ns ||
            !can_judge(campaign, node, entry))
            continue;
        if (drains_begin_trial(&drains, node, err) < 0)
            return -1;
        ++*resumed;
        strlist_add(&nodes, node);
        strlist_adopt(notes, xformat("resumed %s, to test it again", node));
    }
    return drains_await(&nodes, err);
}
