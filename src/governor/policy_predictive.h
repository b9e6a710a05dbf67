/* Plans the clock over the next seconds, by the sum of energy, risk to the limits and switching. */
#pragma once

#include "governor/policy_speed.h"

struct plan_input {
    const struct policy_config *config;
    const struct speed_model *speed; /* known */
    const struct engine_watch *engine;
    double held_mhz; /* the top clock stands for no lock */
};

/* The first clock of the cheapest trajectory; infinite if the limits need all that the card has. */
double predictive_clock_mhz(const struct plan_input *input);
