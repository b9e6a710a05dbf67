#include "demo/campaigns.h"
#include "demo/parts.h"
#include "demo/run.h"
#include "job/sweep_run.h"
#include "sweep/axes.h"
#include "sweep/sweep.h"

struct sweep_recipe {
    const char *nodes, *knob;
    const char *gpu; /* NULL for all */
    int repeats;
};

static const struct sweep_recipe recipes[] = {
    {"g003,g004", "gpu-clock=660:1320:60", NULL, 2},
    {"g001", "gpu-clock=600:1380:60", "0", 3},
};

static int describe(const struct demo *demo, const struct sweep_recipe *recipe, struct sweep *sweep,
                    struct error *err)
{
    AUTO(drop_json) json_t *json =
        json_pack("{s[] s{} si sI ss s[s*]}", "axes", "default", "repeats", recipe->repeats, "seed",
                  (json_int_t)demo->seed, "objective", objective_names[OBJECTIVE_EFFICIENCY],
                  "gpus", recipe->gpu);
    AUTO(drop_strlist) struct strlist gemm = {0};
    strlist_add(&gemm, "gemm");
    if (axes_add_knob(json_object_get(json, "axes"), recipe->knob, err) < 0 ||
        sweep_spec_read(json, &sweep->spec, err) < 0 ||
        demo_plan(demo, recipe->nodes, &sweep->plan, err) < 0)
        return -1;
    sweep->campaign.sweep = &sweep->spec;
    return plan_keep_only(&sweep->plan, &gemm, err);
}

/* The GPUs of a node run side by side. */
static int run_setting(struct demo *demo, const struct job *job, struct job_run run,
                       int64_t start_utc_ns, struct error *err)
{
    unsigned gpu_count = job->context->sweep->gpus.count ? 1 : job->gpu_count;
    for (run.gpu = 0; run.gpu < gpu_count; run.gpu++) {
        AUTO(drop_attempt) struct attempt attempt = attempt_new(job, run, 1);
        AUTO(drop_json) json_t *result = NULL;
        if (demo_run(demo, &attempt, demo->weeks - 1, start_utc_ns, &result, err) < 0 ||
            sweep_run_accept(&attempt, &(struct station){0}, result, err) < 0 ||
            demo_result_commit(demo, &attempt, result, err) < 0)
            return -1;
    }
    return 0;
}

/* Each repeat starts with the default setting. `*time_utc_ns` moves to the job's end. */
static int run_job(struct demo *demo, const struct job *job, int64_t *time_utc_ns,
                   struct error *err)
{
    const struct sweep_spec *spec = job->context->sweep;
    const struct sweep_axis *axis = &spec->axes[0];
    size_t runs_before = demo->run_count;
    for (int repeat = 1; repeat <= spec->repeats; repeat++)
        for (size_t i = 0; i <= json_array_size(axis->values); i++) {
            AUTO(drop_json) json_t *setting =
                i ? json_pack("{sO}", axis->name, json_array_get(axis->values, i - 1))
                  : json_object();
            struct job_run run = {job->benchmarks[0], repeat, .setting = setting};
            if (run_setting(demo, job, run, *time_utc_ns, err) < 0)
                return -1;
            *time_utc_ns += DEMO_TURN_NS;
        }
    size_t runs = demo->run_count - runs_before;
    if (job_save(job, err) < 0)
        return -1;
    return job_status_save(job, (struct job_status){.runs_done = runs, .runs = runs, .done = true},
                           err);
}

static int run_sweep(struct demo *demo, const struct sweep_recipe *recipe, int64_t start_utc_ns,
                     struct error *err)
{
    AUTO(drop_sweep) struct sweep sweep = SWEEP_NONE;
    struct campaign *campaign = &sweep.campaign;
    if (describe(demo, recipe, &sweep, err) < 0 ||
        demo_campaign_begin(demo, &sweep.plan, demo->weeks - 1, start_utc_ns, campaign, err) < 0)
        return -1;
    int64_t time_utc_ns = start_utc_ns;
    for (size_t i = 0; i < campaign->placement.count; i++) {
        struct job *job = &campaign->placement.jobs[i].job;
        job->folder = xformat("%s/jobs/%zu", campaign->folder, job->number);
        time_utc_ns = start_utc_ns;
        if (run_job(demo, job, &time_utc_ns, err) < 0)
            return -1;
    }
    return demo_campaign_finish(campaign, time_utc_ns, err);
}

int demo_sweeps(struct demo *demo, struct error *err)
{
    int64_t start_utc_ns = demo->day_utc_ns + DAY_SWEEPS_NS;
    for (size_t i = 0; i < COUNT_OF(recipes); i++, start_utc_ns += DEMO_TURN_NS)
        if (run_sweep(demo, &recipes[i], start_utc_ns, err) < 0)
            return -1;
    return 0;
}
