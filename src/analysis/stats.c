#include "analysis/stats.h"

#include <math.h>

#include "base/hash.h"

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a;
    double y = *(const double *)b;
    return (x > y) - (x < y);
}

void stats_sort(double *values, size_t count)
{
    array_sort(values, count, sizeof *values, compare_doubles);
}

double stats_quantile(const double *sorted, size_t count, double fraction)
{
    if (count == 0)
        return NAN;
    double rank = fraction * (double)(count - 1);
    size_t below = (size_t)rank;
    if (below + 1 >= count)
        return sorted[count - 1];
    return sorted[below] + (rank - (double)below) * (sorted[below + 1] - sorted[below]);
}

double stats_median(double *values, size_t count)
{
    stats_sort(values, count);
    return stats_quantile(values, count, 0.5);
}

double stats_mean(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return count ? sum / (double)count : NAN;
}

double stats_deviation(const double *values, size_t count)
{
    double mean = stats_mean(values, count);
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return count > 1 ? sqrt(squares / (double)(count - 1)) : NAN;
}

double stats_robust_sigma(const double *values, size_t count, double centre)
{
    const double sigmas_per_mad = 1.4826;
    AUTO(drop_memory) double *distances = xcalloc(count, sizeof *distances);
    for (size_t i = 0; i < count; i++)
        distances[i] = fabs(values[i] - centre);
    return sigmas_per_mad * stats_median(distances, count);
}

double stats_t_tail(double t, size_t freedom)
{
    if (freedom == 0 || isnan(t))
        return NAN;
    /* With whole degrees of freedom, P(|T| < t) is a finite series in cos(angle). */
    double angle = atan(t / sqrt((double)freedom));
    bool odd = freedom % 2;
    double term = odd ? cos(angle) : 1;
    double sum = 0;
    for (size_t power = odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cos(angle) * cos(angle) * (double)(power + 1) / (double)(power + 2);
    }
    double inside = odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
    return fmax(0, (1 - inside) / 2);
}

double stats_t_quantile(double tail, size_t freedom)
{
    if (freedom == 0 || !(tail > 0 && tail <= 0.5))
        return NAN;
    /* The series takes a term for every two degrees, and beyond this many t hardly moves. */
    const size_t ample_freedom = 1000;
    double low = 0;
    double high = M_PI_2;
    for (int halving = 0; halving < 44; halving++) {
        double angle = (low + high) / 2;
        if (stats_t_tail(tan(angle), freedom < ample_freedom ? freedom : ample_freedom) > tail)
            low = angle;
        else
            high = angle;
    }
    return tan((low + high) / 2);
}

double stats_ci95(const double *values, size_t count)
{
    if (count < 2)
        return NAN;
    return stats_t_quantile(0.025, count - 1) * stats_deviation(values, count) /
           sqrt((double)count);
}

/* Moves the values below `limit` to the front and counts them. It has no branch to mispredict. */
static size_t move_lower_first(double *values, size_t count, double limit, bool equal_too)
{
    size_t moved = 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        values[i] = values[moved];
        values[moved] = value;
        moved += equal_too ? !(value > limit) : value < limit;
    }
    return moved;
}

double stats_select(double *values, size_t count, size_t rank)
{
    uint64_t seed = count;
    while (count > 1) {
        double pivot = values[random_next(&seed) % count];
        size_t lower = move_lower_first(values, count, pivot, false);
        if (rank < lower) {
            count = lower;
            continue;
        }
        if (lower == 0) {
            lower = move_lower_first(values, count, pivot, true);
            if (rank < lower)
                return pivot;
        }
        values += lower;
        count -= lower;
        rank -= lower;
    }
    return values[0];
}

double stats_select_quantile(double *values, size_t count, double fraction)
{
    if (count == 0)
        return NAN;
    double rank = fraction * (double)(count - 1);
    size_t below = (size_t)rank;
    double lower = stats_select(values, count, below);
    if (rank == (double)below)
        return lower;
    double upper = INFINITY;
    for (size_t i = below + 1; i < count; i++)
        upper = values[i] < upper ? values[i] : upper;
    return lower + (rank - (double)below) * (upper - lower);
}

double stats_select_median(double *values, size_t count)
{
    return stats_select_quantile(values, count, 0.5);
}
