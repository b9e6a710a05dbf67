#include "job/sweep_run.h"

#include <math.h>

#include "base/file.h"
#include "job/setting.h"
#include "job/srun_clocks.h"
#include "job/sweep_figures.h"
#include "knob/effect.h"

static bool is_baseline(const struct attempt *attempt)
{
    return attempt->run.benchmark != attempt->job->benchmarks[0];
}

char *sweep_run_argument(const struct attempt *attempt)
{
    AUTO(drop_json) json_t *json = json_object();
    json_put_text(json, "benchmark", attempt->run.benchmark->name);
    json_object_set(json, "setting", attempt->run.setting);
    json_put_integer(json, "repeat", attempt->run.repeat);
    json_put_integer(json, "gpu", attempt->run.gpu);
    json_put_bool(json, "warmup", attempt->run.warmup);
    AUTO(drop_memory) char *text = json_canonical(json);
    return xformat("--sweep-run=%s", text);
}

int sweep_run_read(const struct job *job, json_t *json, struct job_run *out, struct error *err)
{
    *out = (struct job_run){.repeat = (int)json_get_integer(json, "repeat"),
                            .gpu = (unsigned)json_get_integer(json, "gpu"),
                            .setting = json_object_get(json, "setting"),
                            .warmup = json_is_true(json_object_get(json, "warmup"))};
    for (size_t i = 0; i < job->benchmark_count; i++)
        if (str_equal(job->benchmarks[i]->name, json_get_text(json, "benchmark")))
            out->benchmark = job->benchmarks[i];
    return job->context->sweep && out->benchmark && json_is_object(out->setting)
               ? 0
               : error_set(err, ERR_INPUT, "that is no run of the job in %s", job->folder);
}

struct attempt sweep_run_find(const struct job *job, struct job_run run, json_t **settled)
{
    for (int number = 1;; number++) {
        struct attempt attempt = attempt_new(job, run, number);
        if (!folder_exists(attempt.folder))
            return attempt;
        AUTO(drop_json) json_t *result = attempt_load_result(&attempt);
        drop_attempt(&attempt);
        if (sweep_run_is_settled(result)) {
            json_decref(*settled);
            *settled = TAKE(result);
        }
    }
}

bool sweep_run_is_packed(const struct attempt *attempt)
{
    const struct sweep_spec *spec = attempt->job->context->sweep;
    return spec && sweep_has_axis(spec, AXIS_PACKING) && !is_baseline(attempt);
}

void sweep_run_export(const struct attempt *attempt, struct strlist *variables)
{
    const struct sweep_spec *spec = attempt->job->context->sweep;
    for (const struct sweep_axis *axis = spec->axes; axis < spec->axes + spec->axis_count; axis++) {
        const json_t *value = json_object_get(attempt->run.setting, axis->name);
        if (value && axis->kind == AXIS_PARAM)
            setting_export(axis->name, value, variables);
    }
    if (spec->via_srun)
        srun_clocks_export(attempt->run.setting, variables);
}

/* The result of the same work with no knob set, or NULL. */
static json_t *load_default(const struct attempt *attempt)
{
    const struct sweep_spec *spec = attempt->job->context->sweep;
    AUTO(drop_json) json_t *work = json_copy(attempt->run.setting);
    json_t *result = NULL;
    for (size_t i = 0; i < spec->axis_count; i++)
        if (spec->axes[i].knob)
            json_object_del(work, spec->axes[i].name);
    struct job_run run = attempt->run;
    run.setting = work;
    run.repeat = 1;
    struct attempt next = sweep_run_find(attempt->job, run, &result);
    drop_attempt(&next);
    return result;
}

static int check_effects(const struct attempt *attempt, json_t *result, struct error *err)
{
    static const char *const effect_names[] = {[KNOB_EFFECT_UNKNOWN] = "unknown",
                                               [KNOB_EFFECT_SEEN] = "seen",
                                               [KNOB_EFFECT_NONE] = "none"};
    const struct sweep_spec *spec = attempt->job->context->sweep;
    AUTO(drop_json) json_t *by_default = load_default(attempt);
    json_t *items = json_put_array(result, "knobs");
    for (const struct sweep_axis *axis = spec->axes; axis < spec->axes + spec->axis_count; axis++) {
        json_t *asked = json_object_get(attempt->run.setting, axis->name);
        if (!asked || !axis->knob)
            continue;
        struct knob_outcome outcome = knob_effect_judge(
            axis->knob, knob_value_from_json(axis->knob, asked), json_get_text(result, "part_uuid"),
            json_object_get(result, "telemetry"), json_object_get(by_default, "telemetry"));
        json_t *item = json_append_object(items);
        json_put_text(item, "name", axis->name);
        json_object_set(item, "asked", asked);
        json_put_number(item, "achieved", outcome.achieved);
        json_put_text(item, "effect", effect_names[outcome.effect]);
        json_put_text(item, "evidence", outcome.sentence);
        if (outcome.effect != KNOB_EFFECT_NONE)
            continue;
        error_set(err, ERR_SYSTEM, "%s", outcome.sentence);
        return spec->via_srun ? error_hint(err, "Slurm fails in silence: see slurmd's log, or set "
                                                "the knob directly, with --knob-epilog")
                              : error_hint(err, "see whether something else on the node sets it");
    }
    return 0;
}

/* The meters that its power is the sum of. The caller frees it. */
static char *name_meters(const json_t *result)
{
    const json_t *meters = json_object_get(json_object_get(result, "telemetry"), "meters");
    AUTO(drop_strlist) struct strlist ids = {0};
    for (size_t i = 0; i < json_array_size(meters); i++) {
        const char *id = json_get_text(json_array_get(meters, i), "id");
        if (id && json_is_true(json_object_get(json_array_get(meters, i), "in_total")))
            strlist_add(&ids, id);
    }
    strlist_sort_unique(&ids);
    return strlist_join(&ids, ", ");
}

/* A meter that is missing from one run would pass for a saving. */
static int check_meters(const struct attempt *attempt, const json_t *result, struct error *err)
{
    const struct job *job = attempt->job;
    struct job_run run = {.benchmark = job->benchmarks[0],
                          .repeat = 1,
                          .gpu = attempt->run.gpu,
                          .setting = job->context->sweep->standard};
    /* A packing's idle baseline comes before its default run. */
    AUTO(drop_json) json_t *nothing = json_object();
    if (job->benchmark_count > 1)
        run = (struct job_run){.benchmark = job->benchmarks[1], .repeat = 1, .setting = nothing};
    AUTO(drop_json) json_t *first = NULL;
    struct attempt next = sweep_run_find(job, run, &first);
    drop_attempt(&next);
    AUTO(drop_memory) char *ours = name_meters(result);
    AUTO(drop_memory) char *theirs = name_meters(first);
    if (!first || str_equal(ours, theirs))
        return 0;
    error_set(err, ERR_SYSTEM, "its power is from other meters than in the first run: %s, not %s",
              ours, theirs);
    return error_hint(err, "make the same meters readable, or start a new sweep");
}

int sweep_run_accept(const struct attempt *attempt, const struct station *station, json_t *result,
                     struct error *err)
{
    struct sweep_figures figures = sweep_figures_of(attempt->job->context->sweep, result);
    const json_t *headline = json_array_get(json_object_get(result, "metrics"), 0);
    const char *no_power = json_get_text(json_object_get(result, "telemetry"), "reason");
    json_put_number(result, "achieved_mhz", figures.achieved_mhz);
    if (station->fault)
        return error_set(err, ERR_SYSTEM, "%s", station->fault);
    if (!(figures.power_w > 0))
        return error_set(err, ERR_SYSTEM, "no power was measured: %s",
                         no_power ? no_power : "the meters read 0 W");
    if (isnan(figures.perf))
        return error_set(err, ERR_SYSTEM,
                         "the metric '%s' is %g, but a performance must be above 0",
                         json_get_text(headline, "name"), json_get_number(headline, "value"));
    return check_meters(attempt, result, err) < 0 ? -1 : check_effects(attempt, result, err);
}
