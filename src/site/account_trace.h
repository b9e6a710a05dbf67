/* An account's power over time, as JSON. docs/report-energy.md lists the keys. */
#pragma once

#include "base/json.h"
#include "site/tally.h"

/* Enough for a chart as wide as a screen. */
enum { ACCOUNT_TRACE_STEPS = 400 };

/* `tally` was taken with `trace_steps`. The caller releases the result. */
NEVER_NULL json_t *account_trace(const struct tally *tally, const struct loads *loads,
                                 const struct rate *carbon);
