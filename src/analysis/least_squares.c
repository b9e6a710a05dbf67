#include "analysis/least_squares.h"

#include <math.h>
#include <string.h>

void squares_add(struct squares *fit, const double *row, double value)
{
    double rest[SQUARES_MAX_TERMS];
    memcpy(rest, row, fit->terms * sizeof *rest);
    /* Each Givens rotation moves one term of the new row into the triangle. */
    for (size_t i = 0; i < fit->terms; i++) {
        if (rest[i] == 0)
            continue;
        double length = hypot(fit->triangle[i][i], rest[i]);
        double cosine = fit->triangle[i][i] / length;
        double sine = rest[i] / length;
        for (size_t k = i; k < fit->terms; k++) {
            double kept = fit->triangle[i][k];
            fit->triangle[i][k] = cosine * kept + sine * rest[k];
            rest[k] = cosine * rest[k] - sine * kept;
        }
        double kept = fit->values[i];
        fit->values[i] = cosine * kept + sine * value;
        value = cosine * value - sine * kept;
    }
    fit->residual += value * value;
}

bool squares_solve(const struct squares *fit, double *coefficients)
{
    for (size_t i = fit->terms; i-- > 0;) {
        double column = 0;
        for (size_t above = 0; above <= i; above++)
            column = hypot(column, fit->triangle[above][i]);
        if (!(fabs(fit->triangle[i][i]) > 1e-11 * column))
            return false;
        double rest = fit->values[i];
        for (size_t k = i + 1; k < fit->terms; k++)
            rest -= fit->triangle[i][k] * coefficients[k];
        coefficients[i] = rest / fit->triangle[i][i];
    }
    return true;
}
