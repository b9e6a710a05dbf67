/* The best fit of a level, a straight rise or fall, and another level to a row of values. */
#pragma once

#include "base/base.h"

enum { RAMP_SHORTEST = 6 };

struct ramp {
    size_t leaves, arrives; /* the last value at `from`, and the first at `to` */
    double from, to;
    double weight;    /* the variance of `to - from` is that of one value divided by this */
    double explained; /* how far it lowers the sum of squares about the mean */
};

/* By least squares. `count` must exceed RAMP_SHORTEST. */
struct ramp ramp_fit(const double *values, size_t count);
double ramp_at(const struct ramp *ramp, size_t place);
