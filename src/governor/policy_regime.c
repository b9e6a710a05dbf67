#include "governor/policy_regime.h"

#include "governor/policy_math.h"

#define IDLE_BUSY 0.05
/* An A100 accesses memory for 52 % of the time in decode and 15 % in prefill. */
#define DECODE_RATIO_LEAST 0.5
#define PREFILL_RATIO 0.17
#define DECODE_RATIO_MEMORY_S 600.0
/* Large matrix products keep the tensor cores active for about this share of their time. */
#define PREFILL_TENSOR_RATIO 0.65
#define COMPUTE_BOUND_FROM 0.8
#define COMPUTE_BOUND_UNTIL 0.65
#define RECENT_S 0.5
#define DEMAND_S 2.0
#define LASTING_S 15.0
#define FREE_CLOCK_S 0.5

struct regime_watch regime_start(double top_mhz)
{
    return (struct regime_watch){
        .decode_ratio = DECODE_RATIO_LEAST,
        .recent_share = NAN,
        .demand_mhz = NAN,
        .lasting_demand_mhz = NAN,
        .free_mhz = top_mhz,
    };
}

/* Of the busy time. A kernel that uses neither the tensor cores nor memory is bound by the clock
 * as well, so GPM's word alone does not make work memory-bound. */
static double compute_share(const struct regime_watch *watch, const struct gpu_view *view)
{
    if (isnan(view->memory_ratio))
        return 0;
    double decode_ratio = isnan(view->tensor_ratio) ? watch->decode_ratio : DECODE_RATIO_LEAST;
    double by_memory = (decode_ratio - view->memory_ratio) / (decode_ratio - PREFILL_RATIO);
    return clamped(fmax(by_memory, view->tensor_ratio / PREFILL_TENSOR_RATIO), 0, 1);
}

void regime_update(struct regime_watch *watch, const struct gpu_view *view, bool unlocked,
                   double step_s)
{
    if (view->busy > 0.5 && view->memory_ratio > watch->decode_ratio)
        smooth(&watch->decode_ratio, view->memory_ratio, step_s, 1);
    else if (view->busy > 0.5)
        smooth(&watch->decode_ratio, DECODE_RATIO_LEAST, step_s, DECODE_RATIO_MEMORY_S);

    watch->share = view->busy * compute_share(watch, view);
    smooth(&watch->recent_share, watch->share, step_s, RECENT_S);
    smooth(&watch->demand_mhz, watch->share * view->clock_mhz, step_s, DEMAND_S);
    smooth(&watch->lasting_demand_mhz, watch->share * view->clock_mhz, step_s, LASTING_S);
    if (unlocked && view->busy > 0.5 && !(view->power_capped && watch->share > 0.2))
        smooth(&watch->free_mhz, view->clock_mhz, step_s, FREE_CLOCK_S);

    bool was_bound = watch->regime == REGIME_COMPUTE_BOUND;
    if (watch->recent_share > (was_bound ? COMPUTE_BOUND_UNTIL : COMPUTE_BOUND_FROM))
        watch->regime = REGIME_COMPUTE_BOUND;
    else
        watch->regime = view->busy < IDLE_BUSY ? REGIME_IDLE : REGIME_MEMORY_BOUND;
}
