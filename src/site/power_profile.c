#include "site/power_profile.h"

#include <math.h>

#include "analysis/stats.h"
#include "base/clock.h"

/* An eighth of a second, so that readings a second apart hardly mix. */
enum { FIRST_SHIFT = 27, FEWEST_BINS = 4 };

void drop_power_profile(struct power_profile *profile)
{
    free(TAKE(profile->bins));
}

static struct power_bin *bin_at(const struct power_profile *profile, int64_t index)
{
    return &profile->bins[(size_t)index & (profile->capacity - 1)];
}

static void widen(struct power_profile *profile)
{
    struct power_profile wider = {profile->capacity,
                                  xcalloc(profile->capacity, sizeof *profile->bins),
                                  profile->shift + 1, profile->first / 2, profile->last / 2};
    for (int64_t i = profile->first; i <= profile->last; i++) {
        bin_at(&wider, i / 2)->energy_w_ns += bin_at(profile, i)->energy_w_ns;
        bin_at(&wider, i / 2)->covered_ns += bin_at(profile, i)->covered_ns;
    }
    free(profile->bins);
    profile->bins = wider.bins;
    profile->shift = wider.shift;
    profile->first = wider.first;
    profile->last = wider.last;
}

static void make_room(struct power_profile *profile, int64_t from_ns, int64_t to_ns)
{
    if (!profile->bins) {
        profile->bins = xcalloc(profile->capacity, sizeof *profile->bins);
        profile->shift = FIRST_SHIFT;
        profile->first = profile->last = from_ns >> FIRST_SHIFT;
    }
    for (;; widen(profile)) {
        int64_t first = from_ns >> profile->shift, last = (to_ns - 1) >> profile->shift;
        first = first < profile->first ? first : profile->first;
        last = last > profile->last ? last : profile->last;
        if (last - first < (int64_t)profile->capacity) {
            profile->first = first;
            profile->last = last;
            return;
        }
    }
}

static void add_level(const struct power_profile *profile, int64_t from_ns, int64_t to_ns,
                      double power_w)
{
    for (int64_t index = from_ns >> profile->shift; from_ns < to_ns; index++) {
        int64_t end_ns = (index + 1) << profile->shift;
        int64_t length_ns = (end_ns < to_ns ? end_ns : to_ns) - from_ns;
        bin_at(profile, index)->energy_w_ns += power_w * (double)length_ns;
        bin_at(profile, index)->covered_ns += length_ns;
        from_ns += length_ns;
    }
}

void power_profile_add(struct power_profile *profile, const struct power_span *span)
{
    if (span->bridged)
        return;
    make_room(profile, span->from_utc_ns, span->to_utc_ns);
    /* Each reading holds up to the middle: a line would add powers that were never read. */
    int64_t middle_ns = span->from_utc_ns + (span->to_utc_ns - span->from_utc_ns) / 2;
    add_level(profile, span->from_utc_ns, middle_ns, span->from_w);
    add_level(profile, middle_ns, span->to_utc_ns, span->to_w);
}

struct power_quantiles power_profile_quantiles(struct power_profile *profile, size_t channel_count,
                                               double least_interval_s)
{
    struct power_quantiles none = {NAN, NAN, NAN, 0};
    if (!profile->bins)
        return none;
    while (ns_to_s(INT64_C(1) << profile->shift) < least_interval_s &&
           profile->last - profile->first > 1)
        widen(profile);
    int64_t width_ns = INT64_C(1) << profile->shift;
    AUTO(drop_memory) double *means_w = xcalloc(profile->capacity, sizeof *means_w);
    size_t count = 0;
    for (int64_t i = profile->first; i <= profile->last; i++)
        if (bin_at(profile, i)->covered_ns / width_ns == (int64_t)channel_count)
            means_w[count++] = bin_at(profile, i)->energy_w_ns / (double)width_ns;
    if (count < FEWEST_BINS)
        return none;
    stats_sort(means_w, count);
    return (struct power_quantiles){stats_quantile(means_w, count, 0.5),
                                    stats_quantile(means_w, count, 0.75), ns_to_s(width_ns),
                                    ns_to_s(width_ns) * (double)count};
}

struct power_grid power_grid_over(struct period period, size_t most)
{
    static const int64_t round_s[] = {1,   2,    5,    10,    30,    60,    120,  300,
                                      600, 1800, 3600, 10800, 21600, 43200, 86400};
    int64_t least_ns = (period.to_utc_ns - period.from_utc_ns) / (int64_t)most;
    int64_t step_ns = (least_ns / (24 * NS_PER_H) + 1) * 24 * NS_PER_H;
    for (size_t i = COUNT_OF(round_s); i-- && round_s[i] * NS_PER_S >= least_ns;)
        step_ns = round_s[i] * NS_PER_S;
    int64_t from_ns = period.from_utc_ns - period.from_utc_ns % step_ns;
    return (struct power_grid){from_ns, step_ns,
                               (size_t)((period.to_utc_ns - from_ns + step_ns - 1) / step_ns)};
}

static double mean_between(const struct power_profile *profile, size_t channel_count,
                           int64_t from_ns, int64_t to_ns)
{
    int64_t width_ns = INT64_C(1) << profile->shift, known_ns = 0;
    int64_t first = from_ns >> profile->shift, last = (to_ns - 1) >> profile->shift;
    double energy_w_ns = 0;
    for (int64_t i = first > profile->first ? first : profile->first;
         i <= last && i <= profile->last; i++) {
        if (bin_at(profile, i)->covered_ns / width_ns != (int64_t)channel_count)
            continue;
        int64_t length_ns =
            (i == last ? to_ns : (i + 1) * width_ns) - (i == first ? from_ns : i * width_ns);
        energy_w_ns += bin_at(profile, i)->energy_w_ns * ((double)length_ns / (double)width_ns);
        known_ns += length_ns;
    }
    return known_ns >= (to_ns - from_ns) / 2 ? energy_w_ns / (double)known_ns : NAN;
}

void power_profile_trace(const struct power_profile *profile, size_t channel_count,
                         struct power_grid grid, double *out_w)
{
    for (size_t i = 0; i < grid.count; i++) {
        int64_t from_ns = grid.from_utc_ns + (int64_t)i * grid.step_ns;
        out_w[i] = profile->bins
                       ? mean_between(profile, channel_count, from_ns, from_ns + grid.step_ns)
                       : NAN;
    }
}
