#include "governor/policy_follow.h"

#include "governor/policy_math.h"

/* Longer than the driver's longest window, so that the ratio is that of this clock. */
#define STEADY_S 1.2
#define STEADY_SPREAD 0.03
#define STEADY_BUSY 0.9
#define DECODE_SHARE_MOST 0.5
/* Percents of speed lost for each percent of clock: 0.1 to 0.4 on an H100, and 0.6 to 0.9 on an
 * RTX 3090. */
#define FOLLOWS_FROM 0.45
#define CLOCK_RATIO_MOST 0.91
#define TRIAL_CLOCK_RATIO 0.84
#define REFERENCE_LASTS_S 10.0
#define CLEARED_FOR_S 1800.0
/* A change of load can look the same, so a first finding is soon checked. */
#define BACK_OFF_LEAST_S 60.0
#define BACK_OFF_MOST_S 1800.0
#define PROBE_S 2.5
#define PROBE_GAP_LEAST_S 60.0

struct follow_watch follow_start(void)
{
    return (struct follow_watch){
        .steady_since_s = NAN,
        .free_at_s = -INFINITY,
        .probed_at_s = -INFINITY,
        .probe_gap_s = PROBE_GAP_LEAST_S,
        .judged_until_s = -INFINITY,
    };
}

static bool follows(double speed_ratio, double clock_ratio)
{
    return speed_ratio < pow(clock_ratio, FOLLOWS_FROM);
}

static bool is_steady(struct follow_watch *watch, const struct gpu_view *view, double now_s)
{
    if (view->busy < STEADY_BUSY) {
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

static bool backed_off(const struct follow_watch *watch, double now_s)
{
    return watch->follows && now_s < watch->judged_until_s;
}

static void judge(struct follow_watch *watch, const struct gpu_view *view, double now_s)
{
    watch->follows =
        follows(view->memory_ratio / watch->free_ratio, view->clock_mhz / watch->free_mhz);
    if (watch->follows)
        watch->back_off_s = clamped(4 * watch->back_off_s, BACK_OFF_LEAST_S, BACK_OFF_MOST_S);
    watch->judged_until_s = now_s + (watch->follows ? watch->back_off_s : CLEARED_FOR_S);
    watch->probe_gap_s = PROBE_GAP_LEAST_S;
}

/* Goes on comparing while it can, since a lower clock tells more clearly. */
static void see_locked(struct follow_watch *watch, const struct gpu_view *view, double now_s)
{
    if (now_s - watch->free_at_s <= REFERENCE_LASTS_S) {
        if (view->clock_mhz <= CLOCK_RATIO_MOST * watch->free_mhz)
            judge(watch, view, now_s);
    } else if (now_s >= watch->judged_until_s && now_s - watch->probed_at_s > watch->probe_gap_s) {
        watch->probed_at_s = now_s;
        watch->probe_gap_s = fmin(2 * watch->probe_gap_s, CLEARED_FOR_S);
    }
}

const char *follow_update(struct follow_watch *watch, const struct gpu_view *view, double share,
                          bool unlocked, double now_s)
{
    bool steady = is_steady(watch, view, now_s);
    if (steady && unlocked && share <= DECODE_SHARE_MOST) {
        watch->free_at_s = now_s;
        watch->free_mhz = view->clock_mhz;
        watch->free_ratio = watch->most_ratio; /* a short prompt only ever lowers it */
    } else if (steady && !unlocked && !backed_off(watch, now_s)) {
        see_locked(watch, view, now_s);
    }
    if (backed_off(watch, now_s))
        return "decode-follows-clock";
    if (now_s - watch->probed_at_s < PROBE_S && watch->free_at_s < watch->probed_at_s)
        return "probing";
    return NULL;
}

double follow_trial_mhz(const struct follow_watch *watch, double now_s)
{
    bool due = now_s >= watch->judged_until_s && now_s - watch->free_at_s <= REFERENCE_LASTS_S;
    return due ? TRIAL_CLOCK_RATIO * watch->free_mhz : 0;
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
