/* Following the times of a table's series through the changes of daylight saving. */
#pragma once

#include "site/gauge_repeat.h"
#include "table/column.h"

/* Starts as {0}, for each series. */
struct series_clock {
    int64_t last_utc_ns, step_ns, earlier_step_ns; /* in the file's order */
    struct repeated_hour repeat;
};

/* `*utc_ns` is what `time` has just read, and becomes the moment that it means for this series.
 * ERR_INPUT if that cannot be told, or if the clocks seem to have changed in a zone where they do
 * not. */
MUST_CHECK int series_clock_take(struct series_clock *clock, const char *channel,
                                 const struct time_column *time, int64_t *utc_ns,
                                 struct error *err);
/* ERR_INPUT if the series ends before its place in a repeated hour is borne out. */
MUST_CHECK int series_clock_finish(const struct series_clock *clock, const char *channel,
                                   struct error *err);
