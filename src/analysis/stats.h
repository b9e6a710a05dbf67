/* Descriptive statistics. Each gives NaN where it is not defined. */
#pragma once

#include "base/base.h"

void stats_sort(double *values, size_t count);
/* Of sorted values, by linear interpolation between ranks, as NumPy and DuckDB do. */
double stats_quantile(const double *sorted, size_t count, double fraction);
/* Sorts `values`. */
double stats_median(double *values, size_t count);
double stats_mean(const double *values, size_t count);
/* The sample standard deviation. */
double stats_deviation(const double *values, size_t count);
/* The median absolute deviation from `centre`, scaled to estimate a normal distribution's sigma. */
double stats_robust_sigma(const double *values, size_t count, double centre);
/* The chance that Student's t with `freedom` degrees of freedom exceeds `t`. */
double stats_t_tail(double t, size_t freedom);
/* The t that Student's t exceeds with the chance `tail`, which is above 0 and at most a half. */
double stats_t_quantile(double tail, size_t freedom);
/* Half the width of the 95 % confidence interval of the mean. It needs two values. */
double stats_ci95(const double *values, size_t count);
/* The value that sorting would put at `rank` < `count`, in linear time. Reorders `values`, so that
 * it is in that place, with none smaller after it. */
double stats_select(double *values, size_t count, size_t rank);
/* As stats_quantile() and stats_median(), in linear time, of values in any order, which they
 * disturb. None may be NaN. */
double stats_select_quantile(double *values, size_t count, double fraction);
double stats_select_median(double *values, size_t count);
