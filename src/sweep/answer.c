#include "sweep/answer.h"

#include <string.h>

#include "archive/run_files.h"
#include "base/hostlist.h"
#include "base/quantity.h"
#include "job/sweep_figures.h"
#include "store/runs.h"
#include "sweep/answer_wall.h"
#include "sweep/packing.h"
#include "sweep/record.h"

/* Above this, something else was running on a node that should have been idle. */
#define IDLE_UTIL_PCT 10
/* Below this, the command did not use a GPU. */
#define UNUSED_GPU_UTIL_PCT 5

enum { MOST_WARNINGS = 5 };

struct gathering {
    const struct sweep_record *record;
    bool packing, at_wall;
    bool swept_at_node; /* the node's own meters were of all of it */
    struct readout readout;
    struct packing_data packings;
    struct strlist warnings;
    const struct run *first; /* of those in the readout */
    size_t unsteady;
    json_t *effects; /* for each knob, true once it was seen to work, else a sentence of doubt */
    bool idle_gpus;
};

static void drop_gathering(struct gathering *gathering)
{
    drop_readout(&gathering->readout);
    drop_packing_data(&gathering->packings);
    drop_strlist(&gathering->warnings);
    json_decref(gathering->effects);
}

/* The advice knows the default setting as {}. Where only parameters vary, there is none. */
static void rename_default(const struct sweep_spec *spec, json_t *result)
{
    if (json_object_size(spec->standard) < spec->axis_count &&
        json_equal(json_object_get(result, "setting"), spec->standard))
        json_object_set_new(result, "setting", json_object());
}

static bool has_idle_gpu(const json_t *result)
{
    const json_t *meters = json_object_get(json_object_get(result, "telemetry"), "meters");
    for (size_t i = 0; i < json_array_size(meters); i++)
        if (str_equal(json_get_text(json_array_get(meters, i), "scope"), "gpu") &&
            json_get_number(json_array_get(meters, i), "util_pct") < UNUSED_GPU_UTIL_PCT)
            return true;
    return false;
}

static int add_row(struct gathering *gathering, const struct run *run, const json_t *result,
                   struct error *err)
{
    const struct sweep_spec *spec = &gathering->record->spec;
    struct readout *readout = &gathering->readout;
    struct sweep_figures figures = sweep_figures_of(spec, result);
    if (!gathering->first) {
        gathering->first = run;
        readout->perf_unit = sweep_perf_unit(result);
        readout->node_power = figures.node_power;
    }
    if (figures.node_power != readout->node_power) {
        error_set(err, ERR_INPUT, "the power of %s covers %s, but that of %s covers %s", run->id,
                  run->scopes, gathering->first->id, gathering->first->scopes);
        return error_hint(err, "sweep with the same --meter everywhere");
    }
    *APPEND(readout->items, readout->count) = (struct readout_row){
        .target = xstrdup(run->target),
        .uuid = xstrdup(run->part_uuid),
        .setting = json_incref(json_object_get(result, "setting")),
        .achieved_mhz = figures.achieved_mhz,
        .power_w = figures.power_w,
        .perf = figures.perf,
    };
    readout->estimated = readout->estimated || figures.estimated;
    gathering->unsteady += !figures.steady && !gathering->at_wall;
    gathering->swept_at_node = str_equal(run->boundary, "node");
    gathering->idle_gpus |= !run->part_uuid && sweep_has_knob(spec, true) && has_idle_gpu(result);
    for (size_t i = 0; i < run->warnings.count && gathering->warnings.count < MOST_WARNINGS; i++)
        strlist_add_new(&gathering->warnings, run->warnings.items[i]);
    return 0;
}

static void add_idle(struct gathering *gathering, const struct run *run, const json_t *result)
{
    const json_t *telemetry = json_object_get(result, "telemetry");
    double util_pct = json_get_number(telemetry, "cpu_util_pct");
    packing_add_idle(&gathering->packings, run->target, json_get_number(telemetry, "mean_power_w"));
    if (util_pct > IDLE_UTIL_PCT)
        strlist_adopt(&gathering->packings.warnings,
                      xformat("the CPUs of %s were %.0f %% busy while its idle power was measured",
                              run->target, util_pct));
}

static void add_effects(struct gathering *gathering, const json_t *result)
{
    const json_t *items = json_object_get(result, "knobs");
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        const char *name = json_get_text(item, "name");
        if (str_equal(json_get_text(item, "effect"), "seen"))
            json_object_set(gathering->effects, name, json_true());
        else if (!json_object_get(gathering->effects, name))
            json_object_set(gathering->effects, name, json_object_get(item, "evidence"));
    }
}

static void note_effects(const struct gathering *gathering, struct strlist *notes)
{
    const char *name;
    json_t *doubt;
    json_object_foreach (gathering->effects, name, doubt)
        if (json_is_string(doubt))
            strlist_adopt(notes, xformat("no run shows that %s had an effect (%s)", name,
                                         json_string_value(doubt)));
}

static struct strlist *notes_of(struct gathering *gathering)
{
    return gathering->packing ? &gathering->packings.notes : &gathering->readout.notes;
}

static int add_run(struct gathering *gathering, const struct workspace *workspace,
                   const struct run *run, const struct wall_power *wall, struct error *err)
{
    AUTO(drop_json) json_t *result = NULL;
    if (run_file_load(workspace->runs_folder, run->id, RESULT_FILE, &result, err) < 0)
        return -1;
    rename_default(&gathering->record->spec, result);
    add_effects(gathering, result);
    if (gathering->at_wall && run->status == RUN_OK)
        sweep_wall_adopt(wall, result, notes_of(gathering));
    if (!gathering->packing)
        return run->status == RUN_OK ? add_row(gathering, run, result, err) : 0;
    if (!str_equal(run->benchmark, IDLE_BENCHMARK))
        packing_add_result(&gathering->packings, result);
    else if (run->status == RUN_OK)
        add_idle(gathering, run, result);
    return 0;
}

static void note_power(struct gathering *gathering, struct strlist *notes)
{
    size_t count = gathering->readout.count;
    if (gathering->unsteady)
        strlist_adopt(notes, xformat("%zu of %zu runs had no steady state, so their power is the "
                                     "mean over the whole run",
                                     gathering->unsteady, count));
    if (gathering->idle_gpus)
        strlist_add(notes, "the command left GPUs idle, whose power counts too; --gpu sweeps one");
    if (gathering->first && gathering->first->part_uuid && !gathering->at_wall &&
        sweep_has_knob(&gathering->record->spec, false))
        strlist_add(notes, "the power is that of each GPU alone, without the CPUs that were set");
    strlist_add_all(notes, &gathering->warnings);
}

static void note_extent(const struct sweep_record *record, struct strlist *notes)
{
    const struct sweep_spec *spec = &record->spec;
    AUTO(drop_memory) char *names = hostlist_compress(&record->unfinished);
    AUTO(drop_memory) char *standard = sweep_setting_name(spec->standard);
    size_t given = json_object_size(spec->standard);
    if (given && given < spec->axis_count)
        strlist_adopt(notes, xformat("the default setting ran with %s", standard));
    if (record->unfinished.count == record->nodes.count)
        strlist_adopt(notes, xformat("the sweep is unfinished, so a better setting may be missing; "
                                     "'rackdyno sweep --resume %s' goes on with it",
                                     record->id));
    else if (record->unfinished.count)
        strlist_adopt(notes, xformat("left out, since the sweep is unfinished there: %s", names));
}

/* A search measures closely only around the optimum that it was after. */
static void note_aim(const struct gathering *gathering, const struct advice_request *request,
                     struct strlist *notes)
{
    const struct sweep_spec *spec = &gathering->record->spec;
    AUTO(drop_strlist) struct strlist others = {0};
    if (request->objective != spec->objective)
        strlist_add(&others, "--objective");
    if (!gathering->readout.node_power && fmax(request->overhead_w, 0) != fmax(spec->overhead_w, 0))
        strlist_add(&others, "--overhead-w");
    if (gathering->at_wall && !gathering->swept_at_node)
        strlist_add(&others, "--wall-power");
    if (!isnan(request->max_slowdown_pct) && request->max_slowdown_pct != spec->max_slowdown_pct)
        strlist_add(&others, "--max-slowdown");
    if (!isnan(request->power_budget_w))
        strlist_add(&others, "--power-budget-w");
    AUTO(drop_memory) char *names = strlist_join(&others, " or ");
    if (spec->search && others.count)
        strlist_adopt(notes, xformat("the search did not aim at this %s, so a better setting may "
                                     "be missing; a sweep without --search suits every aim",
                                     names));
}

static double given_or_stored(double given, const json_t *stored, const char *key)
{
    return isnan(given) ? json_get_number(stored, key) : given;
}

static struct advice_request complete_request(const struct advice_request *given,
                                              const struct sweep_spec *spec)
{
    const json_t *stored = spec->json;
    struct advice_request request = *given;
    request.objective = given->objective == OBJECTIVE_AS_SWEPT ? spec->objective : given->objective;
    if (!given->wall_power)
        request.overhead_w = given_or_stored(given->overhead_w, stored, "overhead_w");
    request.pue = given_or_stored(given->pue, stored, "pue");
    request.max_slowdown_pct = given_or_stored(given->max_slowdown_pct, stored, "max_slowdown_pct");
    request.power_budget_w = given_or_stored(given->power_budget_w, stored, "power_budget_w");
    request.keep_plateau |= json_is_true(json_object_get(stored, "keep_plateau"));
    return request;
}

/* NULL for a command. */
static const struct probe_ops *probe_of(const struct sweep_record *record)
{
    const json_t *swept = json_array_get(json_object_get(record->description, "benchmarks"), 0);
    const char *name = json_get_text(json_object_get(swept, "benchmark"), "probe");
    struct error unknown;
    return name ? probe_find(name, &unknown) : NULL;
}

static int advise(const struct workspace *workspace, const struct sweep_record *record,
                  const struct advice_request *request, json_t **out, json_t **wall,
                  struct error *err)
{
    AUTO(drop_runs) struct runs runs = {0};
    AUTO(drop_gathering) struct gathering gathering = {
        .record = record,
        .at_wall = request->wall_power,
        .effects = json_object(),
        .packing = sweep_has_axis(&record->spec, AXIS_PACKING)};
    if (runs_load(workspace, record->id, &runs, err) < 0)
        return -1;
    /* Half a sweep must not pass for a device's best, next to whole ones. */
    bool any_finished = record->unfinished.count < record->nodes.count;
    AUTO(drop_memory) bool *counted = xcalloc(runs.count, sizeof *counted);
    for (size_t i = 0; i < runs.count; i++)
        counted[i] =
            !runs.items[i].superseded &&
            !(any_finished && strlist_sorted_has(&record->unfinished, runs.items[i].nodes));
    wall_await_readings(workspace, &runs);
    AUTO(drop_wall_powers) struct wall_powers walls = wall_join(workspace, &runs);
    struct strlist *notes = notes_of(&gathering);
    if (gathering.at_wall && sweep_wall_select(&runs, &walls, counted, notes, err) < 0)
        return -1;
    for (size_t i = 0; i < runs.count; i++)
        if (counted[i] && add_run(&gathering, workspace, &runs.items[i], &walls.items[i], err) < 0)
            return -1;

    *wall = sweep_wall_summary(&runs, &walls, counted, gathering.at_wall, notes);
    note_extent(record, notes);
    note_effects(&gathering, notes);
    for (size_t i = 0; i < runs.damaged.count; i++)
        strlist_adopt(notes, xformat("left out: %s", runs.damaged.items[i]));
    if (gathering.packing) {
        gathering.packings.window_s = fmax(json_get_number(record->spec.json, "window_s"), 0);
        return packing_make(&gathering.packings, request, out, err);
    }
    if (gathering.readout.count == 0) {
        error_set(err, ERR_INPUT, "the sweep %s has no good run", record->id);
        return error_hint(err, "'rackdyno sweep --resume %s' goes on with it", record->id);
    }
    strlist_add_all(&gathering.readout.gpus, &record->spec.gpus);
    gathering.readout.probe = probe_of(record);
    note_power(&gathering, notes);
    note_aim(&gathering, request, notes);
    return advice_make(&gathering.readout, request, out, err);
}

int sweep_answer(const struct workspace *workspace, const char *campaign,
                 const struct advice_request *request, json_t **out, struct error *err)
{
    AUTO(drop_sweep_record) struct sweep_record record = {0};
    AUTO(drop_json) json_t *advice = NULL;
    AUTO(drop_json) json_t *wall = NULL;
    if (sweep_record_load(workspace, campaign, &record, err) < 0)
        return -1;
    struct advice_request whole = complete_request(request, &record.spec);
    if (advise(workspace, &record, &whole, &advice, &wall, err) < 0)
        return -1;
    *out = json_document();
    json_put_text(*out, "campaign", record.id);
    json_put_text(*out, "kind",
                  sweep_has_axis(&record.spec, AXIS_PACKING) ? "packing" : "settings");
    json_put_bool(*out, "complete", record.unfinished.count == 0);
    json_object_set_new(*out, "unfinished_nodes", json_from_strlist(&record.unfinished));
    json_object_update(*out, advice);
    json_object_set(*out, "wall", wall);
    return 0;
}
