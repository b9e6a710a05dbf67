#include "campaign/retest.h"
#include "campaign/saved_placement.h"
#include "demo/campaigns.h"
#include "demo/faults.h"
#include "demo/parts.h"
#include "demo/run.h"
#include "diagnosis/evidence.h"
#include "diagnosis/saved_verdict.h"

/* A check in progress. */
struct check {
    struct demo *demo;
    int week;
    struct campaign campaign;
    json_t *turns; /* maps a node to the first turn in which it is free */
    int64_t end_turn;
};

static void drop_check(struct check *check)
{
    drop_campaign(&check->campaign);
    json_decref(check->turns);
}

static int64_t time_of(const struct check *check, int64_t turn)
{
    return check->campaign.started_utc_ns + turn * DEMO_TURN_NS;
}

/* Books the first turn from `earliest` on in which all of the job's nodes are free. */
static int64_t book_turn(struct check *check, const struct job *job, int64_t earliest)
{
    int64_t turn = earliest;
    for (size_t i = 0; i < job->nodes.count; i++) {
        int64_t free_from = json_get_integer(check->turns, job->nodes.items[i]);
        turn = free_from > turn ? free_from : turn;
    }
    for (size_t i = 0; i < job->nodes.count; i++)
        json_put_integer(check->turns, job->nodes.items[i], turn + 1);
    check->end_turn = turn < check->end_turn ? check->end_turn : turn + 1;
    return turn;
}

static int run_job(struct check *check, const struct placed_job *placed, int64_t earliest,
                   struct error *err)
{
    AUTO(drop_job_runs) struct job_runs runs = job_planned_runs(&placed->job);
    int64_t start_utc_ns = 0;
    for (size_t i = 0; i < runs.count; i++) {
        if (runs.items[i].gpu == 0)
            start_utc_ns = time_of(check, book_turn(check, &placed->job, earliest));
        AUTO(drop_attempt) struct attempt attempt = attempt_new(&placed->job, runs.items[i], 1);
        AUTO(drop_json) json_t *result = NULL;
        if (placed->skipped) {
            result = demo_result_new(&attempt, start_utc_ns);
            result_set_status(result, RUN_UNTESTED, placed->skipped);
            json_put_bool(result, "unavailable", placed->unavailable);
        } else if (demo_run(check->demo, &attempt, check->week, start_utc_ns, &result, err) < 0) {
            return -1;
        }
        if (demo_result_commit(check->demo, &attempt, result, err) < 0)
            return -1;
    }
    return 0;
}

/* Pairs rotate, so the bad cable goes where the last check will meet it. */
static void plant_bad_link(struct demo *demo, const struct placement *placement)
{
    for (size_t i = 0; i < placement->count && !demo->bad_link; i++) {
        const struct strlist *nodes = &placement->jobs[i].job.nodes;
        if (nodes->count == 2 && strlist_has(nodes, DEMO_LINK_NODE))
            demo->bad_link = strlist_join(nodes, "+");
    }
}

/* Runs the jobs from `campaign.round_start` on. It then places the next round, or if the verdict
 * calls for none, saves that. */
static int run_round(struct check *check, int round, struct error *err)
{
    struct campaign *campaign = &check->campaign;
    struct placement *placement = &campaign->placement;
    int64_t earliest = check->end_turn;
    for (size_t i = campaign->round_start; i < placement->count; i++)
        if (run_job(check, &placement->jobs[i], earliest, err) < 0)
            return -1;
    campaign->round_start = placement->count;
    AUTO(drop_runs) struct runs runs = {0};
    if (runs_load(campaign->workspace, campaign->id, &runs, err) < 0)
        return -1;
    AUTO(drop_verdict) struct verdict verdict = verdict_make(&runs, campaign->plan);
    if (round < LAST_ROUND)
        retest_place(campaign->plan, &campaign->roster, &campaign->context, &verdict, round + 1,
                     placement, &placement->notes);
    if (placement->count > campaign->round_start)
        return saved_placement_write(campaign, err);
    evidence_add(campaign->workspace, &verdict.findings);
    return saved_verdict_write(campaign->workspace, campaign->id, &runs, &verdict, err);
}

static int run_check(struct demo *demo, struct plan *plan, int week, struct error *err)
{
    AUTO(drop_check) struct check check = {.demo = demo, .week = week, .turns = json_object()};
    struct campaign *campaign = &check.campaign;
    int weeks_ago = demo->weeks - 1 - week;
    int64_t start_utc_ns = demo->day_utc_ns + DAY_CHECK_NS - 7 * NS_PER_DAY * weeks_ago;
    if (demo_campaign_begin(demo, plan, week, start_utc_ns, campaign, err) < 0)
        return -1;
    if (weeks_ago == 0)
        plant_bad_link(demo, &campaign->placement);
    for (int round = 1; campaign->round_start < campaign->placement.count; round++)
        if (run_round(&check, round, err) < 0)
            return -1;
    return demo_campaign_finish(campaign, time_of(&check, check.end_turn), err);
}

int demo_checks(struct demo *demo, struct error *err)
{
    AUTO(drop_plan) struct plan plan = {0};
    if (demo_plan(demo, NULL, &plan, err) < 0)
        return -1;
    for (int week = 0; week < demo->weeks; week++)
        if (run_check(demo, &plan, week, err) < 0)
            return -1;
    return 0;
}
