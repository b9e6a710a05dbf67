/* Lone points off a measured curve. A bend, a kink or a step is none, since the points on one side
 * of it account for it. `x` is distinct and ascending, and all values are positive. */
#pragma once

#include "base/base.h"

struct glitch {
    enum { GLITCH_NONE, GLITCH_POWER, GLITCH_PERF } kind;
    double off_pct; /* from what its neighbours suggest */
};

/* Fills `out` for each point of a sweep of a clock or a cap. `perf` may be NULL. Fewer than four
 * points have no glitch. */
void glitch_find(const double *x, const double *power_w, const double *perf, size_t count,
                 struct glitch *out);
/* The noise of `y` about a smooth curve, as a fraction of `y`; NaN with fewer than five points. */
double glitch_noise(const double *x, const double *y, size_t count);
