/* Plans the clock over the next seconds, by the sum of energy, risk to the limits and switching. */
#pragma once

#include "governor/policy_speed.h"

struct plan_input {
    const struct policy_config *config;
    const struct speed_model *speed; /* known */
    const struct engine_watch *engine;
    const struct regime_watch *regime;
    double held_mhz; /* the top clock stands for no lock */
};

struct plan {
    double
        clock_mhz;   /* the cheapest trajectory's first; infinite if the limits need all there is */
    double risk_run; /* the share of requests expected to have been late in the last minutes */
};

/* To be called with each scrape, `step_s` after the last. */
void plan_update(struct plan *plan, double step_s, const struct plan_input *input);
