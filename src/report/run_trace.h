/* A run's trace.csv, made small enough to draw. It does no I/O. */
#pragma once

#include "base/json.h"
#include "base/text.h"

enum { RUN_TRACE_POINTS = 240 };

/* Adds to the array `channels` a {meter, quantity, samples_per_point, elapsed_ms, values} for each
 * meter's power_w, clock_mhz and temp_c. The last two are columns, as fleet_column.h packs them.
 * Beyond RUN_TRACE_POINTS samples, a point is the mean of its neighbours. A gap stays a gap. A last
 * line that is cut short is passed over; other damage is ERR_INPUT and adds nothing. */
MUST_CHECK int run_trace_add(const struct text *csv, json_t *channels, struct error *err);
