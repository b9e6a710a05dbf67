#include "job/job.h"

#include <math.h>

#include "base/file.h"
#include "base/hostlist.h"
#include "job/pack.h"
#include "job/stint.h"

static const char *const error_kind_names[] = {NULL,          "input", "denied",
                                               "unavailable", "newer", "system"};

void drop_job(struct job *job)
{
    free(job->folder);
    drop_strlist(&job->nodes);
    free(job->benchmarks);
    json_decref(job->parties);
    *job = (struct job){0};
}

static bool leads_its_turn(const struct job *job, size_t index)
{
    for (size_t i = 0; job->benchmarks[index]->pacing.at_once && i < index; i++)
        if (benchmarks_share_turn(job->benchmarks[i], job->benchmarks[index]))
            return false;
    return true;
}

static void add_turn(const struct job *job, size_t leader, int repeat, struct job_runs *runs)
{
    size_t end = job->benchmarks[leader]->pacing.at_once ? job->benchmark_count : leader + 1;
    for (size_t i = leader; i < end; i++) {
        if (!benchmarks_share_turn(job->benchmarks[leader], job->benchmarks[i]))
            continue;
        unsigned copies = job->benchmarks[i]->per == PER_GPU ? job->gpu_count : 1;
        for (unsigned gpu = 0; gpu < copies; gpu++)
            *APPEND(runs->items, runs->count) =
                (struct job_run){.benchmark = job->benchmarks[i], .repeat = repeat, .gpu = gpu};
    }
}

struct job_runs job_planned_runs(const struct job *job)
{
    struct job_runs runs = {0};
    for (int repeat = 1; !job->context->sweep && repeat <= job->context->repeats; repeat++)
        for (size_t i = 0; i < job->benchmark_count; i++)
            if (leads_its_turn(job, i) &&
                (repeat == 1 || !job->benchmarks[i]->pacing.repeat_for_ns))
                add_turn(job, i, repeat, &runs);
    return runs;
}

struct job_runs job_list_runs(const struct job *job)
{
    struct job_runs runs = job_planned_runs(job);
    AUTO(drop_json) json_t *stints = NULL;
    for (size_t i = 0; !job->context->sweep && i < job->benchmark_count; i++) {
        if (!job->benchmarks[i]->pacing.repeat_for_ns || !leads_its_turn(job, i))
            continue;
        stints = stints ? stints : stints_load(job);
        struct stint stint = stint_get(stints, (struct job_run){.benchmark = job->benchmarks[i]});
        for (int repeat = 2; repeat <= stint.repeat + !stint.done; repeat++)
            add_turn(job, i, repeat, &runs);
    }
    return runs;
}

size_t job_party(const struct job *job, const struct benchmark *benchmark)
{
    AUTO(drop_memory) char *name = benchmark_turn_name(benchmark);
    return (size_t)json_get_integer(job->parties, name);
}

void drop_job_runs(struct job_runs *runs)
{
    free(runs->items);
    *runs = (struct job_runs){0};
}

char *job_run_target(const struct job *job, struct job_run run)
{
    if (run.benchmark->per == PER_GPU)
        return xformat("%s/gpu%u", job->nodes.items[0], run.gpu);
    return strlist_join(&job->nodes, "+");
}

char *target_brief(const char *target)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    strlist_split(&nodes, target, "+");
    AUTO(drop_memory) char *list = nodes.count > 4 ? hostlist_compress(&nodes) : NULL;
    return list ? xformat("(%s)", list) : xstrdup(target);
}

static size_t count_sweep_targets(const struct job *job)
{
    size_t chosen = job->context->sweep->gpus.count;
    return job->benchmarks[0]->per != PER_GPU ? 1 : chosen ? chosen : job->gpu_count;
}

size_t job_run_count(const struct job *job)
{
    const struct sweep_spec *sweep = job->context->sweep;
    AUTO(drop_job_runs) struct job_runs runs = job_list_runs(job);
    if (!sweep)
        return runs.count;
    return count_sweep_targets(job) * sweep_most_settings(sweep) * (size_t)sweep->repeats +
           job->benchmark_count - 1;
}

/* A packing's last job starts latest with the most jobs and the longest stagger. */
static int64_t longest_delay_ns(const struct sweep_spec *sweep)
{
    AUTO(drop_json) json_t *largest = json_object();
    for (const struct sweep_axis *axis = sweep->axes; axis < sweep->axes + sweep->axis_count;
         axis++)
        for (size_t i = 0; axis->kind == AXIS_PACKING && i < json_array_size(axis->values); i++) {
            json_t *value = json_array_get(axis->values, i);
            if (!(json_number_value(value) < json_get_number(largest, axis->name)))
                json_object_set(largest, axis->name, value);
        }
    return pack_delay_ns(largest);
}

static double sweep_allowance_ns(const struct job *job)
{
    const struct sweep_spec *sweep = job->context->sweep;
    /* GPUs whose searches want different values of what they share must take turns. */
    bool in_turn = false;
    for (size_t i = 0; sweep->search && i < sweep->axis_count; i++)
        in_turn = in_turn || sweep_axis_is_shared(sweep, &sweep->axes[i]);
    double turns = (double)sweep_most_settings(sweep) * sweep->repeats *
                   (double)(in_turn ? count_sweep_targets(job) : 1);
    int64_t turn_ns = benchmark_allowance_ns(job->benchmarks[0]) + sweep->settle_ns;
    double total_ns =
        (turns + sweep->warmups) * ((double)turn_ns + (double)longest_delay_ns(sweep));
    for (size_t i = 1; i < job->benchmark_count; i++)
        total_ns += (double)(benchmark_allowance_ns(job->benchmarks[i]) + sweep->settle_ns);
    return total_ns;
}

static double turn_allowance_ns(const struct job *job, const struct benchmark *leader)
{
    const struct pacing *pacing = &leader->pacing;
    int64_t run_ns = benchmark_allowance_ns(leader);
    for (size_t i = 0; pacing->at_once && i < job->benchmark_count; i++)
        if (benchmarks_share_turn(leader, job->benchmarks[i]) &&
            benchmark_allowance_ns(job->benchmarks[i]) > run_ns)
            run_ns = benchmark_allowance_ns(job->benchmarks[i]);
    /* A node that comes late takes a step after the ramp. */
    int64_t ramp_ns =
        pacing->step ? pacing_delay_ns(pacing, job_party(job, leader)) + pacing->every_ns : 0;
    double once_ns = (double)(pacing->wait_ns + ramp_ns + pacing->repeat_for_ns + run_ns);
    return pacing->repeat_for_ns ? once_ns : once_ns * job->context->repeats;
}

int64_t job_allowance_ns(const struct job *job)
{
    /* In floating point, since the product can overflow. No scheduler grants a year. */
    const int64_t year_ns = 365 * 24 * NS_PER_H;
    double total_ns = job->context->sweep ? sweep_allowance_ns(job) : 0;
    for (size_t i = 0; !job->context->sweep && i < job->benchmark_count; i++)
        total_ns += leads_its_turn(job, i) ? turn_allowance_ns(job, job->benchmarks[i]) : 0;
    return total_ns < (double)year_ns ? (int64_t)total_ns : year_ns;
}

int job_save(const struct job *job, struct error *err)
{
    const struct job_context *context = job->context;
    AUTO(drop_json) json_t *json = json_document();
    json_put_text(json, "campaign", context->campaign);
    json_put_text(json, "cluster", context->cluster);
    json_put_text(json, "scheduler", context->scheduler);
    json_put_text(json, "runs_folder", context->runs_folder);
    json_put_text(json, "inputs_folder", context->inputs_folder);
    json_put_text(json, "plan_folder", context->plan_folder);
    json_put_integer(json, "repeats", context->repeats);
    if (context->sweep)
        json_object_set(json, "sweep", context->sweep->json);
    json_put_integer(json, "job", (int64_t)job->number);
    json_put_integer(json, "round", job->round);
    json_object_set_new(json, "nodes", json_from_strlist(&job->nodes));
    json_put_integer(json, "gpu_count", job->gpu_count);
    if (job->parties)
        json_object_set(json, "parties", job->parties);
    json_t *benchmarks = json_put_array(json, "benchmarks");
    for (size_t i = 0; i < job->benchmark_count; i++) {
        json_t *item = json_append_object(benchmarks);
        json_put_text(item, "definition", job->benchmarks[i]->definition);
        json_object_set(item, "benchmark", job->benchmarks[i]->json);
    }
    AUTO(drop_memory) char *path = path_join(job->folder, "job.json");
    return folder_make(job->folder, err) < 0 ? -1 : json_save(path, json, err);
}

static int load_benchmarks(struct loaded_job *out, struct error *err)
{
    json_t *items = json_object_get(out->json, "benchmarks");
    out->benchmarks = xcalloc(json_array_size(items), sizeof *out->benchmarks);
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        struct benchmark *benchmark = &out->benchmarks[i];
        struct fields fields =
            fields_begin(json_object_get(item, "benchmark"), "benchmarks[%zu]", i);
        benchmark_read(&fields, benchmark);
        *APPEND(out->job.benchmarks, out->job.benchmark_count) = benchmark;
        const char *definition = json_get_text(item, "definition");
        snprintf(benchmark->definition, sizeof benchmark->definition, "%s",
                 definition ? definition : "");
        if (fields_end(&fields, err) < 0)
            return -1;
    }
    return 0;
}

int job_load(const char *folder, struct loaded_job *out, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(folder, "job.json");
    if (json_load_document(path, 64 * MIB, &out->json, err) < 0)
        return -1;
    struct job_context *context = &out->context;
    *context = (struct job_context){
        .campaign = json_get_text(out->json, "campaign"),
        .cluster = json_get_text(out->json, "cluster"),
        .scheduler = json_get_text(out->json, "scheduler"),
        .runs_folder = json_get_text(out->json, "runs_folder"),
        .inputs_folder = json_get_text(out->json, "inputs_folder"),
        .plan_folder = json_get_text(out->json, "plan_folder"),
        .repeats = (int)json_get_integer(out->json, "repeats"),
    };
    out->job = (struct job){
        .context = context,
        .number = (size_t)json_get_integer(out->json, "job"),
        .round = (int)json_get_integer(out->json, "round"),
        .folder = path_absolute(folder),
        .gpu_count = (unsigned)json_get_integer(out->json, "gpu_count"),
        .parties = json_incref(json_object_get(out->json, "parties")),
    };
    json_get_strlist(out->json, "nodes", &out->job.nodes);
    if (!context->campaign || !context->cluster || !context->scheduler || !context->runs_folder ||
        !context->inputs_folder || !context->plan_folder || !out->job.nodes.count)
        return error_set(err, ERR_INPUT, "%s: not a whole job file", path);
    json_t *sweep = json_object_get(out->json, "sweep");
    context->sweep = sweep ? &out->sweep : NULL;
    if (sweep && sweep_spec_read(sweep, &out->sweep, err) < 0)
        return error_wrap(err, "%s", path);
    return load_benchmarks(out, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

void drop_loaded_job(struct loaded_job *loaded)
{
    for (size_t i = 0; i < loaded->job.benchmark_count; i++)
        drop_benchmark(&loaded->benchmarks[i]);
    free(loaded->benchmarks);
    drop_job(&loaded->job);
    drop_sweep_spec(&loaded->sweep);
    json_decref(loaded->json);
}

int job_status_save(const struct job *job, struct job_status status, struct error *err)
{
    AUTO(drop_json) json_t *json = json_document();
    json_put_integer(json, "runs_done", (int64_t)status.runs_done);
    json_put_bool(json, "done", status.done);
    if (json_object_size(status.stints))
        json_object_set(json, "stints", status.stints);
    if (job->context->sweep || json_object_size(status.stints)) {
        json_put_integer(json, "runs", (int64_t)status.runs);
        json_put_number(json, "left_s", status.left_ns ? ns_to_s(status.left_ns) : NAN);
    }
    if (status.failure.kind) {
        json_put_text(json, "failure", error_kind_names[status.failure.kind]);
        json_put_text(json, "reason", status.failure.message);
        json_put_text(json, "remedy", status.failure.hint);
    }
    AUTO(drop_memory) char *path = path_join(job->folder, "status.json");
    return json_save(path, json, err);
}

bool job_status_load(const struct job *job, struct job_status *out)
{
    struct error ignored;
    AUTO(drop_json) json_t *json = NULL;
    AUTO(drop_memory) char *path = path_join(job->folder, "status.json");
    if (json_load_document(path, MIB, &json, &ignored) < 0)
        return false;
    *out = (struct job_status){
        .runs_done = (size_t)json_get_integer(json, "runs_done"),
        .done = json_is_true(json_object_get(json, "done")),
        .runs = (size_t)json_get_integer(json, "runs"),
        .left_ns = (int64_t)(fmax(json_get_number(json, "left_s"), 0) * NS_PER_S),
    };
    const char *reason = json_get_text(json, "reason");
    const char *remedy = json_get_text(json, "remedy");
    for (size_t kind = ERR_INPUT; reason && kind < COUNT_OF(error_kind_names); kind++)
        if (str_equal(json_get_text(json, "failure"), error_kind_names[kind]))
            error_set(&out->failure, (enum error_kind)kind, "%s", reason);
    error_hint(&out->failure, "%s", remedy ? remedy : "");
    return true;
}
