/* The summaries of several runs of one command, joined into one in constant memory. No I/O. */
#pragma once

#include "base/json.h"

struct spread {
    double mean, squares, min, max; /* `squares` is the sum of squared distances from the mean */
};

/* Starts as {0}. */
struct series {
    json_t *joined;
    unsigned count;
    struct spread spreads[3];
    double steady_energy_j, steady_s;
};

void drop_series(struct series *series);
/* Adds what sampler_stop() gave. */
void series_add(struct series *series, const json_t *summary);
/* A summary of the mean run, with `repeats` and `spread`, for the caller to release. A figure that
 * one run lacks is null. There must have been a run. */
NEVER_NULL json_t *series_summary(const struct series *series);
