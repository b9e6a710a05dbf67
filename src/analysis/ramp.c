#include "analysis/ramp.h"

#include "analysis/stats.h"

/* Each round of the search tries this many places for either end, then looks closer. */
enum { GRID = 16 };

/* Running sums of the centred values, with which any ramp is fitted in constant time. */
struct sums {
    double plain, by_place;
};

static struct ramp fit_between(const struct sums *sums, size_t count, size_t leaves, size_t arrives)
{
    double length = (double)(arrives - leaves);
    double rising = sums[arrives].by_place - sums[leaves].by_place -
                    (double)leaves * (sums[arrives].plain - sums[leaves].plain);
    double product = rising / length - sums[arrives].plain;
    double shape_sum = (length - 1) / 2 + (double)(count - arrives);
    double shape_squares =
        (length - 1) * (2 * length - 1) / (6 * length) + (double)(count - arrives);
    double weight = shape_squares - shape_sum * shape_sum / (double)count;
    double rise = product / weight;
    double from = -rise * shape_sum / (double)count;
    return (struct ramp){leaves, arrives, from, from + rise, weight, rise * product};
}

static size_t moved(size_t place, int steps, size_t stride, size_t count)
{
    int64_t to = (int64_t)place + steps * (int64_t)stride;
    return to < 0 ? 0 : (size_t)to >= count ? count - 1 : (size_t)to;
}

struct ramp ramp_fit(const double *values, size_t count)
{
    double mean = stats_mean(values, count);
    AUTO(drop_memory) struct sums *sums = xcalloc(count + 1, sizeof *sums);
    for (size_t i = 0; i < count; i++) {
        sums[i + 1].plain = sums[i].plain + (values[i] - mean);
        sums[i + 1].by_place = sums[i].by_place + (double)i * (values[i] - mean);
    }
    struct ramp best = fit_between(sums, count, 0, count - 1);
    size_t leaves_near = count / 2;
    size_t arrives_near = count / 2;
    for (size_t stride = count / GRID + 1; stride > 0; stride = stride > 1 ? (stride + 3) / 4 : 0) {
        for (int i = -GRID / 2; i <= GRID / 2; i++) {
            for (int j = -GRID / 2; j <= GRID / 2; j++) {
                size_t leaves = moved(leaves_near, i, stride, count);
                size_t arrives = moved(arrives_near, j, stride, count);
                if (arrives < leaves + RAMP_SHORTEST)
                    continue;
                struct ramp ramp = fit_between(sums, count, leaves, arrives);
                if (ramp.explained > best.explained)
                    best = ramp;
            }
        }
        leaves_near = best.leaves;
        arrives_near = best.arrives;
    }
    best.from += mean;
    best.to += mean;
    return best;
}

double ramp_at(const struct ramp *ramp, size_t place)
{
    if (place <= ramp->leaves)
        return ramp->from;
    if (place >= ramp->arrives)
        return ramp->to;
    double part = (double)(place - ramp->leaves) / (double)(ramp->arrives - ramp->leaves);
    return ramp->from + part * (ramp->to - ramp->from);
}
