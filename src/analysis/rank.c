#include "analysis/rank.h"

#include <math.h>

#include "analysis/stats.h"

double rank_quantile(double *values, size_t count, double fraction)
{
    if (count == 0)
        return NAN;
    double rank = fraction * (double)(count - 1);
    size_t below = (size_t)rank;
    stats_select(values, count, below);
    if (rank == (double)below)
        return values[below];
    double next = INFINITY;
    for (size_t i = below + 1; i < count; i++)
        next = values[i] < next ? values[i] : next;
    return values[below] + (rank - (double)below) * (next - values[below]);
}
