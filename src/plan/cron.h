/* Cron schedules, and the moments at which they fall. docs/daemon.md describes the syntax. */
#pragma once

#include "table/zone.h"

struct cron {
    int64_t every_ns; /* "@every": the multiples of this since 1970, and no field counts */
    uint64_t minutes, hours, days, months, weekdays; /* a bit for each value; Sunday is 0 */
    bool either_day; /* both day fields were restricted, so that one of them is enough */
};

/* Fails with ERR_INPUT, also for a schedule that never falls, such as one on 30 February. */
MUST_CHECK int cron_parse(const char *text, struct cron *out, struct error *err);
/* The first start that is later than `after_utc_ns`. When the clocks change, a schedule of every
 * hour goes by what they show. Any other takes a repeated time at its first coming, and a skipped
 * time at the end of the gap. */
MUST_CHECK int cron_next(const struct cron *cron, struct zone *zone, int64_t after_utc_ns,
                         int64_t *next_utc_ns, struct error *err);
