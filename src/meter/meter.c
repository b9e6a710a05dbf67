#include "meter/meter.h"

#include <math.h>

const char *const scope_names[] = {"node", "module", "package", "dram", "gpu", "platform", NULL};

const struct meter_ops *const meter_backends[] = {
    &rapl_meter, &nvml_meter, &cpu_clock_meter, &cpu_temp_meter, NULL,
};

struct reading reading_gap(void)
{
    return (struct reading){
        .energy_j = NAN, .power_w = NAN, .clock_mhz = NAN, .temp_c = NAN, .util_pct = NAN};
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
