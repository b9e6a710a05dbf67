#include "simulated_check.h"

#include <string.h>

#include "base/hash.h"
#include "scheduler/slurm_text.h"

double simulated_normal(uint64_t *state)
{
    double radius = sqrt(-2 * log(ldexp((double)(random_next(state) >> 11) + 1, -53)));
    return radius * cos(2 * M_PI * ldexp((double)(random_next(state) >> 11), -53));
}

static int prepare(const char *plan, size_t node_count, size_t step, struct simulated_check *check,
                   struct error *err)
{
    struct campaign *campaign = &check->campaign;
    AUTO(drop_memory) char *spelt = xstrdup(plan);
    for (char *quote; (quote = strchr(spelt, '\''));)
        *quote = '"';
    AUTO(drop_json) json_t *json = json_loads(spelt, 0, NULL);
    AUTO(drop_text) struct text sinfo = {0};
    for (size_t i = 1; i <= node_count; i++)
        text_format(&sinfo, "n%zu|cpu|up|infinite|idle|8|||\n", i);
    if (plan_from_json(json, &check->plan, err) < 0 ||
        slurm_read_inventory(text_str(&sinfo), &campaign->inventory, err) < 0 ||
        roster_make(&check->plan, &campaign->inventory, NULL, &campaign->roster, err) < 0 ||
        placement_check_size(&check->plan, &campaign->roster, err) < 0)
        return -1;
    campaign->plan = &check->plan;
    campaign->id = xstrdup("simulated");
    campaign->folder = xstrdup("nowhere");
    campaign->context.repeats = 1;
    campaign->placement = placement_make(&check->plan, &campaign->roster, &campaign->context, step);
    return 0;
}

static size_t node_number(const struct job *job, size_t place)
{
    return place < job->nodes.count ? strtoul(job->nodes.items[place] + 1, NULL, 10) : 0;
}

static void add_run(struct runs *runs, const struct job *job, struct job_run planned, double score)
{
    struct run *run = APPEND(runs->items, runs->count);
    *run = (struct run){.benchmark = xstrdup(planned.benchmark->name),
                        .target = job_run_target(job, planned),
                        .nodes = strlist_join(&job->nodes, ","),
                        .per = xstrdup(per_names[planned.benchmark->per]),
                        .hardware_class = xstrdup("simulated"),
                        .round = job->round,
                        .repeat = planned.repeat,
                        .status = isnan(score) ? RUN_FAILED
                                  : score < 0  ? RUN_UNTESTED
                                               : RUN_OK,
                        .telemetry = TELEMETRY_UNKNOWN};
    run->id = xformat("%s/%s/%d", run->benchmark, run->target, run->round);
    if (run->status == RUN_OK)
        metrics_add(&run->metrics, "score", score, NULL, BETTER_HIGHER);
}

static int compare_runs(const void *left, const void *right)
{
    const struct run *a = left;
    const struct run *b = right;
    int order = str_compare_natural(a->benchmark, b->benchmark);
    order = order ? order : str_compare_natural(a->target, b->target);
    return order ? order : a->round - b->round;
}

int simulated_check_run(const char *plan, size_t node_count, size_t step, simulated_score *score,
                        void *context, struct simulated_check *out, struct error *err)
{
    struct campaign *campaign = &out->campaign;
    if (prepare(plan, node_count, step, out, err) < 0)
        return -1;
    do {
        drop_verdict(&out->verdict);
        for (size_t i = campaign->round_start; i < campaign->placement.count; i++) {
            const struct job *job = &campaign->placement.jobs[i].job;
            AUTO(drop_job_runs) struct job_runs planned = job_list_runs(job);
            for (size_t j = 0; j < planned.count; j++)
                add_run(&out->runs, job, planned.items[j],
                        score(context, node_number(job, 0), node_number(job, 1), job->round));
        }
        array_sort(out->runs.items, out->runs.count, sizeof *out->runs.items, compare_runs);
        out->verdict = verdict_make(&out->runs, &out->plan);
        out->rounds++;
    } while (campaign_next_round(campaign, &out->verdict, &out->notes));
    return 0;
}

void drop_simulated_check(struct simulated_check *check)
{
    drop_verdict(&check->verdict);
    drop_runs(&check->runs);
    drop_campaign(&check->campaign);
    drop_plan(&check->plan);
    drop_strlist(&check->notes);
}
