/* Whether a meter of the whole node can be believed for one window. No I/O. */
#pragma once

#include "meter/overlap.h"

/* Marks as `implausible`, which keeps it out of the total, each meter of the whole node that would
 * count but reads clearly less than the node's parts, or averages over more than the window. Adds a
 * sentence to `doubts` for each. */
void plausibility_judge(struct outcomes *all, enum extent extent, int64_t elapsed_ns,
                        struct strlist *doubts);
/* Adds a warning if the total is an estimate that lies clearly below the measured parts. The user
 * asked for it, so it stays. */
void plausibility_of_estimate(const struct outcomes *all, enum extent extent, int64_t elapsed_ns,
                              struct strlist *warnings);
