/* From measurements across settings to the answer of `fit` and `sweep`. It does no I/O. */
#pragma once

#include "analysis/search.h"
#include "sweep/readout.h"

/* With no repeats to judge it by, a smaller gain is taken for noise. */
#define LEAST_UNREPEATED_GAIN_PCT 1.0

struct advice_request {
    double overhead_w;       /* what the rest of the node adds to each target; NaN if not given */
    double pue;              /* NaN if not given */
    double max_slowdown_pct; /* NaN if not given */
    double power_budget_w;   /* for all targets together, at the boundary; NaN if not given */
    double window_s;         /* of packings; 0 to leave it to the data */
    bool keep_plateau;
    enum objective objective; /* what the recommendation aims at */
    bool wall_power;          /* of a stored sweep: take the power from the recorded feeds */
};

/* Fails with ERR_INPUT if an amount is out of range. */
MUST_CHECK int advice_request_check(const struct advice_request *request, struct error *err);
/* Gives the JSON answer that docs/fit.md describes, without `format_version`, for the caller to
 * release. Fails with ERR_INPUT if nothing can be said. */
MUST_CHECK int advice_make(const struct readout *readout, const struct advice_request *request,
                           json_t **out, struct error *err);
