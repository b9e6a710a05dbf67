#include "probe/histogram.h"

#include <math.h>

#include "base/clock.h"

enum { STEPS = 1 << HISTOGRAM_STEP_BITS };

static size_t bucket_of(uint64_t ns)
{
    if (ns < STEPS)
        return ns;
    size_t shift = (size_t)(63 - __builtin_clzll(ns) - HISTOGRAM_STEP_BITS);
    return shift * STEPS + (ns >> shift);
}

static double middle_ns(size_t bucket)
{
    if (bucket < STEPS)
        return (double)bucket;
    size_t shift = bucket / STEPS - 1;
    uint64_t width = UINT64_C(1) << shift;
    return (double)((bucket - shift * STEPS) * width) + (double)(width - 1) / 2;
}

void histogram_add(struct histogram *histogram, int64_t duration_ns)
{
    histogram->buckets[bucket_of((uint64_t)duration_ns)]++;
    histogram->count++;
    if (duration_ns > histogram->longest_ns)
        histogram->longest_ns = duration_ns;
}

double histogram_quantile_us(const struct histogram *histogram, double fraction)
{
    double rank = fmax(1, fraction * (double)histogram->count);
    uint64_t seen = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        seen += histogram->buckets[i];
        if ((double)seen >= rank)
            return fmin(middle_ns(i), (double)histogram->longest_ns) / NS_PER_US;
    }
    return NAN;
}
