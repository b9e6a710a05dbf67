#include "campaign/campaign.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/quantity.h"
#include "campaign/retest.h"

/* Sorts by time. The random part makes it, and so each job's token, unique among workspaces. */
static char *new_id(int64_t utc_ns, const char *suffix)
{
    return xformat("%s-%s%s", time_stamp(utc_ns).text, hash_hex(random_fresh(), 6).text, suffix);
}

static bool names_its_nodes(const struct selection *selection)
{
    return selection->partitions.count || selection->nodes.count;
}

static int survey(struct plan *plan, struct campaign *out, struct error *err)
{
    const struct scheduler_ops *ops = out->scheduler.ops;
    AUTO(drop_strlist) struct strlist reserved = {0};
    for (size_t i = 0; i < plan->sbatch_args.count; i++)
        if (ops->check_extra_arg(plan->sbatch_args.items[i], err) < 0)
            return error_wrap(err, "sbatch_args[%zu]", i);
    if (ops->inventory(names_its_nodes(&plan->selection), &out->inventory, err) < 0)
        return -1;
    out->cluster = xstrdup(plan->cluster);
    if (!out->cluster && ops->cluster_name(&out->cluster, err) < 0)
        return -1;
    if (plan->reservation && ops->reservation_nodes(plan->reservation, &reserved, err) < 0)
        return -1;
    if (plan->seed < 0)
        plan->seed = (int64_t)(random_fresh() % 1000000);
    return roster_make(plan, &out->inventory, &reserved, &out->roster, err);
}

static void note_short_partition(struct campaign *campaign, const struct placed_job *placed)
{
    struct request request;
    campaign_request(campaign, placed, &request);
    if (!request.clipped || placed->skipped)
        return;
    AUTO(drop_memory) char *note = xformat(
        "jobs in the partition %s may take %s, which is less than their runs' limits add up to; "
        "%s",
        request.submission.partition, format_duration(request.submission.time_limit_ns).text,
        campaign->sweep ? "--resume goes on with the runs that do not fit"
                        : "runs that do not fit will be untested");
    strlist_add_new(&campaign->placement.notes, note);
}

void campaign_house_jobs(struct campaign *campaign)
{
    for (size_t i = 0; i < campaign->placement.count; i++) {
        struct job *job = &campaign->placement.jobs[i].job;
        free(job->folder);
        job->folder = xformat("%s/jobs/%zu", campaign->folder, job->number);
        note_short_partition(campaign, &campaign->placement.jobs[i]);
    }
}

/* A workspace that is not there yet has none. One that cannot be read fails when it is opened. */
static size_t count_checks(const struct workspace *workspace)
{
    AUTO(drop_strlist) struct strlist names = {0};
    struct error none;
    size_t count = 0;
    if (folder_list(workspace->campaigns_folder, &names, &none) < 0)
        return 0;
    for (size_t i = 0; i < names.count; i++)
        count += !campaign_is_sweep(names.items[i]);
    return count;
}

void campaign_set_id(struct campaign *campaign, const char *name)
{
    char *id = xformat("%s", name);
    free(campaign->id);
    free(campaign->folder);
    free(campaign->inputs_folder);
    campaign->id = id;
    campaign->folder = path_join(campaign->workspace->campaigns_folder, id);
    campaign->inputs_folder = path_join(campaign->folder, "inputs");
    campaign->context.campaign = id;
    campaign->context.inputs_folder = campaign->inputs_folder;
}

void campaign_set_context(struct campaign *campaign)
{
    campaign->context = (struct job_context){
        .campaign = campaign->id,
        .cluster = campaign->cluster,
        .scheduler = campaign->plan->scheduler,
        .runs_folder = campaign->workspace->runs_folder,
        .inputs_folder = campaign->inputs_folder,
        .plan_folder = campaign->plan->folder,
        .repeats = (int)campaign->plan->repeats,
        .sweep = campaign->sweep,
    };
}

int campaign_prepare(struct plan *plan, const struct workspace *workspace, struct campaign *out,
                     struct error *err)
{
    out->plan = plan;
    out->workspace = workspace;
    if (scheduler_open(plan->scheduler, &out->scheduler, err) < 0 || survey(plan, out, err) < 0)
        return -1;
    out->started_utc_ns = clock_utc_ns();
    AUTO(drop_memory) char *id = new_id(out->started_utc_ns, out->sweep ? SWEEP_SUFFIX : "");
    campaign_set_id(out, id);
    campaign_set_context(out);
    if (placement_check_size(plan, &out->roster, err) < 0)
        return -1;
    out->placement = placement_make(plan, &out->roster, &out->context, count_checks(workspace));
    campaign_house_jobs(out);
    return 0;
}

bool campaign_is_late(const struct campaign *campaign)
{
    int64_t deadline_ns = campaign->plan->deadline_ns;
    return deadline_ns && clock_mono_ns() - campaign->begun_mono_ns > deadline_ns;
}

bool campaign_next_round(struct campaign *campaign, const struct verdict *verdict,
                         struct strlist *notes)
{
    struct placement *placement = &campaign->placement;
    size_t before = placement->count;
    int round = placement->jobs[before - 1].job.round + 1;
    if (round > LAST_ROUND)
        return false;
    retest_place(campaign->plan, &campaign->roster, &campaign->context, verdict, round, placement,
                 notes);
    if (placement->count > before && campaign_is_late(campaign)) {
        strlist_add(notes, "the deadline has passed, so nothing is tested again");
        while (placement->count > before)
            drop_job(&placement->jobs[--placement->count].job);
    }
    campaign->round_start = before;
    campaign_house_jobs(campaign);
    return placement->count > before;
}

int campaign_collect(const struct campaign *campaign, struct runs *out, size_t *missing,
                     struct error *err)
{
    size_t planned = 0;
    for (size_t i = 0; i < campaign->placement.count; i++) {
        AUTO(drop_job_runs) struct job_runs runs = job_list_runs(&campaign->placement.jobs[i].job);
        planned += runs.count;
    }
    for (int64_t deadline_ns = clock_mono_ns() + LATE_FILES_NS;; drop_runs(out)) {
        if (runs_load(campaign->workspace, campaign->id, out, err) < 0)
            return -1;
        *missing = runs_lacking(out, planned);
        if (*missing == 0 || interrupt_signal() || clock_mono_ns() > deadline_ns)
            return 0;
        clock_sleep_ns(NS_PER_S);
    }
}

int campaign_finish(const struct campaign *campaign, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(campaign->folder, FINISHED_FILE);
    AUTO(drop_json) json_t *marker = json_document();
    json_put_time(marker, "time", clock_utc_ns());
    if (!campaign_is_sweep(campaign->id)) {
        json_put_bool(marker, "cancelled", campaign->cancelled);
        json_put_bool(marker, "complete", !campaign->incomplete);
    }
    return json_save(path, marker, err);
}

void drop_campaign(struct campaign *campaign)
{
    drop_placement(&campaign->placement);
    drop_roster(&campaign->roster);
    drop_inventory(&campaign->inventory);
    drop_scheduler(&campaign->scheduler);
    free(campaign->id);
    free(campaign->cluster);
    free(campaign->fail_on);
    drop_strlist(&campaign->retry_of);
    drop_follower(&campaign->follower);
    free(campaign->folder);
    free(campaign->inputs_folder);
}
