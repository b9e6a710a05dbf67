#include "site/gauge_clock.h"

#include <time.h>

#include "base/clock.h"

/* Whether a steady series jumps by an hour in the night to a Sunday of spring or autumn. */
static bool shows_clock_change(const struct series_clock *clock, int64_t utc_ns, int64_t local_ns)
{
    int64_t due_ns = clock->last_utc_ns + (local_ns - utc_ns) + clock->step_ns;
    int64_t step_ns = clock->step_ns, slack_ns = step_ns / 2;
    if (step_ns <= 0 || step_ns > NS_PER_H ||
        llabs(llabs(utc_ns - clock->last_utc_ns - step_ns) - NS_PER_H) > slack_ns ||
        llabs(step_ns - clock->earlier_step_ns) > slack_ns ||
        (due_ns + slack_ns) / NS_PER_H == (due_ns - step_ns) / NS_PER_H)
        return false;
    time_t seconds = (due_ns + slack_ns) / NS_PER_S;
    struct tm parts;
    return gmtime_r(&seconds, &parts) && parts.tm_wday == 0 && parts.tm_hour <= 4 &&
           (parts.tm_mon == 2 || parts.tm_mon == 3 || (parts.tm_mon >= 8 && parts.tm_mon <= 10));
}

static int refuse_repeat(const char *channel, struct error *err)
{
    error_set(err, ERR_INPUT,
              "'%s' has times that came twice when the clocks went back, and the order of its rows "
              "does not tell them apart",
              channel);
    return error_hint(err, "write the offset after the times of that hour, such as +01:00, or "
                           "delete their rows, which leaves a gap");
}

int series_clock_take(struct series_clock *clock, const char *channel,
                      const struct time_column *time, int64_t *utc_ns, struct error *err)
{
    if (!repeated_hour_place(&clock->repeat, *utc_ns, *utc_ns + time->repeat_ns, utc_ns))
        return refuse_repeat(channel, err);
    bool changed = time->local_ns && shows_clock_change(clock, *utc_ns, time->local_ns);
    clock->earlier_step_ns = clock->step_ns;
    clock->step_ns = *utc_ns - clock->last_utc_ns;
    clock->last_utc_ns = *utc_ns;
    /* In a zone that the user named, a jump ahead may be a gap. One back would lose an hour. */
    if (!changed || (!time->assumed_utc && clock->step_ns >= 0))
        return 0;
    error_set(
        err, ERR_INPUT,
        "the times name no zone, and jump by an hour as if the clocks changed for daylight saving");
    return error_hint(
        err, time->assumed_utc
                 ? "name their zone with --timezone, even if it is UTC"
                 : "give --timezone the name of the zone where they did, such as Europe/Berlin");
}

int series_clock_finish(const struct series_clock *clock, const char *channel, struct error *err)
{
    return repeated_hour_is_settled(&clock->repeat) ? 0 : refuse_repeat(channel, err);
}
