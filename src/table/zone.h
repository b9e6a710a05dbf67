/* Time zones, from DuckDB's copy of their rules, so that the machine needs none. */
#pragma once

#include "base/error.h"

struct zone;

/* `name` is "UTC", an offset such as "+02:00", or a name such as "Europe/Berlin". */
MUST_CHECK int zone_open(const char *name, struct zone **out, struct error *err);
void drop_zone(struct zone **zone);
/* The two moments at which the clocks showed that time, which differ only if they repeated it.
 * Fails as zone_to_utc() does if they skipped it. */
MUST_CHECK int zone_moments(struct zone *zone, int64_t local_ns, int64_t *earlier_utc_ns,
                            int64_t *later_utc_ns, struct error *err);
/* ERR_INPUT, with a message that lacks its subject, if the clocks skipped or repeated that time. */
MUST_CHECK int zone_to_utc(struct zone *zone, int64_t local_ns, int64_t *utc_ns, struct error *err);
