/* Choosing among a curve's measured points, and what a choice gains against the baseline. */
#pragma once

#include "analysis/search.h"
#include "sweep/advice_curve.h"

/* Where power is counted. */
struct power_boundary {
    const char *name;  /* "device", "node" or "facility" */
    double overhead_w; /* added to the power measured */
    double factor;     /* applied to that sum */
};

double boundary_power_w(const struct power_boundary *boundary, double measured_w);

/* A curve, seen at a boundary. */
struct comparison {
    const struct curve *curve;
    struct power_boundary boundary;
    const struct curve_point *baseline; /* NULL if no point is sound */
    const char *baseline_kind;          /* "default", "top" or "fastest" */
    /* The least that noise alone could give the best of this many settings, for each objective,
     * in standard errors; and the variance of a single run's logarithm, pooled over them. */
    double selection_t, run_variance[OBJECTIVE_ED2P + 1];
};

struct comparison comparison_of(const struct curve *curve, struct power_boundary boundary);
/* Performance to the first, second or third power, over watts, as a logarithm. */
double comparison_score(const struct comparison *comparison, const struct curve_point *point,
                        enum objective objective);
/* The squared standard error of that score. */
double comparison_variance(const struct comparison *comparison, const struct curve_point *point,
                           enum objective objective);
/* In the objective: work per joule, or the inverse of EDP or ED2P. */
double comparison_gain_pct(const struct comparison *comparison, const struct curve_point *point,
                           enum objective objective);
double comparison_loss_pct(const struct comparison *comparison, const struct curve_point *point);
/* The best sound point, or NULL. `max_slowdown_pct` may be NaN. */
const struct curve_point *comparison_best(const struct comparison *comparison,
                                          enum objective objective, double max_slowdown_pct);

/* A choice as docs/fit.md describes it, for the caller to release; null if `point` is NULL. */
NEVER_NULL json_t *choice_to_json(const struct comparison *comparison,
                                  const struct curve_point *point, enum objective objective);
/* The choice to act on: the best one, unless its gain may be noise. */
NEVER_NULL json_t *choice_recommend(const struct comparison *comparison, enum objective objective,
                                    double max_slowdown_pct);
/* Adds `node` and `command`. */
void choice_put_command(json_t *object, const struct curve *curve, const json_t *setting);
