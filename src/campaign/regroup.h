/* Running groups again. Those of a fresh placement need not be the ones that failed. */
#pragma once

#include "campaign/placement.h"
#include "store/runs.h"

/* For a benchmark per group: places each group that lacks a good run among `earlier`, if all its
 * nodes can be used. Nodes that were in no group get one, filled up with like nodes. */
void regroup_place(struct placer *placer, const struct plan_entry *entry,
                   const struct roster *roster, const struct runs *earlier);
