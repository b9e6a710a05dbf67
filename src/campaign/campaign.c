#include "campaign/campaign.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/quantity.h"
#include "campaign/retest.h"
#include "plan/labels.h"

/* Slurm counts the prolog, and the wait for a file system, against the job's time. */
#define JOB_MARGIN_NS NS_PER_MIN

/* Sorts by time. The random part makes it, and so each job's token, unique among workspaces. */
static char *new_id(int64_t utc_ns)
{
    char stamp[24];
    time_t seconds = utc_ns / NS_PER_S;
    struct tm parts;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", gmtime_r(&seconds, &parts));
    return xformat("%s-%s", stamp, hash_hex(random_fresh(), 6).text);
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
        "runs that do not fit will be untested",
        request.submission.partition, format_duration(request.submission.time_limit_ns).text);
    strlist_add_new(&campaign->placement.notes, note);
}

static void house_jobs(struct campaign *campaign)
{
    for (size_t i = campaign->round_start; i < campaign->placement.count; i++) {
        struct job *job = &campaign->placement.jobs[i].job;
        job->folder = xformat("%s/jobs/%zu", campaign->folder, job->number);
        note_short_partition(campaign, &campaign->placement.jobs[i]);
    }
}

/* A workspace that is not there yet has none. One that cannot be read fails when it is opened. */
static size_t count_campaigns(const struct workspace *workspace)
{
    AUTO(drop_strlist) struct strlist names = {0};
    struct error none;
    return folder_list(workspace->campaigns_folder, &names, &none) < 0 ? 0 : names.count;
}

int campaign_prepare(struct plan *plan, const struct workspace *workspace, struct campaign *out,
                     struct error *err)
{
    out->plan = plan;
    out->workspace = workspace;
    if (scheduler_open(plan->scheduler, &out->scheduler, err) < 0 || survey(plan, out, err) < 0)
        return -1;
    out->started_utc_ns = clock_utc_ns();
    out->id = new_id(out->started_utc_ns);
    out->folder = path_join(workspace->campaigns_folder, out->id);
    out->inputs_folder = path_join(out->folder, "inputs");
    out->context = (struct job_context){
        .campaign = out->id,
        .cluster = out->cluster,
        .scheduler = plan->scheduler,
        .runs_folder = workspace->runs_folder,
        .inputs_folder = out->inputs_folder,
        .plan_folder = plan->folder,
        .repeats = (int)plan->repeats,
    };
    if (placement_check_size(plan, &out->roster, err) < 0)
        return -1;
    out->placement = placement_make(plan, &out->roster, &out->context, count_campaigns(workspace));
    house_jobs(out);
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
    house_jobs(campaign);
    return placement->count > before;
}

static int copy_input(const struct campaign *campaign, const char *input, const char *folder,
                      struct error *err)
{
    AUTO(drop_memory) char *from = path_join(campaign->plan->folder, input);
    AUTO(drop_memory) char *name = path_last(from);
    AUTO(drop_memory) char *to = path_join(folder, name);
    AUTO(drop_memory) char *real_from = realpath(from, NULL);
    AUTO(drop_memory) char *real_folder = realpath(folder, NULL);
    if (real_from && real_folder && str_starts(real_folder, real_from) &&
        real_folder[strlen(real_from)] == '/') {
        error_set(err, ERR_INPUT,
                  "the input '%s' holds the workspace, so it cannot be copied there", from);
        return error_hint(
            err, "list the files that the benchmark needs, or move the workspace with --dir");
    }
    return file_copy(from, to, err);
}

static int copy_inputs(const struct campaign *campaign, struct error *err)
{
    for (size_t i = 0; i < campaign->plan->entry_count; i++) {
        const struct benchmark *benchmark = &campaign->plan->entries[i].benchmark;
        AUTO(drop_memory) char *folder = path_join(campaign->inputs_folder, benchmark->name);
        for (size_t j = 0; j < benchmark->inputs.count; j++)
            if (folder_make(folder, err) < 0 ||
                copy_input(campaign, benchmark->inputs.items[j], folder, err) < 0)
                return error_wrap(err, "benchmark '%s'", benchmark->name);
    }
    return 0;
}

static json_t *label_nodes(const struct campaign *campaign)
{
    json_t *by_node = json_object();
    for (size_t i = 0; i < campaign->roster.count; i++) {
        const struct roster_entry *entry = &campaign->roster.entries[i];
        json_t *given = json_object_get(campaign->plan->labels, entry->node->name);
        json_t *labels = given ? json_copy(given) : json_object();
        if (entry->partition)
            json_put_text(labels, PARTITION_LABEL, entry->partition->name);
        json_object_set_new(by_node, entry->node->name, labels);
    }
    return by_node;
}

static json_t *describe(const struct campaign *campaign)
{
    const struct plan *plan = campaign->plan;
    AUTO(drop_memory) char *plan_path = plan->path ? path_absolute(plan->path) : NULL;
    json_t *json = json_document();
    json_put_text(json, "campaign", campaign->id);
    json_put_text(json, "cluster", campaign->cluster);
    json_put_text(json, "scheduler", plan->scheduler);
    json_put_text(json, "plan", plan_path);
    json_put_text(json, "program_version", RACKDYNO_VERSION);
    json_put_time(json, "started", campaign->started_utc_ns);
    json_put_integer(json, "seed", plan->seed);
    json_object_set_new(json, "labels", label_nodes(campaign));
    json_t *benchmarks = json_put_array(json, "benchmarks");
    for (size_t i = 0; i < plan->entry_count; i++) {
        const struct benchmark *benchmark = &plan->entries[i].benchmark;
        json_t *item = json_append_object(benchmarks);
        json_put_text(item, "name", benchmark->name);
        json_put_text(item, "definition", benchmark->definition);
        json_object_set(item, "benchmark", benchmark->json);
    }
    return json;
}

int campaign_begin(struct campaign *campaign, struct error *err)
{
    AUTO(drop_memory) char *program = path_beside_program("rackdyno-node");
    AUTO(drop_memory) char *path = path_join(campaign->folder, CAMPAIGN_FILE);
    AUTO(drop_json) json_t *description = describe(campaign);
    if (access(program, X_OK) < 0) {
        error_from_errno(err, errno, "cannot run '%s'", program);
        return error_hint(err, "keep rackdyno-node in the same folder as rackdyno");
    }
    if (folder_make(campaign->folder, err) == 0 && copy_inputs(campaign, err) == 0 &&
        json_save(path, description, err) == 0) {
        campaign->begun_mono_ns = clock_mono_ns();
        return 0;
    }
    file_remove(campaign->folder);
    return -1;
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
        size_t found = out->damaged.count;
        for (size_t i = 0; i < out->count; i++)
            found += out->items[i].superseded ? 0 : 1;
        *missing = found < planned ? planned - found : 0;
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
    free(campaign->folder);
    free(campaign->inputs_folder);
}

void campaign_request(const struct campaign *campaign, const struct placed_job *placed,
                      struct request *out)
{
    const struct plan *plan = campaign->plan;
    const struct partition *partition = placed->partition;
    /* The limits of runs are upper bounds, so a job is worth trying in less time than their sum. */
    int64_t limit_ns = job_allowance_ns(&placed->job) + JOB_MARGIN_NS;
    out->clipped = partition && partition->longest_job_ns && limit_ns > partition->longest_job_ns;
    if (out->clipped)
        limit_ns = partition->longest_job_ns;
    snprintf(out->token, sizeof out->token, "rackdyno-%s-%zu", campaign->id, placed->job.number);
    out->submission = (struct submission){
        .folder = placed->job.folder,
        .token = out->token,
        .nodes = &placed->job.nodes,
        .gpu_count = placed->job.gpu_count,
        .time_limit_ns = limit_ns,
        .partition = partition ? partition->name : NULL,
        .reservation = plan->reservation,
        .account = plan->account,
        .qos = plan->qos,
        .extra_args = &plan->sbatch_args,
    };
}

int campaign_write_job(const struct placed_job *placed, struct error *err)
{
    const char *folder = placed->job.folder;
    AUTO(drop_memory) char *program = path_beside_program("rackdyno-node");
    AUTO(drop_memory) char *path = path_join(folder, JOB_SCRIPT);
    AUTO(drop_text) struct text script = {0};
    /* The first line of code comes before any path: sbatch reads directives only up to there. */
    text_add(&script, "#!/bin/sh\nset -e\ncd ");
    text_add_shell_word(&script, folder);
    text_add(&script, "\nexec >>" JOB_LOG " 2>&1\nexec ");
    text_add_shell_word(&script, program);
    text_add(&script, " job ");
    text_add_shell_word(&script, folder);
    text_add(&script, "\n");
    return job_save(&placed->job, err) < 0 ? -1
                                           : file_commit(path, script.data, script.length, err);
}
