/* Time zones, from DuckDB's copy of their rules, so that the machine needs none. */
#pragma once

#include "base/error.h"

struct zone;

/* `name` is "UTC", an offset such as "+02:00", or a name such as "Europe/Berlin". */
MUST_CHECK int zone_open(const char *name, struct zone **out, struct error *err);
void drop_zone(struct zone **zone);
/* ERR_INPUT, with a message that lacks its subject, if the clocks skipped or repeated that time. */
MUST_CHECK int zone_to_utc(struct zone *zone, int64_t local_ns, int64_t *utc_ns, struct error *err);
