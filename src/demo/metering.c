#include "demo/metering.h"

#include <math.h>

#include "meter/summary.h"

enum { STEPS = 30, STEADY_UTIL_PCT = 80 };
#define IDLE_C 34.0

static unsigned throttle_bit(const char *name)
{
    for (unsigned bit = 0; throttle_names[bit]; bit++)
        if (str_equal(throttle_names[bit], name))
            return 1U << bit;
    return 0;
}

/* Power rises at once, and the temperature follows. A part throttles only once it is hot. */
static struct reading read_part(const struct operating_point *point, int step, uint64_t *random)
{
    double warmth = 1 - exp(-step / 1.5);
    double load = step == 0 ? 0 : 0.97 + 0.03 * warmth + 0.02 * demo_chance_next(random);
    double headroom = str_equal(point->throttled, "sw_thermal") && step < 3 ? 0.15 / (step + 1) : 0;
    struct reading reading = reading_gap();
    reading.power_w =
        point->idle_power_w + (point->power_w - point->idle_power_w) * load * (1 + 2 * headroom);
    reading.clock_mhz = round(point->clock_mhz * (1 + headroom));
    reading.temp_c = round(IDLE_C + (point->temp_c - IDLE_C) * warmth + demo_chance_next(random));
    reading.util_pct = step == 0 ? 0 : point->util_pct;
    reading.throttled = headroom > 0 ? 0 : throttle_bit(point->throttled);
    return reading;
}

/* Named as the real meters name them, since a knob's effect is looked up by the name. */
static void add_outcome(struct outcomes *outcomes, const struct metering *metering,
                        enum scope scope, unsigned place)
{
    struct outcome *outcome = APPEND(outcomes->items, outcomes->count);
    AUTO(drop_memory) char *part = scope == SCOPE_GPU
                                       ? machine_gpu_uuid(metering->demo, metering->node, place)
                                       : xformat("package-%u", place);
    outcome->ops = scope == SCOPE_GPU ? &nvml_meter : &rapl_meter;
    outcome->channel = (struct channel){.scope = scope, .place = place, .metered = true};
    snprintf(outcome->channel.id, sizeof outcome->channel.id, "%s/%s", outcome->ops->name, part);
}

static struct shape sample(const struct metering *metering, struct outcomes *outcomes,
                           struct trace *trace)
{
    static const struct operating_point idle_gpu = {.power_w = DEMO_GPU_IDLE_W,
                                                    .idle_power_w = DEMO_GPU_IDLE_W,
                                                    .clock_mhz = 210,
                                                    .temp_c = IDLE_C};
    int64_t step_ns = metering->elapsed_ns / STEPS;
    struct window window = {.stop_ns = metering->elapsed_ns, .bridge_ns = 2 * step_ns};
    AUTO(drop_timeline) struct timeline *timeline =
        timeline_new(&(struct timeline_config){.slot_ns = step_ns,
                                               .power_channels = (unsigned)outcomes->count,
                                               .steady_util_pct = STEADY_UTIL_PCT});
    uint64_t random = metering->random;
    for (int step = 0; step <= STEPS; step++)
        for (size_t i = 0; i < outcomes->count; i++) {
            struct tally *tally = &outcomes->items[i].tally;
            bool gpu = outcomes->items[i].channel.scope == SCOPE_GPU;
            bool loaded = gpu == metering->of_one_gpu;
            struct reading now = read_part(loaded ? &metering->point : &idle_gpu, step, &random);
            int64_t time_ns = step * step_ns;
            double mean_w = (tally->power.last + now.power_w) / 2;
            now.energy_j = step ? tally->counter.last + mean_w * ns_to_s(step_ns) : 0;
            tally_add(tally, &window, time_ns, &now);
            trace_add(trace,
                      &(struct trace_row){time_ns, i, now.energy_j, now.power_w, now.clock_mhz,
                                          now.temp_c, now.util_pct, NAN, now.throttled},
                      1);
            if (step == 0)
                continue;
            timeline_add(timeline, STRAND_POWER, time_ns - step_ns, time_ns, mean_w);
            timeline_add(timeline, gpu ? STRAND_GPU_UTIL : STRAND_CPU_UTIL, time_ns - step_ns,
                         time_ns, now.util_pct);
        }
    for (size_t i = 0; i < outcomes->count; i++)
        tally_finish(&outcomes->items[i].tally);
    return timeline_finish(timeline, metering->elapsed_ns);
}

int metering_run(const struct metering *metering, const char *trace_path, json_t **out,
                 struct error *err)
{
    struct trace *trace = NULL;
    if (trace_open(trace_path, &trace, err) < 0)
        return -1;
    struct outcomes outcomes = {0};
    for (unsigned socket = 0; !metering->of_one_gpu && socket < DEMO_SOCKETS; socket++)
        add_outcome(&outcomes, metering, SCOPE_PACKAGE, socket);
    for (unsigned gpu = 0; gpu < metering->node->gpu_count; gpu++)
        if (!metering->of_one_gpu || gpu == metering->gpu)
            add_outcome(&outcomes, metering, SCOPE_GPU, gpu);
    for (size_t i = 0; i < outcomes.count; i++)
        trace_add_channel(trace, outcomes.items[i].channel.id);
    trace_anchor(trace, metering->start_utc_ns);
    struct shape shape = sample(metering, &outcomes, trace);
    *out = summary_make(&(struct summary_input){
        .outcomes = &outcomes,
        .elapsed_ns = metering->elapsed_ns,
        .start_utc_ns = metering->start_utc_ns,
        .extent = metering->of_one_gpu ? EXTENT_GPUS : EXTENT_NODE,
        .shape = shape,
        .absences = &(struct strlist){0},
        .warnings = &(struct strlist){0},
    });
    free(outcomes.items);
    return trace_close(trace, err);
}
