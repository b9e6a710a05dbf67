/* Facility energy, cost and CO2: energy weighted by the rates that held when it was used. */
#pragma once

#include "site/integrator.h"
#include "site/rate.h"

enum { WEIGHT_COUNT = RATE_CARBON + 1 };

/* Starts as {0}. By rate_kind: the PUE, and the price and the intensity times any PUE. One that was
 * not given has no steps. */
struct weighting {
    struct rate rates[WEIGHT_COUNT];
};

/* `given` is by rate_kind, too. */
struct weighting weighting_new(const struct rate given[WEIGHT_COUNT]);
void drop_weighting(struct weighting *weighting);

/* One series' sum under one rate. Starts as {0}. */
struct weighed {
    double weighted_w_ns;
    int64_t covered_ns;
    size_t step; /* where the last span ended */
};

/* Spans come in order of time. */
void weighed_add(struct weighed *sum, const struct rate *rate, const struct power_span *span);
