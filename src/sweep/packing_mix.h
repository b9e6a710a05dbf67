/* The energy of a mix of workloads (Ding et al., Eq. 8), from the answer about their packings. */
#pragma once

#include "base/json.h"
#include "base/strlist.h"

/* A part is "KEY=VALUE,...:JOBS": so many jobs, at the most efficient point with those values. Adds
 * `mix` to each of the answer's targets, and to its top if there is one target. Fails with
 * ERR_INPUT if a part is malformed, or no target has a point with energy for every part. */
MUST_CHECK int packing_mix_add(json_t *answer, const struct strlist *parts, struct error *err);
