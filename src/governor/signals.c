#include "governor/signals.h"

#include <math.h>

#define GPU_STALE_S 0.5
#define ENGINE_STALE_S 1.5
/* The driver gives whole percents, so a ratio to less than this is mostly rounding. */
#define RATIO_LEAST_PCT 10.0

static bool is_percent(double value)
{
    return value >= 0 && value <= 100;
}

static const char *gpu_fault(const struct gpu_signals *gpu)
{
    if (!(gpu->age_s <= GPU_STALE_S))
        return "stale-telemetry";
    if (gpu->distressed)
        return "distressed";
    if (!is_percent(gpu->util_pct) || !is_percent(gpu->memory_util_pct) ||
        !isfinite(gpu->clock_mhz) || gpu->clock_mhz <= 0)
        return "ambiguous-telemetry";
    return NULL;
}

const char *signals_view(const struct signals *signals, struct gpu_view *out)
{
    *out = (struct gpu_view){.clock_mhz = NAN, .memory_ratio = NAN, .tensor_ratio = NAN};
    if (!signals->gpu_count || !isfinite(signals->now_s))
        return "ambiguous-telemetry";
    bool gpm = true;
    for (size_t i = 0; i < signals->gpu_count; i++) {
        const struct gpu_signals *gpu = &signals->gpus[i];
        const char *fault = gpu_fault(gpu);
        if (fault)
            return fault;
        out->clock_mhz = fmin(out->clock_mhz, gpu->clock_mhz);
        out->busy = fmax(out->busy, gpu->util_pct / 100);
        out->power_capped |= gpu->power_capped;
        gpm = gpm && is_percent(gpu->tensor_active_pct) && is_percent(gpu->sm_active_pct);
        if (gpu->util_pct < RATIO_LEAST_PCT)
            continue;
        out->memory_ratio = fmin(out->memory_ratio, fmin(1, gpu->memory_util_pct / gpu->util_pct));
        /* GPM has a window of its own, which may already hold work that `util_pct` does not. */
        out->tensor_ratio = fmax(out->tensor_ratio,
                                 gpu->tensor_active_pct / fmax(gpu->util_pct, gpu->sm_active_pct));
    }
    if (!gpm)
        out->tensor_ratio = NAN;
    return NULL;
}

const char *signals_engine_fault(const struct engine_signals *engine)
{
    if (!(engine->age_s <= ENGINE_STALE_S))
        return "metrics-lost";
    if (!isfinite(engine->waiting) || engine->waiting < 0)
        return "ambiguous-metrics";
    return NULL;
}

double histogram_count_above(const struct latency_histogram *histogram, double limit_s)
{
    for (size_t i = 0; i < histogram->bucket_count && i < LATENCY_BUCKETS_MOST; i++)
        if (histogram->upper_s[i] >= limit_s)
            return histogram->count - histogram->cumulative[i];
    return NAN;
}
