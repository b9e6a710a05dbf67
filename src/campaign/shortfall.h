/* Runs that a check was to make, and of which no result is left. */
#pragma once

#include "store/runs.h"

/* runs_load() for a check that is over. What it lacks is told in `out->damaged`, since a verdict on
 * the rest would pass over those nodes in silence. */
MUST_CHECK int shortfall_load_runs(const struct workspace *workspace, const char *id,
                                   struct runs *out, struct error *err);
