/* Which of some like parts are behind now, going by their present levels. */
#pragma once

#include "diagnosis/history.h"

/* Fills in each part's `level`, `peer_level`, `unjudged` and `fallen`, and adds an outlier finding
 * for those that are behind, unless `findings` is NULL. If the whole group changed at `shift_ns`,
 * parts that have not run since are compared among themselves. */
void laggards_find(struct part *parts, size_t count, int64_t shift_ns, struct findings *findings);
