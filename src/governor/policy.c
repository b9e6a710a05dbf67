#include "governor/policy.h"

#include <math.h>

const char *const governor_mode_names[] = {"conservative", "standard", "predictive", NULL};
const char *const regime_names[] = {"unknown", "idle", "memory-bound", "compute-bound", NULL};

#define STALE_S 1.0
#define SETTLE_S 1.0

struct policy {
    struct policy_config config;
    double calm_since_s;
};

struct policy *policy_new(const struct policy_config *config)
{
    struct policy *policy = xcalloc(1, sizeof *policy);
    *policy = (struct policy){.config = *config, .calm_since_s = NAN};
    return policy;
}

void drop_policy(struct policy **policy)
{
    free(TAKE(*policy));
}

static struct decision judge(const struct policy_config *config, const struct signals *signals)
{
    enum regime regime = REGIME_IDLE;
    if (!signals->gpu_count || !config->clock_count)
        return (struct decision){NAN, REGIME_UNKNOWN, "ambiguous-telemetry"};
    for (size_t i = 0; i < signals->gpu_count; i++) {
        const struct gpu_signals *gpu = &signals->gpus[i];
        if (!(gpu->age_s <= STALE_S))
            return (struct decision){NAN, REGIME_UNKNOWN, "stale-telemetry"};
        if (isnan(gpu->util_pct) || isnan(gpu->memory_util_pct) || gpu->distressed)
            return (struct decision){NAN, REGIME_UNKNOWN, "ambiguous-telemetry"};
        if (gpu->util_pct < 5)
            continue;
        if (gpu->memory_util_pct < 0.35 * gpu->util_pct)
            return (struct decision){NAN, REGIME_COMPUTE_BOUND, "compute-bound"};
        regime = REGIME_MEMORY_BOUND;
    }
    if (config->mode == MODE_PREDICTIVE && !(signals->engine && signals->engine->age_s <= STALE_S))
        return (struct decision){NAN, regime, "metrics-lost"};
    if (signals->engine && signals->engine->waiting > 0)
        return (struct decision){NAN, regime, "latency-pressure"};
    size_t at = config->clock_count - 1;
    double share = config->mode == MODE_CONSERVATIVE ? 0.85 : 0.7;
    while (at && config->clocks_mhz[at - 1] >= share * config->clocks_mhz[config->clock_count - 1])
        at--;
    return (struct decision){config->clocks_mhz[at], regime, regime_names[regime]};
}

struct decision policy_decide(struct policy *policy, const struct signals *signals)
{
    struct decision decision = judge(&policy->config, signals);
    if (isnan(decision.clock_mhz) || isnan(policy->calm_since_s))
        policy->calm_since_s = signals->now_s;
    if (!isnan(decision.clock_mhz) && signals->now_s - policy->calm_since_s < SETTLE_S)
        return (struct decision){NAN, decision.regime, "settling"};
    return decision;
}
