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
