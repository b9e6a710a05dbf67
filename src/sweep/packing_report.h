/* What one target's points say, as parts of the JSON answer. */
#pragma once

#include "sweep/packing_points.h"

/* Puts "reference", each "best_..." and "recommendation" in `out`. */
void packing_report_best(const struct packing_points *points, const struct advice_request *request,
                         json_t *out);
/* Puts "baseline_active", "regression", "effects" and "points" in `out`. `idle_w` is at the points'
 * boundary. */
void packing_report_points(const struct packing_points *points, double idle_w, json_t *out);
