/* The changes of level in a history, also those that no finding tells of. */
#pragma once

#include "base/json.h"
#include "diagnosis/history.h"

/* Adds [index, result, time_s or null, before, after, whether it drifted] to `rows` for each change
 * of level that came before the part's present level. `peers` share the chance of a false alarm. */
void earlier_levels_add(const struct part *part, size_t index, size_t peers, json_t *rows);
/* Pairings rotate, so of peers that are pairs only the nodes have a history: that of all their
 * pairs. Adds such a row for each change in those, with the node's name in place of an index. */
void pair_levels_add(const struct part *parts, size_t count, json_t *rows);
