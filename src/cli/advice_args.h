/* The options that `fit` and `sweep` both take for their answer. */
#pragma once

#include "sweep/advice.h"

/* NULL where an option was not given. */
struct advice_args {
    const char *objective, *overhead_w, *pue, *max_slowdown_pct, *power_budget_w;
    bool keep_plateau, wall_power;
};

/* An amount may end in its unit. With no --objective, the request has OBJECTIVE_AS_SWEPT. */
MUST_CHECK int advice_args_read(const struct advice_args *args, struct advice_request *out,
                                struct error *err);
