#pragma once

#include "base/json.h"
#include "diagnosis/history.h"

/* Adds [index, result, time_s or null, before, after, whether it drifted] to `rows` for each change
 * of level that came before the part's present level. `peers` share the chance of a false alarm. */
void earlier_levels_add(const struct part *part, size_t index, size_t peers, json_t *rows);
