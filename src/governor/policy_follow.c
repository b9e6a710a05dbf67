#include "governor/policy_follow.h"

#include <math.h>

/* Longer than the driver's longest window, so that the ratio is that of this clock. */
#define STEADY_S 1.2
#define STEADY_SPREAD 0.03
#define STEADY_BUSY 0.9
#define STEADY_SHARE_MOST 0.5
/* Percents of speed lost for each percent of clock: 0.1 to 0.4 on an H100, and 0.6 to 0.9 on an
 * RTX 3090. */
#define FOLLOWS_FROM 0.5
#define CLOCK_RATIO_MOST 0.91
#define REFERENCE_LASTS_S 20.0
#define VERDICT_LASTS_S 600.0
#define PROBE_S 3.5
#define PROBE_EVERY_S 120.0

struct follow_watch follow_start(void)
{
    return (struct follow_watch){
        .steady_since_s = NAN,
        .free_at_s = -INFINITY,
        .probed_at_s = -INFINITY,
        .judged_at_s = -INFINITY,
    };
}

static bool follows(double speed_ratio, double clock_ratio)
{
    return speed_ratio < pow(clock_ratio, FOLLOWS_FROM);
}

static bool is_steady(struct follow_watch *watch, const struct gpu_view *view, double share,
                      double now_s)
{
    if (view->busy < STEADY_BUSY || share > STEADY_SHARE_MOST) {
        watch->steady_since_s = NAN;
        return false;
    }
    watch->least_ratio = fmin(watch->least_ratio, view->memory_ratio);
    watch->most_ratio = fmax(watch->most_ratio, view->memory_ratio);
    if (isnan(watch->steady_since_s) || watch->most_ratio - watch->least_ratio > STEADY_SPREAD ||
        fabs(view->clock_mhz / watch->steady_mhz - 1) > STEADY_SPREAD) {
        watch->steady_since_s = now_s;
        watch->steady_mhz = view->clock_mhz;
        watch->least_ratio = watch->most_ratio = view->memory_ratio;
    }
    return now_s - watch->steady_since_s >= STEADY_S;
}

static void take_sample(struct follow_watch *watch, const struct gpu_view *view, bool unlocked,
                        double now_s)
{
    if (unlocked) {
        watch->free_at_s = now_s;
        watch->free_mhz = view->clock_mhz;
        watch->free_ratio = view->memory_ratio;
    } else if (now_s - watch->free_at_s > REFERENCE_LASTS_S) {
        if (now_s - watch->judged_at_s > VERDICT_LASTS_S &&
            now_s - watch->probed_at_s > PROBE_EVERY_S)
            watch->probed_at_s = now_s;
    } else if (view->clock_mhz <= CLOCK_RATIO_MOST * watch->free_mhz) {
        watch->follows =
            follows(view->memory_ratio / watch->free_ratio, view->clock_mhz / watch->free_mhz);
        watch->judged_at_s = now_s;
    }
}

const char *follow_update(struct follow_watch *watch, const struct gpu_view *view, double share,
                          bool unlocked, double now_s)
{
    if (now_s - watch->judged_at_s > VERDICT_LASTS_S)
        watch->follows = false;
    if (is_steady(watch, view, share, now_s) && (unlocked || !watch->follows))
        take_sample(watch, view, unlocked, now_s);
    if (watch->follows)
        return "decode-follows-clock";
    if (now_s - watch->probed_at_s < PROBE_S && watch->free_at_s < watch->probed_at_s)
        return "probing";
    return NULL;
}

bool follow_in_traits(const struct clock_trait *traits, size_t count)
{
    /* Locks above the clock that the card reaches by itself change nothing, so the slope counts
     * from the lowest that costs no speed. */
    size_t free = count;
    for (size_t i = count; i-- > 0;) {
        if (free == count || traits[i].decode_speed >= 0.995)
            free = i;
        else if (traits[i].clock_mhz <= CLOCK_RATIO_MOST * traits[free].clock_mhz)
            return follows(traits[i].decode_speed / traits[free].decode_speed,
                           traits[i].clock_mhz / traits[free].clock_mhz);
    }
    return false;
}
