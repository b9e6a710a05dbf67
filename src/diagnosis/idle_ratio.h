/* How much of its loaded power each node draws when it does nothing. */
#pragma once

#include "plan/plan.h"
#include "store/runs.h"

/* It points into the runs. */
struct idle_ratio {
    const struct run *idle;
    double idle_w, loaded_w;
    const char *loaded_by; /* the benchmark under which the node drew the most */
};

struct idle_ratios {
    struct idle_ratio *items; /* for the caller to free */
    size_t count;
};

/* One for each node that has a run of the idle probe and another that can be set against it.
 * A node has none if a load that may be heavier, such as that of its GPUs, cannot be. */
struct idle_ratios idle_ratios_make(const struct runs *runs, const struct plan *plan);
