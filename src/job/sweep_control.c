#include "job/sweep_control.h"

#include <math.h>

static size_t device_count(const struct knob *knob, const struct sweep_target *target)
{
    return knob->per_gpu ? target->gpus.count : 1;
}

static const struct gpu *device_at(const struct knob *knob, const struct sweep_target *target,
                                   size_t index)
{
    return knob->per_gpu ? &target->gpus.items[index] : NULL;
}

static const struct sweep_axis *find_axis(const struct sweep_spec *spec, const struct knob *knob)
{
    for (size_t i = 0; i < spec->axis_count; i++)
        if (spec->axes[i].knob == knob)
            return &spec->axes[i];
    return NULL;
}

int sweep_control_open(const struct sweep_spec *spec, const struct sweep_targets *targets,
                       struct sweep_control *out, struct error *err)
{
    out->spec = spec;
    if (spec->via_srun || !sweep_has_axis(spec, AXIS_KNOB))
        return 0;
    if (knob_hold_open(targets->host, "sweep", &out->hold, err) < 0)
        return -1;
    if (!isnan(spec->restore_clock_mhz) &&
        knob_hold_restore_clock(out->hold, spec->restore_clock_mhz, err) < 0)
        return error_wrap(err, "--restore-clock");
    for (const struct knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
        size_t target_count = !find_axis(spec, knob) ? 0 : knob->per_gpu ? targets->count : 1;
        for (size_t i = 0; i < target_count; i++)
            for (size_t j = 0; j < device_count(knob, &targets->items[i]); j++)
                if (knob_hold_claim(out->hold, knob, device_at(knob, &targets->items[i], j), err) <
                    0)
                    return -1;
    }
    return 0;
}

bool sweep_control_can_share(const struct sweep_spec *spec, const json_t *a, const json_t *b)
{
    for (const struct sweep_axis *axis = spec->axes; axis < spec->axes + spec->axis_count; axis++) {
        const json_t *one = json_object_get(a, axis->name);
        const json_t *other = json_object_get(b, axis->name);
        if (sweep_axis_is_shared(spec, axis) && one != other && !json_equal(one, other))
            return false;
    }
    return true;
}

int sweep_control_set(struct sweep_control *control, const struct sweep_target *target,
                      const json_t *setting, bool first, struct error *err)
{
    if (control->spec->via_srun)
        return first ? srun_clocks_set(setting, &control->clocks, err) : 0;
    /* Backwards, since boost decides which CPU clocks there are. */
    for (size_t id = KNOB_COUNT; id-- > 0;) {
        const struct knob *knob = &knobs[id];
        const json_t *value = json_object_get(setting, knob->name);
        if (!find_axis(control->spec, knob) || (!knob->per_gpu && !first))
            continue;
        for (size_t i = 0; i < device_count(knob, target); i++) {
            const struct gpu *gpu = device_at(knob, target, i);
            if ((value ? knob_hold_set(control->hold, knob, gpu, knob_value_from_json(knob, value),
                                       err)
                       : knob_hold_reset(control->hold, knob, gpu, err)) < 0)
                return -1;
        }
    }
    return 0;
}

void sweep_control_pause(struct sweep_control *control)
{
    drop_srun_clocks(&control->clocks);
}

pid_t sweep_control_guardian(const struct sweep_control *control)
{
    return control->hold ? knob_hold_pid(control->hold) : 0;
}

int sweep_control_close(struct sweep_control *control, struct error *err)
{
    sweep_control_pause(control);
    int status = control->hold ? knob_hold_close(control->hold, err) : 0;
    drop_knob_hold(&control->hold);
    control->hold = NULL;
    return status;
}
