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
/* One reading of this share is enough. */
#define BURST_FROM 0.92
#define PROMPTS_ONLY_FROM 0.82
#define PROMPTS_ONLY_UNTIL 0.76
/* Short prompts are only half bound by compute. What tells them from a mix is that a mix has
 * moments of pure decode. */
#define SHORT_PROMPTS_FROM 0.28
#define DECODING_UNTIL 0.2
#define UNDECODED_MOST_S 3.0
/* A very short prompt looks like a step of decode, but decode goes on with no pause. */
#define UNBROKEN_BUSY 0.8
#define FULL_BUSY 0.99 /* a mix has no pause at all */
#define HALTING_MOST_S 3.0
#define MIX_S 4.0
#define CAPPED_CLOCK_S 0.3
#define RECENT_S 0.5
#define DEMAND_S 2.0
#define LASTING_S 15.0
/* With more compute-bound work, it may be that which meets the power limit. */
#define DECODE_SHARE_MOST 0.1
#define FREE_CLOCK_S 0.5

struct regime_watch regime_start(double top_mhz)
{
    return (struct regime_watch){
        .decode_ratio = DECODE_RATIO_LEAST,
        .recent_share = NAN,
        .undecoded_s = UNDECODED_MOST_S,
        .halting_s = HALTING_MOST_S,
        .demand_mhz = NAN,
        .lasting_demand_mhz = NAN,
        .free_mhz = top_mhz,
        .capped_mhz = top_mhz,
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

static void classify(struct regime_watch *watch, const struct gpu_view *view)
{
    double mix_least = watch->prompts_only ? PROMPTS_ONLY_UNTIL : PROMPTS_ONLY_FROM;
    watch->prompts_only =
        watch->mix_busy > IDLE_BUSY && watch->mix_share > mix_least * watch->mix_busy;
    /* Under the power limit, lifting the lock would gain a burst nothing. */
    bool burst = watch->share > BURST_FROM && view->clock_mhz < 0.9 * watch->capped_mhz &&
                 !view->power_capped;
    bool short_prompts = watch->undecoded_s >= UNDECODED_MOST_S && watch->mix_busy > IDLE_BUSY &&
                         watch->mix_share > SHORT_PROMPTS_FROM * watch->mix_busy;
    watch->halting = watch->halting_s >= HALTING_MOST_S && watch->mix_busy > IDLE_BUSY;
    bool was_bound = watch->regime == REGIME_COMPUTE_BOUND;
    if (burst || short_prompts || watch->prompts_only ||
        watch->recent_share > (was_bound ? COMPUTE_BOUND_UNTIL : COMPUTE_BOUND_FROM))
        watch->regime = REGIME_COMPUTE_BOUND;
    else
        watch->regime = view->busy < IDLE_BUSY ? REGIME_IDLE : REGIME_MEMORY_BOUND;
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
    if (unlocked && view->busy > 0.5 &&
        !(view->power_capped && fmax(watch->share, watch->recent_share) > DECODE_SHARE_MOST))
        smooth(&watch->free_mhz, view->clock_mhz, step_s, FREE_CLOCK_S);

    if (view->power_capped ? watch->share > 0.5
                           : watch->share > BURST_FROM && view->clock_mhz > watch->capped_mhz)
        smooth(&watch->capped_mhz, view->clock_mhz, step_s, CAPPED_CLOCK_S);
    smooth(&watch->mix_share, watch->share, step_s, MIX_S);
    smooth(&watch->mix_busy, view->busy, step_s, MIX_S);
    bool decoding = !isnan(view->memory_ratio) && watch->share < DECODING_UNTIL * view->busy;
    watch->undecoded_s = decoding ? 0 : watch->undecoded_s + view->busy * step_s;
    bool unbroken = view->busy >= (decoding ? UNBROKEN_BUSY : FULL_BUSY);
    watch->halting_s = unbroken ? 0 : watch->halting_s + view->busy * step_s;
    classify(watch, view);
}
