/* The summed power of some channels over time, in a fixed number of bins, for its quantiles. The
 * bins double in width whenever the readings outgrow them, so spans may come in any order. */
#pragma once

#include "site/integrator.h"

/* Starts as {0}, with `capacity` set to a power of two. */
struct power_profile {
    size_t capacity;
    struct power_bin {
        double energy_w_ns;
        int64_t covered_ns; /* summed over the channels */
    } * bins;
    int shift;           /* a bin is 2 to this power, in ns */
    int64_t first, last; /* the bins in use, counted from 1970 */
};

/* Leaves it empty, and ready for use. */
void drop_power_profile(struct power_profile *profile);
void power_profile_add(struct power_profile *profile, const struct power_span *span);

/* NaN where too few bins are left. */
struct power_quantiles {
    double median_w, p75_w;
    double interval_s; /* they are quantiles of the means over this long */
    double covered_s;  /* the time that they stand on */
};

/* Over the bins that all `channel_count` channels cover, merged until they last `least_interval_s`.
 */
struct power_quantiles power_profile_quantiles(struct power_profile *profile, size_t channel_count,
                                               double least_interval_s);

/* Equal steps of time. */
struct power_grid {
    int64_t from_utc_ns, step_ns;
    size_t count;
};

/* Covers a closed period with about `most` steps or fewer, of a round length. */
struct power_grid power_grid_over(struct period period, size_t most);
/* Gives each step's mean over the bins that all `channel_count` channels cover, or NaN if those
 * make up less than half of it. */
void power_profile_trace(const struct power_profile *profile, size_t channel_count,
                         struct power_grid grid, double *out_w);
