#include "site/gauge_repeat.h"

/* A row that is merely doubled or a little late would leave a hole of about the whole shift. */
static bool turns(const struct repeated_hour *hour, int64_t earlier_utc_ns, int64_t later_utc_ns)
{
    int64_t hole_ns = later_utc_ns - hour->last_utc_ns;
    return hole_ns <= (later_utc_ns - earlier_utc_ns) / 2 || hole_ns / 3 <= hour->step_ns / 2;
}

bool repeated_hour_place(struct repeated_hour *hour, int64_t earlier_utc_ns, int64_t later_utc_ns,
                         int64_t *utc_ns)
{
    int64_t shift_ns = later_utc_ns - earlier_utc_ns;
    bool involved = shift_ns || hour->pass != REPEAT_OUTSIDE;
    /* It left the hour, or came to another year's, without going back. */
    if (hour->pass == REPEAT_FIRST_PASS &&
        (!shift_ns || earlier_utc_ns - hour->last_utc_ns >= shift_ns))
        return false;
    if (!shift_ns)
        hour->pass = REPEAT_OUTSIDE;
    else if (hour->pass == REPEAT_OUTSIDE || earlier_utc_ns > hour->last_utc_ns)
        hour->pass = REPEAT_FIRST_PASS;
    else if (turns(hour, earlier_utc_ns, later_utc_ns))
        hour->pass = REPEAT_SECOND_PASS;
    *utc_ns = hour->pass == REPEAT_SECOND_PASS ? later_utc_ns : earlier_utc_ns;
    int64_t step_ns = *utc_ns - hour->last_utc_ns;
    /* Only a plain time tells the pace, and the first reading does not. */
    if (!shift_ns && step_ns > 0 && hour->last_utc_ns)
        hour->step_ns = step_ns;
    hour->last_utc_ns = *utc_ns;
    return !involved || step_ns >= 0;
}

bool repeated_hour_is_settled(const struct repeated_hour *hour)
{
    return hour->pass != REPEAT_FIRST_PASS;
}
