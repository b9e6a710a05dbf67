#include "site/carbon_start.h"

#include <math.h>

/* Means that differ by less are equal but for rounding. */
#define SAME_G_PER_KWH 1e-7

double carbon_start_intensity(const struct rate *forecast, int64_t start_utc_ns,
                              int64_t duration_ns)
{
    double coverage;
    double mean =
        rate_mean(forecast, (struct period){start_utc_ns, start_utc_ns + duration_ns}, &coverage);
    return coverage < 1 ? NAN : mean;
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Slides the job over `stretch`, in which the forecast has no gap. Its mean is linear in the start
 * until either of its ends meets the end of a step, so the least lies at one of those starts. */
static void slide(const struct rate *forecast, struct period stretch, int64_t duration_ns,
                  struct carbon_start *best)
{
    int64_t start = stretch.from_utc_ns, last_start = stretch.to_utc_ns - duration_ns;
    long double mean = carbon_start_intensity(forecast, start, duration_ns);
    for (;;) {
        if (!(mean >= best->g_per_kwh - SAME_G_PER_KWH))
            *best = (struct carbon_start){start, (double)mean};
        if (start == last_start)
            return;
        const struct rate_step *head = &forecast->steps[rate_first_after(forecast, start)];
        const struct rate_step *tail =
            &forecast->steps[rate_first_after(forecast, start + duration_ns)];
        int64_t next = least(least(head->to_utc_ns, tail->to_utc_ns - duration_ns), last_start);
        mean += (long double)(tail->value - head->value) * (long double)(next - start) /
                (long double)duration_ns;
        start = next;
    }
}

bool carbon_start_best(const struct rate *forecast, struct period window, int64_t duration_ns,
                       struct carbon_start *out)
{
    const struct rate_step *steps = forecast->steps;
    struct carbon_start best = {0, NAN};
    for (size_t i = rate_first_after(forecast, window.from_utc_ns); i < forecast->count; i++) {
        int64_t from = steps[i].from_utc_ns;
        while (i + 1 < forecast->count && steps[i + 1].from_utc_ns == steps[i].to_utc_ns)
            i++;
        struct period stretch = {from > window.from_utc_ns ? from : window.from_utc_ns,
                                 least(steps[i].to_utc_ns, window.to_utc_ns)};
        if (stretch.to_utc_ns - stretch.from_utc_ns >= duration_ns)
            slide(forecast, stretch, duration_ns, &best);
    }
    if (isnan(best.g_per_kwh))
        return false;
    *out = (struct carbon_start){best.utc_ns,
                                 carbon_start_intensity(forecast, best.utc_ns, duration_ns)};
    return true;
}
