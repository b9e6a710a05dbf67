/* What `check` and `analyze` both go by when they hold a target against its peers. */
#pragma once

#include "diagnosis/finding.h"

/* Why a metric says nothing about health, or NULL if it does. `typical` matters for a run time. */
const char *peers_doubt_metric(enum better better, bool is_run_time, double typical);
/* Whether one more target's power covers the same as the others', so that they may be compared: a
 * node whose CPU counters are closed to us would seem to draw less. `*common` starts as NULL. */
bool peers_metered_alike(const char **common, const char *scopes);
/* Whether to name the sound peer at `place` among the `count`, with `named` so far. They are few,
 * and spread over the group. */
bool peers_names_next(size_t place, size_t count, size_t named);
/* Words an outlier finding that has its figures. `runs` is 0 to leave their number unsaid. */
void peers_describe_outlier(struct finding *finding, size_t runs, size_t peer_count);
