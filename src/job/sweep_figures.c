#include "job/sweep_figures.h"

#include <math.h>
#include <string.h>

#include "job/result.h"

/* How much of a run its steady state must be to stand for it. A run time is spent on all of the
 * run, while a metric usually leaves out the start. */
#define STEADY_SHARE_OF_TIMED_RUN 0.5
#define STEADY_SHARE_WITH_METRIC 0.1

static const json_t *headline(const json_t *result)
{
    return json_array_get(json_object_get(result, "metrics"), 0);
}

static bool is_inverted(const json_t *metric)
{
    return str_equal(json_get_text(metric, "better"), better_names[BETTER_LOWER]);
}

static double mean_gpu_clock_mhz(const json_t *telemetry)
{
    const json_t *meters = json_object_get(telemetry, "meters");
    double sum_mhz = 0;
    double weights = 0;
    for (size_t i = 0; i < json_array_size(meters); i++) {
        const json_t *meter = json_array_get(meters, i);
        double clock_mhz = json_get_number(meter, "clock_mhz");
        /* By utilisation, so that GPUs which the command left idle hardly count. */
        double weight = fmax(json_get_number(meter, "util_pct"), 0.001);
        if (str_equal(json_get_text(meter, "scope"), "gpu") && !isnan(clock_mhz)) {
            sum_mhz += weight * clock_mhz;
            weights += weight;
        }
    }
    return weights > 0 ? sum_mhz / weights : NAN;
}

struct sweep_figures sweep_figures_of(const struct sweep_spec *spec, const json_t *result)
{
    const json_t *telemetry = json_object_get(result, "telemetry");
    const json_t *metric = headline(result);
    double value = json_get_number(metric, "value");
    double share = json_get_number(telemetry, "steady_s") / json_get_number(telemetry, "elapsed_s");
    bool timed = str_equal(json_get_text(metric, "name"), ELAPSED_METRIC);
    bool steady = share >= (timed ? STEADY_SHARE_OF_TIMED_RUN : STEADY_SHARE_WITH_METRIC);
    bool on_gpu = str_equal(json_get_text(result, "per"), per_names[PER_GPU]);
    return (struct sweep_figures){
        .perf = !(value > 0)          ? NAN
                : is_inverted(metric) ? 1 / value
                                      : value,
        .power_w = json_get_number(telemetry, steady ? "steady_power_w" : "mean_power_w"),
        .achieved_mhz = !on_gpu && sweep_has_knob(spec, true)
                            ? mean_gpu_clock_mhz(telemetry)
                            : json_get_number(telemetry, "clock_mhz"),
        .steady = steady,
        .node_power = str_equal(json_get_text(telemetry, "boundary"), "node"),
        .estimated = json_is_true(json_object_get(telemetry, "estimated")),
    };
}

char *sweep_perf_unit(const json_t *result)
{
    const char *unit = json_get_text(headline(result), "unit");
    if (!unit || !is_inverted(headline(result)))
        return xstrdup(unit);
    return xformat(strpbrk(unit, "/ ") ? "1/(%s)" : "1/%s", unit);
}

bool sweep_run_is_settled(const json_t *result)
{
    return str_equal(json_get_text(result, "status"), run_status_names[RUN_OK]) ||
           json_is_true(json_object_get(result, "unfit"));
}
