#include "cli/check_retry.h"

#include "base/suggest.h"
#include "campaign/retry.h"
#include "campaign/saved_plan.h"

static const char *newest(const struct campaign *campaign)
{
    return campaign->retry_of.items[campaign->retry_of.count - 1];
}

/* A plan from a file must be able to judge every earlier run. */
static int match_plan(const json_t *description, struct plan *plan, struct error *err)
{
    const json_t *items = json_object_get(description, "benchmarks");
    AUTO(drop_strlist) struct strlist names = {0};
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        const char *name = json_get_text(item, "name");
        const struct benchmark *benchmark = plan_find(plan, name);
        if (!benchmark) {
            error_set(err, ERR_INPUT, "the plan has no usable benchmark '%s'", name ? name : "");
            return error_hint(err, "leave PLAN out, to use the campaign's own");
        }
        if (!str_equal(benchmark->definition, json_get_text(item, "definition")))
            cli_print(stderr,
                      "note: '%s' has changed, so its new runs are no peers of the earlier ones\n",
                      name);
        strlist_add(&names, name);
    }
    return plan_keep_only(plan, &names, err);
}

/* What narrowed one retry must not narrow the next. */
static int restore_selection(const struct workspace *workspace, const char *first,
                             struct plan *plan, struct error *err)
{
    AUTO(drop_memory) char *folder = path_join(workspace->campaigns_folder, first);
    AUTO(drop_plan) struct plan original = {0};
    if (!saved_plan_exists(folder))
        return 0;
    if (saved_plan_read(folder, &original, err) < 0)
        return -1;
    struct selection narrowed = plan->selection;
    plan->selection = original.selection;
    original.selection = narrowed;
    return 0;
}

int check_retry_open(const char *word, struct workspace *workspace, struct plan *plan,
                     struct campaign *campaign, struct error *err)
{
    AUTO(drop_json) json_t *description = NULL;
    if (workspace_open(workspace, false, err) < 0 ||
        retry_find(workspace, word, &campaign->retry_of, err) < 0 ||
        campaign_read_description(workspace, newest(campaign), &description, err) < 0)
        return -1;
    if (campaign->retry_of.count > 1)
        cli_print(stderr, "note: going on from the latest retry, %s\n", newest(campaign));
    if (!campaign->fail_on)
        campaign->fail_on = xstrdup(json_get_text(description, "fail_on"));
    AUTO(drop_memory) char *folder = path_join(workspace->campaigns_folder, newest(campaign));
    if (plan->json)
        return match_plan(description, plan, err);
    if (saved_plan_exists(folder))
        return saved_plan_read(folder, plan, err) < 0
                   ? -1
                   : restore_selection(workspace, campaign->retry_of.items[0], plan, err);
    error_set(err, ERR_INPUT, "campaign %s is of an earlier release, which did not keep its plan",
              newest(campaign));
    return error_hint(err, "name the plan too: rackdyno check PLAN --retry %s", newest(campaign));
}

int check_retry_place(struct campaign *campaign, const struct strlist *benchmarks,
                      struct error *err)
{
    AUTO(drop_json) json_t *description = NULL;
    AUTO(drop_runs) struct runs earlier = {0};
    AUTO(drop_strlist) struct strlist known = {0};
    for (size_t i = 0; i < campaign->plan->entry_count; i++)
        strlist_add(&known, campaign->plan->entries[i].benchmark.name);
    for (size_t i = 0; i < benchmarks->count; i++)
        if (!strlist_has(&known, benchmarks->items[i]))
            return error_unknown(err, "benchmark", benchmarks->items[i], &known);
    if (campaign_read_description(campaign->workspace, newest(campaign), &description, err) < 0 ||
        retry_merge(campaign->workspace, &campaign->retry_of, &earlier, err) < 0)
        return -1;
    /* Without its benchmark, a run would not be held against its limits. */
    for (size_t i = 0; i < earlier.count; i++) {
        if (plan_find(campaign->plan, earlier.items[i].benchmark))
            continue;
        error_set(err, ERR_INPUT, "the runs of '%s' cannot be judged without that benchmark",
                  earlier.items[i].benchmark);
        return error_hint(err, "name a mended plan: rackdyno check PLAN --retry %s",
                          newest(campaign));
    }
    const char *cluster = json_get_text(description, "cluster");
    if (cluster && !str_equal(cluster, campaign->cluster))
        return error_set(err, ERR_INPUT, "campaign %s ran on the cluster '%s', and this is '%s'",
                         newest(campaign), cluster, campaign->cluster);
    if (campaign->plan->entry_count && earlier.count == 0) {
        error_set(err, ERR_INPUT, "campaign %s has no runs to go by", newest(campaign));
        return error_hint(err, "run the check anew");
    }
    retry_place(campaign, &earlier, benchmarks);
    return 0;
}

int check_retry_nothing(struct campaign *campaign, const struct verdict_form *form,
                        struct error *err)
{
    AUTO(drop_json) json_t *description = NULL;
    AUTO(drop_runs) struct runs runs = {0};
    if (campaign_read_description(campaign->workspace, newest(campaign), &description, err) < 0 ||
        retry_merge(campaign->workspace, &campaign->retry_of, &runs, err) < 0)
        return -1;
    cli_print(stderr, "note: there is nothing to run again, so the verdict stands\n");
    campaign_set_id(campaign, newest(campaign));
    campaign->started_utc_ns = json_get_time_ns(description, "started");
    drop_strlist(&campaign->retry_of);
    json_get_strlist(description, "retry_of", &campaign->retry_of);
    return conclude_again(campaign, &runs, form);
}
