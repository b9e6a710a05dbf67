#include "campaign/campaign.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/quantity.h"
#include "campaign/ledger.h"
#include "campaign/retest.h"
#include "plan/labels.h"
#include "store/journal.h"

/* Slurm counts the prolog, and the wait for a file system, against the job's time. */
#define JOB_MARGIN_NS NS_PER_MIN

/* Sorts by time. The random part makes it, and so each job's token, unique among workspaces. */
static char *new_id(int64_t utc_ns, const char *suffix)
{
    char stamp[24];
    time_t seconds = utc_ns / NS_PER_S;
    struct tm parts;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", gmtime_r(&seconds, &parts));
    return xformat("%s-%s%s", stamp, hash_hex(random_fresh(), 6).text, suffix);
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

static void house_jobs(struct campaign *campaign)
{
    for (size_t i = campaign->round_start; i < campaign->placement.count; i++) {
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

/* Takes over `id`. */
static void set_id(struct campaign *campaign, char *id)
{
    free(campaign->id);
    free(campaign->folder);
    free(campaign->inputs_folder);
    campaign->id = id;
    campaign->folder = path_join(campaign->workspace->campaigns_folder, id);
    campaign->inputs_folder = path_join(campaign->folder, "inputs");
    campaign->context.campaign = id;
    campaign->context.inputs_folder = campaign->inputs_folder;
}

int campaign_prepare(struct plan *plan, const struct workspace *workspace, struct campaign *out,
                     struct error *err)
{
    out->plan = plan;
    out->workspace = workspace;
    if (scheduler_open(plan->scheduler, &out->scheduler, err) < 0 || survey(plan, out, err) < 0)
        return -1;
    out->started_utc_ns = clock_utc_ns();
    out->context = (struct job_context){
        .cluster = out->cluster,
        .scheduler = plan->scheduler,
        .runs_folder = workspace->runs_folder,
        .plan_folder = plan->folder,
        .repeats = (int)plan->repeats,
        .sweep = out->sweep,
    };
    set_id(out, new_id(out->started_utc_ns, out->sweep ? SWEEP_SUFFIX : ""));
    if (placement_check_size(plan, &out->roster, err) < 0)
        return -1;
    out->placement = placement_make(plan, &out->roster, &out->context, count_checks(workspace));
    house_jobs(out);
    return 0;
}

static void adopt_if_queued(struct placed_job *placed, const json_t *events,
                            const struct queue *queue)
{
    for (size_t i = 0; !placed->queued_as && i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char *token = json_get_text(event, "token");
        if (!token || !str_equal(json_get_text(event, "nodes"), placed->job.nodes.items[0]))
            continue;
        const struct queue_entry *listed = queue_find(queue, token);
        if (!listed || listed->state >= QUEUE_COMPLETED)
            continue;
        placed->queued_as = xstrdup(listed->id);
        placed->job.number = (size_t)json_get_integer(event, "job");
    }
}

/* A job that has ended for us may linger in the queue, while it is being cancelled. */
static json_t *keep_open_jobs(const json_t *events)
{
    AUTO(drop_json) json_t *latest = json_object();
    json_t *open = json_array();
    const char *token;
    json_t *event;
    for (size_t i = 0; i < json_array_size(events); i++)
        json_object_set(latest, json_get_text(json_array_get(events, i), "token"),
                        json_array_get(events, i));
    json_object_foreach (latest, token, event)
        if (ledger_event_is_open(event))
            json_array_append(open, event);
    return open;
}

int campaign_continue(struct campaign *campaign, const char *id, size_t last_job, struct error *err)
{
    AUTO(drop_json) json_t *events = json_array();
    AUTO(drop_queue) struct queue queue = {0};
    int64_t offset = 0;
    set_id(campaign, xstrdup(id));
    if (journal_read(campaign->folder, &offset, events, err) < 0 ||
        campaign->scheduler.ops->queue(&campaign->scheduler, &queue, err) < 0)
        return -1;
    queue_sort(&queue);
    AUTO(drop_json) json_t *open = keep_open_jobs(events);
    for (size_t i = 0; i < campaign->placement.count; i++) {
        campaign->placement.jobs[i].job.number += last_job;
        adopt_if_queued(&campaign->placement.jobs[i], open, &queue);
    }
    house_jobs(campaign);
    campaign->begun_mono_ns = clock_mono_ns();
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

/* The keys of a plan that would submit the same jobs again. */
static json_t *describe_placing(const struct campaign *campaign)
{
    const struct plan *plan = campaign->plan;
    AUTO(drop_strlist) struct strlist nodes = {0};
    AUTO(drop_strlist) struct strlist partitions = {0};
    for (size_t i = 0; i < campaign->placement.count; i++) {
        const struct placed_job *placed = &campaign->placement.jobs[i];
        if (placed->skipped)
            continue;
        strlist_add_all(&nodes, &placed->job.nodes);
        if (placed->partition)
            strlist_add_new(&partitions, placed->partition->name);
    }
    json_t *json = json_object();
    json_put_text(json, "cluster", campaign->cluster);
    json_put_text(json, "scheduler", plan->scheduler);
    json_object_set_new(json, "nodes", json_from_strlist(&nodes));
    if (partitions.count)
        json_object_set_new(json, "partitions", json_from_strlist(&partitions));
    json_put_text(json, "reservation", plan->reservation);
    json_put_text(json, "account", plan->account);
    json_put_text(json, "qos", plan->qos);
    json_object_set_new(json, "sbatch_args", json_from_strlist(&plan->sbatch_args));
    json_put_bool(json, "wake", plan->wake);
    json_put_bool(json, "knob_epilog", plan->knob_epilog);
    return json;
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
    if (campaign->sweep) {
        json_object_set(json, "sweep", campaign->sweep->json);
        json_put_text(json, "plan_folder", plan->folder);
        json_object_set_new(json, "placing", describe_placing(campaign));
    } else {
        json_object_set_new(json, "labels", label_nodes(campaign));
    }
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
        .dies_with_us = campaign->sweep != NULL,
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
