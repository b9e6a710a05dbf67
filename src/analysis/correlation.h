/* Pearson's correlation, from sums that can be added up. */
#pragma once

#include "base/base.h"

/* Starts as {0}. The sums are of deviations from the means, so large values lose no digits. */
struct comoments {
    double count, mean_x, mean_y, xx, yy, xy;
};

/* Passes over the places where either is NaN. */
struct comoments comoments_of(const double *x, const double *y, size_t count);
/* As if the two sets of points had been one. */
void comoments_pool(struct comoments *total, struct comoments part);
/* As if each set had had its own means taken away first. */
void comoments_pool_within(struct comoments *total, struct comoments part);
/* NaN for fewer than three points, or if either quantity never varies. */
double comoments_correlation(struct comoments sums);
