/* Linear least squares in a few terms, a row at a time. It keeps the triangle of a QR
 * factorisation, so it loses none of the precision that the normal equations would. */
#pragma once

#include "base/base.h"

enum { SQUARES_MAX_TERMS = 4 };

/* Starts as {.terms = N}, and may be copied. */
struct squares {
    size_t terms;
    /* The rows of `triangle`, with `values`, stand for all rows added: adding them to another fit
     * and adding `residual` to its own is the same as adding those rows. */
    double triangle[SQUARES_MAX_TERMS][SQUARES_MAX_TERMS];
    double values[SQUARES_MAX_TERMS];
    double residual; /* the sum of squared errors of the best fit */
};

/* `row` has a number for each term. */
void squares_add(struct squares *fit, const double *row, double value);
/* Gives a coefficient for each term, or false if the rows do not determine them. */
bool squares_solve(const struct squares *fit, double *coefficients);
