/* The whole machine's power over the run, and what is read from it. */
#pragma once

#include "base/text.h"
#include "site/green_metering.h"

/* At the intervals of the slowest channel. A time for which any channel is unknown has no span. */
struct green_spans green_series(const struct green_metering *metering);

/* Of all windows that Level 1 of 2014 allows. */
struct green_windows {
    double lowest_w, highest_w; /* NaN if the series covers none */
    struct period lowest;
};

struct green_windows green_windows_find(const struct green_spans *series, struct period core);

/* The series for a chart: "from", and "spans" of [from_s, to_s, power_w], merged to at most a few
 * thousand. The caller releases it. */
NEVER_NULL json_t *green_series_json(const struct green_spans *series);

/* Each adds a CSV file's text. */
void green_series_csv(const struct green_metering *metering, const struct green_spans *series,
                      struct text *out);
/* Every reading of the run and of the idle time, unscaled, with the nearest one outside each. */
void green_readings_csv(const struct green_metering *metering, struct text *out);
