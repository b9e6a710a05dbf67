#include "meter/meter.h"

#include <math.h>
#include <string.h>

#include "base/suggest.h"

const char *const scope_names[] = {"node", "module", "package", "dram", "gpu", "platform", NULL};

const char *const throttle_names[] = {
    "clock_setting", "sw_power_cap", "hw_slowdown",    "sync_boost",
    "sw_thermal",    "hw_thermal",   "hw_power_brake", NULL};

const struct meter_ops *const meter_backends[] = {
    &rapl_meter,      &perf_meter,     &nvml_meter,     &amdgpu_meter, &command_meter,
    &file_meter,      &cray_meter,     &hwmon_meter,    &ipmi_meter,   &estimate_meter,
    &cpu_clock_meter, &cpu_temp_meter, &cpu_util_meter, NULL,
};

static int check_argument(const struct meter_ops *ops, const char *argument, struct error *err)
{
    if (!ops->argument_name)
        return argument
                   ? error_set(err, ERR_INPUT, "meter %s takes nothing after a colon", ops->name)
                   : 0;
    if (!argument || !argument[strspn(argument, " \t\n")])
        error_set(err, ERR_INPUT, "meter %s needs more", ops->name);
    else if (ops->check && ops->check(argument, err) < 0)
        error_wrap(err, "meter %s", ops->name);
    else
        return 0;
    return error_hint(err, "write %s:%s", ops->name, ops->argument_name);
}

const struct meter_ops *meter_find(const char *spec, const char **argument, struct error *err)
{
    size_t length = strcspn(spec, ":");
    AUTO(drop_memory) char *name = xstrndup(spec, length);
    *argument = spec[length] ? spec + length + 1 : NULL;
    AUTO(drop_strlist) struct strlist known = {0};
    for (const struct meter_ops *const *ops = meter_backends; *ops; ops++) {
        if (str_equal((*ops)->name, name))
            return check_argument(*ops, *argument, err) == 0 ? *ops : NULL;
        strlist_add(&known, (*ops)->name);
    }
    error_unknown(err, "meter", name, &known);
    return NULL;
}

struct reading reading_gap(void)
{
    return (struct reading){.energy_j = NAN,
                            .power_w = NAN,
                            .clock_mhz = NAN,
                            .temp_c = NAN,
                            .util_pct = NAN,
                            .memory_power_w = NAN};
}

bool reading_is_gap(const struct reading *reading)
{
    return isnan(reading->energy_j) && isnan(reading->power_w) && isnan(reading->clock_mhz) &&
           isnan(reading->temp_c) && isnan(reading->util_pct);
}

struct meter *meters_add(struct meters *meters, const struct meter_ops *ops, void *state)
{
    struct meter *meter = APPEND(meters->items, meters->count);
    *meter = (struct meter){.ops = ops, .state = state};
    return meter;
}

struct channel *meter_add_channel(struct meter *meter, const char *name, enum scope scope,
                                  unsigned place)
{
    struct channel *channel = APPEND(meter->channels, meter->channel_count);
    *channel = (struct channel){.scope = scope, .place = place, .metered = meter->ops->metered};
    snprintf(channel->id, sizeof channel->id, "%s/%s", meter->ops->name, name);
    return channel;
}

int meters_note_gpus(struct meters *meters, const struct gpus *gpus, struct error *err)
{
    for (size_t i = 0; i < gpus->problems.count; i++)
        strlist_adopt(&meters->warnings, xformat("a GPU is left out: %s", gpus->problems.items[i]));
    meters->incomplete = gpus->some_failed;
    meters->gpu_count = gpus->count;
    if (gpus->count)
        return 0;
    error_set(err, ERR_UNAVAILABLE, "no GPU is visible to this process");
    return error_hint(err, "on a node with GPUs, ask Slurm for them with --gres, and check "
                           "CUDA_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES");
}

void drop_meter(struct meter *meter)
{
    if (meter->ops)
        meter->ops->close(meter);
    free(meter->channels);
    *meter = (struct meter){0};
}

void drop_meters(struct meters *meters)
{
    for (size_t i = 0; i < meters->count; i++)
        drop_meter(&meters->items[i]);
    free(meters->items);
    drop_strlist(&meters->warnings);
    *meters = (struct meters){0};
}
