/* Quantiles of long arrays, in linear time. */
#pragma once

#include "base/base.h"

/* As stats_quantile(), of values in any order, which it disturbs. None may be NaN. */
double rank_quantile(double *values, size_t count, double fraction);
