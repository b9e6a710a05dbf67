/* A trial's figures, and their intervals over the rounds. */
#pragma once

#include "serving/trial_verdict.h"

/* The steps that count: those that default clocks served. Were each run judged by its own, a step
 * at the edge of the limits would move a whole rung of capacity by chance. */
struct scope {
    const struct trial_readings *readings;
    const bool *counts;
    size_t peak;     /* the one among them with the most tokens */
    double requests; /* of default clocks, in all rounds */
};

struct interval {
    double mean, low, high;
};

/* Against default clocks. */
struct changes {
    struct interval saving, capacity, late;
};

double trial_late_pct(const struct trial_reading *reading);
/* Puts the intervals of an arm in `object`. The changes of the default arm are all 0. */
struct changes trial_put_figures(json_t *object, const struct scope *scope, size_t arm);
/* Puts "governor_over_fixed_points" in `object`. */
struct interval trial_put_lead(json_t *object, const struct scope *scope);
/* These two are of the means over the rounds. */
double trial_default_late_pct(const struct scope *scope);
double trial_tpot_change_pct(const struct scope *scope, size_t arm);
