/* A straight line by ordinary least squares. */
#pragma once

#include "base/base.h"

/* What is not defined is NaN: all of it unless x varies, and the last three below three points. */
struct line_fit {
    size_t count;
    double slope, intercept;
    double r2, rmse;
    double slope_ci95; /* half the interval's width */
};

/* Leaves out the pairs that hold a NaN. */
struct line_fit line_fit(const double *x, const double *y, size_t count);
