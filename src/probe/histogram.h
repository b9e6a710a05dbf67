/* Quantiles of any number of durations, in fixed memory. */
#pragma once

#include "base/base.h"

/* Each doubling of the duration is split into 2^HISTOGRAM_STEP_BITS buckets. */
enum {
    HISTOGRAM_STEP_BITS = 7,
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_STEP_BITS) << HISTOGRAM_STEP_BITS,
};

/* Starts as {0}. */
struct histogram {
    uint64_t buckets[HISTOGRAM_BUCKETS];
    uint64_t count;
    int64_t longest_ns;
};

/* `duration_ns` must not be negative. */
void histogram_add(struct histogram *histogram, int64_t duration_ns);
/* The least duration that `fraction` of them do not exceed, within 0.4 %. NaN if there are none. */
double histogram_quantile_us(const struct histogram *histogram, double fraction);
