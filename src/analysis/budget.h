/* Sharing a power budget among devices that work in step, so that the slowest is fastest. */
#pragma once

#include "base/base.h"

struct budget_option {
    double power_w, perf;
};

struct budget_device {
    const struct budget_option *options; /* at least one, in any order */
    size_t count;
};

struct budget_share {
    bool feasible; /* if not, the rest describes each device's least power */
    double power_w, slowest_perf;
};

/* Sets `choices[i]` to the option of device i: the one of least power that keeps up. */
struct budget_share budget_divide(const struct budget_device *devices, size_t count,
                                  double budget_w, size_t *choices);
