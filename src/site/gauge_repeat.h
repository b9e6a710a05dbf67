/* Placing a series' readings in the hour that the clocks repeat in autumn, by their order. */
#pragma once

#include "base/base.h"

/* Starts as {0}, for each series. */
struct repeated_hour {
    enum { REPEAT_OUTSIDE, REPEAT_FIRST_PASS, REPEAT_SECOND_PASS } pass;
    int64_t last_utc_ns, step_ns;
};

/* Takes each reading in the file's order, with the two moments that its time may mean; they are
 * equal outside that hour. False unless the series runs forward and goes back there just once. */
MUST_CHECK bool repeated_hour_place(struct repeated_hour *hour, int64_t earlier_utc_ns,
                                    int64_t later_utc_ns, int64_t *utc_ns);
/* Whether the series may end here: it does not if readings were placed that nothing bears out. */
bool repeated_hour_is_settled(const struct repeated_hour *hour);
