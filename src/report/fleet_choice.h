/* Which results a page has room for. */
#pragma once

#include "diagnosis/study.h"

/* How many results of headlines, and of other metrics, are shared out evenly among the series. */
enum { FLEET_HEADLINE_RESULTS = 350000, FLEET_OTHER_RESULTS = 80000 };
/* No chart has use for more. */
enum { FLEET_RESULTS_OF_A_SERIES = 5000 };

/* For each series of the study, whether a finding names its target and benchmark. The caller frees
 * it. */
NEVER_NULL bool *fleet_suspects(const struct study *study);
/* For each series, how many of its results to show: at least one. Suspects have a share of their
 * own, so that their histories stay whole. The caller frees it. */
NEVER_NULL size_t *fleet_shares(const struct study *study);
/* The place of the `nth` of `shown` results that are spread evenly over `count`. The last is always
 * among them, and of two or more also the first. */
size_t fleet_pick(size_t nth, size_t shown, size_t count);
