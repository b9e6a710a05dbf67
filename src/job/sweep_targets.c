#include "job/sweep_targets.h"

#include <math.h>

#include "meter/sampler.h"

void drop_sweep_targets(struct sweep_targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        drop_course(&targets->items[i].course);
    free(targets->items);
    drop_gpus(&targets->all_gpus);
    drop_host(&targets->host);
}

static int find_gpus(const struct sweep_spec *spec, unsigned gpu_count, struct sweep_targets *out,
                     struct error *err)
{
    if (gpus_list(out->host, &out->all_gpus, err) < 0)
        return error_wrap(err, "cannot find the node's GPUs");
    if (out->all_gpus.count == 0) {
        error_set(err, ERR_UNAVAILABLE, "there is no GPU to sweep");
        return error_hint(err, "see 'rackdyno knob list'; a Slurm job must have been given GPUs");
    }
    if (spec->gpus.count || !gpus_fall_short(&out->all_gpus, gpu_count))
        return 0;
    error_set(err, ERR_SYSTEM, "the node should have %u GPUs but shows %zu", gpu_count,
              out->all_gpus.count);
    return error_hint(err, "look at the kernel log on the node, or name the others with --gpu");
}

static int add_gpu_targets(const struct sweep_spec *spec, struct sweep_targets *out,
                           struct error *err)
{
    AUTO(drop_memory) bool *named = xcalloc(out->all_gpus.count, sizeof *named);
    for (size_t i = 0; i < spec->gpus.count; i++) {
        const struct gpu *gpu;
        if (gpus_find(&out->all_gpus, spec->gpus.items[i], &gpu, err) < 0)
            return error_wrap(err, "--gpu");
        named[gpu - out->all_gpus.items] = true;
    }
    for (size_t i = 0; i < out->all_gpus.count; i++)
        if (named[i] || spec->gpus.count == 0)
            APPEND(out->items, out->count)->gpus =
                (struct gpus){.items = &out->all_gpus.items[i], .count = 1};
    return 0;
}

/* Fills `values` from the device if it is empty. */
static int check_device(const struct sweep_spec *spec, const struct host *host,
                        const struct knob *knob, const struct gpu *gpu, json_t *values,
                        struct error *err)
{
    AUTO(drop_knob_range) struct knob_range range = {0};
    if (knob_range_read(host, knob, gpu, &range, err) < 0)
        return -1;
    if (json_array_size(values) == 0) {
        AUTO(drop_knob_values) struct knob_values spread =
            knob_range_spread(knob, &range, sweep_values_wanted(spec));
        for (size_t i = 0; i < spread.count; i++)
            json_array_append_new(values, knob_value_to_json(knob, spread.items[i]));
    }
    if (json_array_size(values) == 0)
        return error_set(err, ERR_UNAVAILABLE, "the device offers no value of %s", knob->name);
    for (size_t i = 0; i < json_array_size(values); i++)
        if (knob_range_check(knob, &range, knob_value_from_json(knob, json_array_get(values, i)),
                             err) < 0)
            return -1;
    if (knob->id == KNOB_GPU_CLOCK && !isnan(spec->restore_clock_mhz) &&
        knob_range_check(knob, &range, spec->restore_clock_mhz, err) < 0)
        return error_wrap(err, "--restore-clock");
    return 0;
}

static int plot_course(const struct sweep_spec *spec, const struct host *host,
                       struct sweep_target *target, struct error *err)
{
    target->course = course_new(spec, json_array());
    for (const struct sweep_axis *axis = spec->axes; axis < spec->axes + spec->axis_count; axis++) {
        json_t *values = axis->values ? json_copy(axis->values) : json_array();
        json_array_append_new(target->course.values, values);
        if (axis->knob && !axis->knob->per_gpu &&
            check_device(spec, host, axis->knob, NULL, values, err) < 0)
            return -1;
        for (size_t i = 0; axis->knob && axis->knob->per_gpu && i < target->gpus.count; i++)
            if (check_device(spec, host, axis->knob, &target->gpus.items[i], values, err) < 0)
                return error_wrap(err, "GPU %u", target->gpus.items[i].node_index);
    }
    return 0;
}

int sweep_targets_open(const struct sweep_spec *spec, const struct benchmark *benchmark,
                       unsigned gpu_count, struct sweep_targets *out, struct error *err)
{
    bool per_gpu = benchmark->per == PER_GPU;
    if (host_open(&out->host, err) < 0 ||
        ((per_gpu || sweep_has_knob(spec, true)) && find_gpus(spec, gpu_count, out, err) < 0) ||
        (per_gpu && add_gpu_targets(spec, out, err) < 0))
        return -1;
    if (!per_gpu)
        APPEND(out->items, out->count)->gpus =
            (struct gpus){.items = out->all_gpus.items, .count = out->all_gpus.count};
    for (size_t i = 0; i < out->count; i++)
        if (plot_course(spec, out->host, &out->items[i], err) < 0)
            return -1;
    return 0;
}

static int check_scopes(const struct sweep_spec *spec, bool per_gpu, const json_t *summary,
                        struct error *err)
{
    AUTO(drop_strlist) struct strlist scopes = {0};
    json_get_strlist(summary, "scopes", &scopes);
    bool whole = strlist_has(&scopes, "node") || strlist_has(&scopes, "module");
    bool cpus_matter =
        !per_gpu && (sweep_has_knob(spec, false) || sweep_has_axis(spec, AXIS_PACKING));
    const char *reason = json_get_text(summary, "reason");
    if (scopes.count == 0)
        error_set(err, ERR_UNAVAILABLE, "a sweep needs a power meter: %s",
                  reason ? reason : "there is none");
    else if (cpus_matter && !whole && !strlist_has(&scopes, "package"))
        error_set(err, ERR_UNAVAILABLE,
                  "no meter gives the power of the CPUs, which the sweep varies");
    else if (sweep_has_knob(spec, true) && !whole && !strlist_has(&scopes, "gpu"))
        error_set(err, ERR_UNAVAILABLE,
                  "no meter gives the power of the GPUs, which the sweep varies");
    else
        return 0;
    return error_hint(err,
                      "'rackdyno doctor' says how to make a meter readable; --meter, or a plan's "
                      "\"meters\", names one, such as file:PATH or estimate:IDLE_W,FULL_W");
}

int sweep_targets_check_meters(const struct sweep_targets *targets,
                               const struct benchmark *benchmark, struct error *err)
{
    for (size_t i = 0; !benchmark->likwid_telemetry && i < targets->count; i++) {
        const struct sweep_target *target = &targets->items[i];
        struct sampler_config config = {.interval_ns = benchmark->interval_ns,
                                        .meters = &benchmark->meters,
                                        .gpus = target->gpus.count ? &target->gpus : NULL,
                                        .gpus_only = benchmark->per == PER_GPU};
        AUTO(drop_sampler) struct sampler *sampler = NULL;
        if (sampler_open(targets->host, &config, &sampler, err) < 0)
            return -1;
        sampler_start(sampler);
        AUTO(drop_json) json_t *summary = sampler_stop(sampler);
        if (check_scopes(target->course.spec, config.gpus_only, summary, err) < 0)
            return -1;
    }
    return 0;
}
