#include "analysis/correlation.h"

#include <math.h>

struct comoments comoments_of(const double *x, const double *y, size_t count)
{
    struct comoments sums = {0};
    size_t first = 0;
    while (first < count && isunordered(x[first], y[first]))
        first++;
    if (first == count)
        return sums;
    /* Measured from the first point, a constant gives exactly 0, and not a rounding error. */
    double sum_x = 0;
    double sum_y = 0;
    for (size_t i = first; i < count; i++) {
        double dx = x[i] - x[first];
        double dy = y[i] - y[first];
        if (isunordered(dx, dy))
            continue;
        sums.count++;
        sum_x += dx;
        sum_y += dy;
        sums.xx += dx * dx;
        sums.yy += dy * dy;
        sums.xy += dx * dy;
    }
    sums.mean_x = x[first] + sum_x / sums.count;
    sums.mean_y = y[first] + sum_y / sums.count;
    sums.xx -= sum_x * sum_x / sums.count;
    sums.yy -= sum_y * sum_y / sums.count;
    sums.xy -= sum_x * sum_y / sums.count;
    return sums;
}

void comoments_pool_within(struct comoments *total, struct comoments part)
{
    /* A single point says nothing once its mean is gone. */
    total->count += part.count > 1 ? part.count : 0;
    total->xx += part.xx;
    total->yy += part.yy;
    total->xy += part.xy;
}

void comoments_pool(struct comoments *total, struct comoments part)
{
    if (total->count == 0 || part.count == 0) {
        *total = total->count == 0 ? part : *total;
        return;
    }
    double count = total->count + part.count;
    double dx = part.mean_x - total->mean_x;
    double dy = part.mean_y - total->mean_y;
    double weight = total->count * part.count / count;
    *total = (struct comoments){
        .count = count,
        .mean_x = total->mean_x + dx * part.count / count,
        .mean_y = total->mean_y + dy * part.count / count,
        .xx = total->xx + part.xx + dx * dx * weight,
        .yy = total->yy + part.yy + dy * dy * weight,
        .xy = total->xy + part.xy + dx * dy * weight,
    };
}

double comoments_correlation(struct comoments sums)
{
    if (sums.count < 3 || !(sums.xx > 0) || !(sums.yy > 0))
        return NAN;
    return fmax(-1, fmin(1, sums.xy / sqrt(sums.xx) / sqrt(sums.yy)));
}
