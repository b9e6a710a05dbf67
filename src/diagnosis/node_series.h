/* Pairings rotate, so a pair has next to no history. A node's is that of all its pairs. */
#pragma once

#include "diagnosis/history.h"

struct node_series {
    struct result_series *items; /* each with a node as its target */
    size_t count;
};

/* Whether these peers are such pairs. Imported ones, and larger groups, keep their members. */
bool node_series_applies(const struct part *parts);
/* The object `names` keeps the nodes' names, which the series borrow. */
struct node_series node_series_of(const struct part *parts, size_t count, bool current_only,
                                  json_t *names);
void drop_node_series(struct node_series *nodes);
