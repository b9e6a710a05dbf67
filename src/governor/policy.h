/* The governor's decisions. They read no clock, file or device, so the daemon and the simulator run
 * the same code. */
#pragma once

#include "governor/signals.h"

enum governor_mode { MODE_CONSERVATIVE, MODE_STANDARD, MODE_PREDICTIVE };
/* "conservative", "standard", "predictive", NULL. */
extern const char *const governor_mode_names[];

#define CONTROL_PERIOD_S 0.05

/* What a characterisation run found at one clock. Speeds are against that at the default clock. */
struct clock_trait {
    double clock_mhz;
    double decode_speed, prefill_speed;
    double decode_power_w, prefill_power_w;
};

/* What it points to must outlive the policy. */
struct policy_config {
    enum governor_mode mode;
    const double *clocks_mhz; /* those that the card offers, ascending */
    size_t clock_count;
    double ttft_limit_s, tpot_limit_s; /* at the 99th percentile */
    /* Optional, ascending. Every mode must work without. */
    const struct clock_trait *traits;
    size_t trait_count;
};

enum regime { REGIME_UNKNOWN, REGIME_IDLE, REGIME_MEMORY_BOUND, REGIME_COMPUTE_BOUND };
/* "unknown", "idle", "memory-bound", "compute-bound", NULL. */
extern const char *const regime_names[];

struct decision {
    double clock_mhz; /* one of those on offer, or NaN for the default: no lock */
    enum regime regime;
    const char *reason; /* one of a fixed set of words, such as "stale-telemetry" */
};

/* What a mode remembers between decisions, of a fixed size. */
struct policy;

NEVER_NULL struct policy *policy_new(const struct policy_config *config);
void drop_policy(struct policy **policy);
/* To be called every control period. It allocates nothing. A decision need not be carried out, as
 * under --observe: the policy goes by the clock in `signals`. */
struct decision policy_decide(struct policy *policy, const struct signals *signals);
