/* Notices a card whose decode speed follows the clock. Every step of decode reads the same
 * weights, so in steady decode the memory ratio goes with the speed; this compares it with and
 * without a lock. */
#pragma once

#include "governor/policy.h"

struct follow_watch {
    double steady_since_s, steady_mhz, least_ratio, most_ratio;
    double free_at_s, free_mhz, free_ratio; /* the last steady decode with no lock */
    double probed_at_s, probe_gap_s;        /* of lifting the lock to see that */
    double judged_until_s, back_off_s;
    bool follows;
};

struct follow_watch follow_start(void);
/* NULL, or the reason to stay at the default clock. `share` is that of compute-bound work, and
 * `unlocked` says that no lock has been asked for in a while. */
const char *follow_update(struct follow_watch *watch, const struct gpu_view *view, double share,
                          bool unlocked, double now_s);
/* While a comparison is due, a clock that is low enough to tell and costs little; else 0. */
double follow_trial_mhz(const struct follow_watch *watch, double now_s);
/* Whether a profile shows such a card. */
bool follow_in_traits(const struct clock_trait *traits, size_t count);
