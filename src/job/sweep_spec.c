#include "job/sweep_spec.h"

#include <math.h>

#include "base/clock.h"
#include "base/suggest.h"
#include "job/setting.h"

/* A search can choose among many values. A grid must run them all. */
enum { SEARCHED_VALUES = 256, GRID_VALUES_ALONE = 12, GRID_VALUES_AMONG_OTHERS = 6 };

const char *const axis_kind_names[] = {"knob", "param", "packing", NULL};

static int read_choice(const json_t *object, const char *key, const char *const *choices,
                       struct error *err)
{
    const char *word = json_get_text(object, key);
    return choice_find(key, word ? word : "", choices, err);
}

static int read_axis(const json_t *json, struct sweep_axis *out, struct error *err)
{
    int kind = read_choice(json, "kind", axis_kind_names, err);
    if (kind < 0)
        return -1;
    json_t *values = json_object_get(json, "values");
    *out = (struct sweep_axis){.name = json_get_text(json, "name"),
                               .kind = (enum axis_kind)kind,
                               .values = json_array_size(values) ? values : NULL};
    if (!out->name || (!out->values && out->kind != AXIS_KNOB))
        return error_set(err, ERR_INPUT, "an axis lacks its name or its values");
    return out->kind == AXIS_KNOB ? knob_find(out->name, &out->knob, err) : 0;
}

int sweep_spec_read(json_t *json, struct sweep_spec *out, struct error *err)
{
    const json_t *axes = json_object_get(json, "axes");
    *out = (struct sweep_spec){
        .json = json_incref(json),
        .standard = json_object_get(json, "default"),
        .repeats = (int)json_get_integer(json, "repeats"),
        .warmups = (int)json_get_integer(json, "warmups"),
        .settle_ns = json_get_integer(json, "settle_ms") * NS_PER_MS,
        .seed = (uint64_t)json_get_integer(json, "seed"),
        .search = json_is_true(json_object_get(json, "search")),
        .overhead_w = json_get_number(json, "overhead_w"),
        .max_slowdown_pct = json_get_number(json, "max_slowdown_pct"),
        .via_srun = str_equal(json_get_text(json, "via"), "srun"),
        .restore_clock_mhz = json_get_number(json, "restore_clock_mhz"),
        .typed = json_is_true(json_object_get(json, "typed")),
    };
    json_get_strlist(json, "gpus", &out->gpus);
    if (!json_is_object(out->standard) || out->repeats < 1 || json_array_size(axes) == 0 ||
        json_array_size(axes) > SEARCH_MAX_AXES)
        return error_set(err, ERR_INPUT, "not a whole description of a sweep");
    int objective = read_choice(json, "objective", objective_names, err);
    if (objective < 0)
        return -1;
    out->objective = (enum objective)objective;
    for (; out->axis_count < json_array_size(axes); out->axis_count++)
        if (read_axis(json_array_get(axes, out->axis_count), &out->axes[out->axis_count], err) < 0)
            return -1;
    return 0;
}

void drop_sweep_spec(struct sweep_spec *spec)
{
    drop_strlist(&spec->gpus);
    json_decref(spec->json);
    *spec = (struct sweep_spec){0};
}

bool sweep_has_axis(const struct sweep_spec *spec, enum axis_kind kind)
{
    for (size_t i = 0; i < spec->axis_count; i++)
        if (spec->axes[i].kind == kind)
            return true;
    return false;
}

bool sweep_has_knob(const struct sweep_spec *spec, bool per_gpu)
{
    for (size_t i = 0; i < spec->axis_count; i++)
        if (spec->axes[i].knob && spec->axes[i].knob->per_gpu == per_gpu)
            return true;
    return false;
}

bool sweep_axis_is_shared(const struct sweep_spec *spec, const struct sweep_axis *axis)
{
    return axis->knob && (!axis->knob->per_gpu || spec->via_srun);
}

size_t sweep_values_wanted(const struct sweep_spec *spec)
{
    return spec->search            ? SEARCHED_VALUES
           : spec->axis_count == 1 ? GRID_VALUES_ALONE
                                   : GRID_VALUES_AMONG_OTHERS;
}

size_t sweep_most_settings(const struct sweep_spec *spec)
{
    double count = 1;
    for (const struct sweep_axis *axis = spec->axes; axis < spec->axes + spec->axis_count; axis++)
        count *= axis->values                         ? (double)json_array_size(axis->values)
                 : axis->knob->kind == KNOB_IS_SWITCH ? 2
                                                      : (double)sweep_values_wanted(spec);
    if (spec->search)
        count = fmin(count, (double)(SEARCH_SETTINGS_PER_AXIS * spec->axis_count));
    /* Where only parameters vary, the default is a point of the grid. */
    bool apart = spec->search || json_object_size(spec->standard) < spec->axis_count;
    return (size_t)fmin(count, UINT32_MAX) + apart;
}

char *sweep_setting_name(const json_t *setting)
{
    return json_object_size(setting) ? setting_text(setting) : xformat("the default setting");
}
