/* Holding the newest results against those of a chosen campaign, such as the acceptance run. */
#pragma once

#include "diagnosis/history.h"

/* `targets` is 0, and the rest NaN, if no target has results both then and later. */
struct comparison {
    size_t targets;
    double then, now;  /* medians over those targets */
    double change_pct; /* the median of their own changes; negative for worse */
    const char *worst_target;
    double worst_pct;
};

/* `reference` is the campaign's series, in the order of series_load(). */
struct comparison against_compare(const struct result_series *const *peers, size_t count,
                                  const struct series_set *reference);
/* Adds a change of the whole group if it has moved by `least_pct` and more than its noise, and one
 * for each target that has fallen behind the rest as an outlier would. */
void against_judge(const struct part *parts, size_t count, const struct series_set *reference,
                   const char *campaign, double least_pct, struct findings *findings);
