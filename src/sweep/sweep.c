#include "sweep/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/file.h>

#include "base/env.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "base/suggest.h"
#include "job/pack.h"
#include "job/setting.h"
#include "job/sweep_targets.h"
#include "store/journal.h"
#include "sweep/packing_setting.h"

enum { MOST_PUE = 10 };

void drop_sweep(struct sweep *sweep)
{
    drop_campaign(&sweep->campaign);
    drop_plan(&sweep->plan);
    drop_sweep_spec(&sweep->spec);
    drop_sweep_record(&sweep->earlier);
    json_decref(sweep->local_values);
    drop_fd(&sweep->lock_fd);
}

static bool is_local(const struct plan *plan)
{
    return str_equal(plan->scheduler, local_scheduler.name);
}

static int check_route(const struct sweep *sweep, struct error *err)
{
    const struct sweep_spec *spec = &sweep->spec;
    bool in_job = !is_local(&sweep->plan) || env_get("SLURM_JOB_ID");
    if (spec->via_srun && !in_job) {
        error_set(err, ERR_INPUT, "--via srun works only in a Slurm job");
        return error_hint(err,
                          "use a plan with \"scheduler\": \"slurm\", or run inside an allocation");
    }
    for (const struct sweep_axis *axis = spec->axes; axis < spec->axes + spec->axis_count; axis++) {
        if (spec->via_srun && axis->knob && axis->knob->id != KNOB_CPU_CLOCK &&
            axis->knob->id != KNOB_GPU_CLOCK) {
            error_set(err, ERR_INPUT, "srun cannot set %s", axis->name);
            return error_hint(err, "--via srun sets only cpu-clock and gpu-clock");
        }
    }
    if (!in_job || spec->via_srun || sweep->plan.knob_epilog || !sweep_has_axis(spec, AXIS_KNOB))
        return 0;
    error_set(err, ERR_INPUT,
              "Slurm can kill a job together with the process that would put its knobs back");
    return error_hint(err,
                      "install 'rackdyno-node knob restore' as an epilog, and declare it with "
                      "\"knob_epilog\": true in the plan or --knob-epilog; or let Slurm set the "
                      "clocks, with --via srun");
}

/* A probe reads no variable, so its parameters are its options. */
static int check_probe_param(const struct probe_ops *probe, const struct sweep_axis *axis,
                             struct error *err)
{
    AUTO(drop_options) struct options options = options_new(probe->options, probe->args_size);
    AUTO(drop_strlist) struct strlist known = {0};
    const struct option_spec *option = options_find(&options, axis->name);
    options_names(&options, "", &known);
    if (!option)
        return error_unknown(err, "option of the probe", axis->name, &known);
    if (str_equal(option->name, "gpu") || str_equal(option->name, "meter"))
        return error_set(err, ERR_INPUT, "give that as --%s", option->name);
    for (size_t i = 0; i < json_array_size(axis->values); i++) {
        AUTO(drop_memory) char *text = setting_value_text(json_array_get(axis->values, i));
        if (options_set(&options, option, text, err) < 0)
            return -1;
    }
    return 0;
}

static int check_benchmark(const struct sweep_spec *spec, const struct benchmark *benchmark,
                           struct error *err)
{
    if (benchmark->pacing.at_once || benchmark->pacing.repeat_for_ns || benchmark->pacing.wait_ns) {
        error_set(err, ERR_INPUT, "'%s' is a burn-in, which cannot be swept", benchmark->name);
        return error_hint(err, "leave out its \"at_once\", \"start\" and \"repeat_for\"");
    }
    if (benchmark_spans_nodes(benchmark)) {
        error_set(err, ERR_INPUT, "'%s' runs on %s of nodes, which cannot be swept",
                  benchmark->name, benchmark->per == PER_PAIR ? "pairs" : "groups");
        return error_hint(err, "choose a benchmark that runs per node or per GPU");
    }
    if (spec->gpus.count && benchmark->per != PER_GPU) {
        error_set(err, ERR_INPUT, "--gpu: '%s' does not run per GPU", benchmark->name);
        return error_hint(err, "leave --gpu out, or give the benchmark \"per\": \"gpu\"");
    }
    if (!benchmark->parser && benchmark->rule_count &&
        benchmark->rules[0].better == BETTER_NEITHER) {
        error_set(err, ERR_INPUT, "the first metric of '%s' is neither better high nor low",
                  benchmark->name);
        return error_hint(err, "put the metric that gives its performance first");
    }
    for (size_t i = 0; benchmark->probe && i < spec->axis_count; i++)
        if (spec->axes[i].kind == AXIS_PARAM &&
            check_probe_param(benchmark->probe, &spec->axes[i], err) < 0)
            return error_wrap(err, "--param %s", spec->axes[i].name);
    return sweep_has_axis(spec, AXIS_PACKING) ? pack_check_benchmark(benchmark, err) : 0;
}

static int check_size(const struct sweep_spec *spec, struct error *err)
{
    if (spec->search && sweep_has_axis(spec, AXIS_PACKING)) {
        error_set(err, ERR_INPUT, "--search does not go with a packing sweep");
        return error_hint(err, "its model needs every packing: list those to try");
    }
    if (sweep_most_settings(spec) <= SWEEP_MOST_SETTINGS + 1)
        return 0;
    error_set(err, ERR_INPUT, "the grid has more than %d settings", SWEEP_MOST_SETTINGS);
    return error_hint(err, "give shorter lists, or add --search");
}

/* A slip such as 131 for 1.31 is caught before hours of runs. */
static int check_pue(const struct sweep_spec *spec, struct error *err)
{
    double pue = json_get_number(spec->json, "pue");
    return pue > MOST_PUE
               ? error_set(err, ERR_INPUT, "--pue: must be at most %d, not %g", MOST_PUE, pue)
               : 0;
}

static int add_baseline(struct sweep *sweep, struct error *err)
{
    const json_t *swept = sweep->plan.entries[0].benchmark.json;
    double idle_s = json_get_number(sweep->spec.json, "idle_s");
    AUTO(drop_json) json_t *idle = json_object();
    json_put_text(idle, "name", IDLE_BENCHMARK);
    json_object_set_new(idle, "command", json_sprintf("sleep %.3f", idle_s));
    json_object_set_new(idle, "time_limit", json_sprintf("%.0fs", idle_s + 60));
    for (const char *const *key = (const char *[]){"meters", "interval", NULL}; *key; key++)
        if (json_object_get(swept, *key))
            json_object_set(idle, *key, json_object_get(swept, *key));
    plan_add(&sweep->plan, idle);
    if (sweep->plan.fault_count) {
        *err = sweep->plan.faults[0].error;
        return -1;
    }
    /* It goes where the benchmark does. */
    const struct selection *from = &sweep->plan.entries[0].selection;
    struct selection *to = &sweep->plan.entries[1].selection;
    strlist_add_all(&to->partitions, &from->partitions);
    strlist_add_all(&to->nodes, &from->nodes);
    strlist_add_all(&to->exclude, &from->exclude);
    strlist_add_all(&to->features, &from->features);
    return 0;
}

/* Else the default setting would be measured alone, and pass for the best. */
static int check_some_packing_fits(const struct host *host, struct course *course,
                                   struct error *err)
{
    AUTO(drop_memory) char *least = NULL;
    double least_cores = INFINITY;
    for (;;) {
        AUTO(drop_step) struct step step = course_next(course);
        struct error cause;
        if (!step.setting || step.repeat > 1)
            break;
        course_note(course, &step, NAN, NAN);
        if (!pack_in_setting(step.setting))
            continue;
        if (pack_check_fit(host, step.setting, &cause) == 0)
            return 0;
        double cores = fmax(json_get_number(step.setting, "jobs"), 1) *
                       fmax(json_get_number(step.setting, "cores"), 1);
        if (cores < least_cores) {
            AUTO(drop_memory) char *name = packing_setting_name(step.setting);
            free(least);
            least = xformat("%s: %s", name, cause.message);
            least_cores = cores;
        }
    }
    error_set(err, ERR_INPUT, "no packing can run here, not even %s",
              least ? least : "the smallest");
    return error_hint(err, "ask for fewer --jobs or --cores, or leave out --smt");
}

/* A value that the device lacks is then refused before anything is written. */
static int look_at_devices(struct sweep *sweep, struct error *err)
{
    AUTO(drop_sweep_targets) struct sweep_targets targets = {0};
    const struct job *job = &sweep->campaign.placement.jobs[0].job;
    if (sweep_targets_open(&sweep->spec, job->benchmarks[0], job->gpu_count, &targets, err) < 0)
        return -1;
    sweep->local_values = json_incref(targets.items[0].course.values);
    return sweep_has_axis(&sweep->spec, AXIS_PACKING)
               ? check_some_packing_fits(targets.host, &targets.items[0].course, err)
               : 0;
}

static int place(struct sweep *sweep, const struct workspace *workspace, struct error *err)
{
    struct campaign *campaign = &sweep->campaign;
    campaign->sweep = &sweep->spec;
    if (!sweep->plan.fault_count && (check_route(sweep, err) < 0 ||
                                     campaign_prepare(&sweep->plan, workspace, campaign, err) < 0))
        return -1;
    if (sweep->plan.fault_count) {
        *err = sweep->plan.faults[0].error;
        return -1;
    }
    if (campaign->placement.count)
        return 0;
    return error_set(err, ERR_INPUT, "%s",
                     campaign->placement.notes.count ? campaign->placement.notes.items[0]
                                                     : "there is nothing to run");
}

int sweep_prepare(struct sweep *sweep, const struct workspace *workspace, struct error *err)
{
    if (check_size(&sweep->spec, err) < 0 || check_pue(&sweep->spec, err) < 0 ||
        check_benchmark(&sweep->spec, &sweep->plan.entries[0].benchmark, err) < 0 ||
        (sweep_has_axis(&sweep->spec, AXIS_PACKING) && add_baseline(sweep, err) < 0) ||
        place(sweep, workspace, err) < 0)
        return -1;
    const struct placement *placement = &sweep->campaign.placement;
    for (size_t i = 0; i < placement->count; i++)
        if (!placement->jobs[i].skipped)
            return is_local(&sweep->plan) ? look_at_devices(sweep, err) : 0;
    return error_set(err, ERR_UNAVAILABLE, "no selected node can be used: on %s, %s",
                     placement->jobs[0].job.nodes.items[0], placement->jobs[0].skipped);
}

/* A file system that has no locks goes without. */
static int take_lock(struct sweep *sweep, const char *folder, const char *id, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(folder, "sweep.lock");
    sweep->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (sweep->lock_fd < 0)
        return error_from_errno(err, errno, "cannot open '%s'", path);
    if (flock(sweep->lock_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return 0;
    error_set(err, ERR_UNAVAILABLE, "the sweep %s is still going on", id);
    return error_hint(err, "wait for the rackdyno that follows it, or stop that first");
}

int sweep_begin(struct sweep *sweep, struct error *err)
{
    struct campaign *campaign = &sweep->campaign;
    return campaign_begin(campaign, err) < 0
               ? -1
               : take_lock(sweep, campaign->folder, campaign->id, err);
}

static bool allows_nodes(const struct plan *plan, const struct sweep_record *record)
{
    const struct selection *selection = &plan->selection;
    const json_t *placing = json_object_get(record->description, "placing");
    for (size_t i = 0; !is_local(plan) && i < record->nodes.count; i++) {
        const char *node = record->nodes.items[i];
        if (strlist_has(&selection->exclude, node) ||
            (selection->nodes.count && !strlist_has(&selection->nodes, node)))
            return false;
    }
    return str_equal(json_get_text(placing, "scheduler"), plan->scheduler);
}

static bool is_like(const struct sweep_record *record, const struct sweep *like)
{
    static const char *const keys[] = {
        "axes",    "default",   "repeats",           "search", "via",     "gpus",
        "warmups", "settle_ms", "restore_clock_mhz", "idle_s", "window_s"};
    const json_t *first = json_array_get(json_object_get(record->description, "benchmarks"), 0);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!json_equal(json_object_get(record->spec.json, keys[i]),
                        json_object_get(like->spec.json, keys[i])))
            return false;
    return allows_nodes(&like->plan, record) &&
           str_equal(json_get_text(first, "definition"),
                     like->plan.entries[0].benchmark.definition);
}

int sweep_find_latest(const struct workspace *workspace, const struct sweep *like, char **id,
                      struct error *err)
{
    AUTO(drop_strlist) struct strlist ids = {0};
    const char *chosen = NULL;
    if (sweep_list(workspace, &ids, err) < 0)
        return -1;
    for (size_t i = ids.count; i-- > 0;) {
        AUTO(drop_sweep_record) struct sweep_record record = {0};
        if (sweep_record_load(workspace, ids.items[i], &record, err) < 0)
            return -1;
        if (like && !is_like(&record, like))
            continue;
        chosen = !chosen || record.unfinished.count ? ids.items[i] : chosen;
        if (record.unfinished.count)
            break;
    }
    *id = xstrdup(chosen);
    if (chosen)
        return 0;
    error_set(err, ERR_INPUT, "there is no %s to resume in %s", like ? "such sweep" : "sweep",
              workspace->root);
    if (ids.count)
        return error_hint(err,
                          "those there have other options or nodes: name one, as in "
                          "'rackdyno sweep --resume %s', or leave --resume out to start anew",
                          ids.items[ids.count - 1]);
    return error_hint(err, "leave --resume out to start one, or name its workspace with --dir");
}

/* With the inputs as they were when the sweep began. */
static json_t *stored_benchmark(const struct sweep_record *record, const json_t *item)
{
    json_t *benchmark = json_deep_copy(json_object_get(item, "benchmark"));
    AUTO(drop_memory) char *folder =
        xformat("%s/inputs/%s", record->folder, json_get_text(item, "name"));
    AUTO(drop_strlist) struct strlist names = {0};
    struct error none;
    if (folder_list(folder, &names, &none) < 0)
        return benchmark;
    json_t *inputs = json_put_array(benchmark, "inputs");
    for (size_t i = 0; i < names.count; i++)
        json_array_append_new(inputs, json_sprintf("%s/%s", folder, names.items[i]));
    return benchmark;
}

static int restore_plan(const struct sweep_record *record, int64_t time_limit_ns, struct plan *out,
                        struct error *err)
{
    const json_t *items = json_object_get(record->description, "benchmarks");
    const char *folder = json_get_text(record->description, "plan_folder");
    AUTO(drop_json) json_t *json = json_deep_copy(json_object_get(record->description, "placing"));
    if (!folder || !json_is_object(json))
        return error_set(err, ERR_INPUT, "not a whole description of a sweep");
    json_object_set_new(json, "nodes", json_from_strlist(&record->unfinished));
    json_t *benchmarks = json_put_array(json, "benchmarks");
    for (size_t i = 0; i < json_array_size(items); i++)
        json_array_append_new(benchmarks, stored_benchmark(record, json_array_get(items, i)));
    if (time_limit_ns)
        json_object_set_new(json_array_get(benchmarks, 0), "time_limit",
                            json_sprintf("%" PRId64 "ms", time_limit_ns / NS_PER_MS));
    if (plan_from_json(json, out, err) < 0)
        return -1;
    free(out->folder);
    out->folder = xstrdup(folder);
    for (size_t i = 0; i < out->entry_count; i++) {
        struct benchmark *benchmark = &out->entries[i].benchmark;
        const char *definition =
            json_get_text(json_array_get(items, out->entries[i].place), "definition");
        snprintf(benchmark->definition, sizeof benchmark->definition, "%s",
                 definition ? definition : "");
    }
    return 0;
}

int sweep_resume(const struct workspace *workspace, const char *id, int64_t time_limit_ns,
                 struct sweep *out, struct error *err)
{
    const struct sweep_record *record = &out->earlier;
    if (sweep_record_load(workspace, id, &out->earlier, err) < 0 ||
        take_lock(out, record->folder, record->id, err) < 0 ||
        sweep_spec_read(record->spec.json, &out->spec, err) < 0)
        return -1;
    if (record->unfinished.count == 0)
        return 0;
    return restore_plan(record, time_limit_ns, &out->plan, err) < 0
               ? error_wrap(err, "%s/" CAMPAIGN_FILE, record->folder)
               : 0;
}

int sweep_continue(struct sweep *sweep, const struct workspace *workspace, struct error *err)
{
    return place(sweep, workspace, err) < 0 ? -1
                                            : campaign_continue(&sweep->campaign, sweep->earlier.id,
                                                                sweep->earlier.last_job, err);
}

void drop_sweep_stops(struct sweep_stops *stops)
{
    free(stops->items);
}

static const char *last_reason(const json_t *events, size_t job)
{
    for (size_t i = json_array_size(events); i-- > 0;)
        if ((size_t)json_get_integer(json_array_get(events, i), "job") == job)
            return json_get_text(json_array_get(events, i), "reason");
    return NULL;
}

/* Fails if fewer than `count` runs show. */
static int await_results(const struct campaign *campaign, size_t count, struct error *err)
{
    for (int64_t deadline_ns = clock_mono_ns() + LATE_FILES_NS;; clock_sleep_ns(NS_PER_S)) {
        AUTO(drop_strlist) struct strlist paths = {0};
        if (runs_find(campaign->workspace, campaign->id, &paths, err) < 0)
            return -1;
        if (paths.count >= count)
            return 0;
        if (interrupt_signal() || clock_mono_ns() > deadline_ns) {
            error_set(err, ERR_SYSTEM, "the results of %zu run%s cannot be seen from this host",
                      count - paths.count, plural(count - paths.count));
            return error_hint(err, "'rackdyno fit %s' gives the answer when they can",
                              campaign->id);
        }
    }
}

int sweep_collect(const struct sweep *sweep, struct sweep_stops *out, struct error *err)
{
    const struct campaign *campaign = &sweep->campaign;
    AUTO(drop_json) json_t *events = json_array();
    int64_t offset = 0;
    size_t runs = 0;
    if (journal_read(campaign->folder, &offset, events, err) < 0)
        return -1;
    for (size_t i = 0; i < campaign->placement.count; i++) {
        const struct placed_job *placed = &campaign->placement.jobs[i];
        struct job_status status = {0};
        bool ended = job_status_load(&placed->job, &status) && status.done;
        runs += ended ? status.runs_done : 0;
        /* A node that was out of service at the start is no part of the sweep. */
        if ((ended && !status.failure.kind) || (placed->skipped && !sweep->earlier.id))
            continue;
        struct sweep_stop *stop = APPEND(out->items, out->count);
        const char *reason = last_reason(events, placed->job.number);
        *stop = (struct sweep_stop){placed->job.nodes.items[0], status.failure};
        if (!ended)
            error_set(&stop->cause, ERR_SYSTEM, "%s", reason ? reason : "its job gave no answer");
    }
    return await_results(campaign, runs, err);
}
