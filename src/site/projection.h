/* A fleet's energy over a time, and what it costs in money and CO2, from figures for each server.
 * It does no I/O. */
#pragma once

#include "base/json.h"
#include "site/fleet.h"
#include "site/rate.h"

struct projection_request {
    int64_t from_utc_ns; /* 0 to take each rate's mean over all that it covers */
    int64_t duration_ns;
    struct rate rates[RATE_CARBON + 1]; /* by kind; {0} where none was given */
};

void drop_projection_request(struct projection_request *request);
/* The answer of `project`, as docs/carbon.md describes it. The caller releases it. */
NEVER_NULL json_t *projection_make(const struct fleet *fleet,
                                   const struct projection_request *request);
