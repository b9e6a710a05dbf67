/* Filling a workspace with a simulated cluster. docs/demo.md says what it holds. */
#pragma once

#include "base/json.h"
#include "store/workspace.h"

struct demo_request {
    int64_t seed;
    int64_t nodes, weeks; /* at least 12 of each, which the planted faults need */
};

/* The workspace must come from simulated_create(). It also gets a report. `*out` says what was
 * made, for the caller to release. */
MUST_CHECK int demo_fill(const struct workspace *workspace, const struct demo_request *request,
                         json_t **out, struct error *err);
