/* What placing needs for benchmarks that run at once on a node, or start together across nodes. */
#pragma once

#include "campaign/placement.h"

/* Fails with ERR_INPUT if benchmarks that run at once differ in when they start or end. */
MUST_CHECK int turns_check(const struct plan *plan, struct error *err);
/* Call it once a round's jobs are placed, from the place `first` on. Each gets the benchmarks that
 * run at once with those it has, and then its `parties`. */
void turns_complete(struct placement *placement, size_t first, const struct plan *plan,
                    const struct roster *roster);
/* Sets the `parties` of every job: how many nodes of its round start a benchmark together. */
void turns_count_parties(struct placement *placement);
