/* What is said of a group of peers as a whole. It covers all runs, also those left off the page. */
#pragma once

#include "diagnosis/study.h"

/* The group's identity, its figures under the names that `analyze` gives them, and `histogram`:
 * {from, width, counts[], below, above, least, most}. `parts` are its members. */
NEVER_NULL json_t *fleet_spread_json(const struct study_group *group, const struct part *parts,
                                     size_t count);
