/* What a sweep takes from a run's result.json. The search and the answer both use this, so that
 * they agree. */
#pragma once

#include "job/sweep_spec.h"

/* NaN where it is unknown. */
struct sweep_figures {
    double perf; /* the headline metric, inverted if less of it is better */
    double power_w;
    double achieved_mhz;
    bool steady;     /* the power is that of the steady state, and not the whole run's mean */
    bool node_power; /* it is that of the whole node */
    bool estimated;
};

struct sweep_figures sweep_figures_of(const struct sweep_spec *spec, const json_t *result);
/* The unit of `perf`, or NULL. The caller frees it. */
char *sweep_perf_unit(const json_t *result);
/* Whether the run needs no further attempt: it is good, or its packing does not fit the node. */
bool sweep_run_is_settled(const json_t *result);
