/* When to start a job of steady power, so that it causes the least CO2. It does no I/O. */
#pragma once

#include "site/rate.h"

struct carbon_start {
    int64_t utc_ns;
    double g_per_kwh; /* the mean while the job runs */
};

/* NaN unless the forecast covers all of the job. */
double carbon_start_intensity(const struct rate *forecast, int64_t start_utc_ns,
                              int64_t duration_ns);
/* The best of all starts that keep the job inside `window` and clear of the forecast's gaps, and
 * the earliest of equals. False if there is none. `forecast` must be no constant. */
MUST_CHECK bool carbon_start_best(const struct rate *forecast, struct period window,
                                  int64_t duration_ns, struct carbon_start *out);
