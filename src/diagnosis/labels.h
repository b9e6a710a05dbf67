/* What plans and imports say about targets: their rack, cooling, partition and so on. */
#pragma once

#include "store/series.h"

/* Gives the labels of one key, for label_of() and for the caller to release. The key "node" needs
 * none. A key that no target has is ERR_INPUT. */
MUST_CHECK int labels_load(const struct duck *duck, const char *key, json_t **out,
                           struct error *err);
/* The target's own label, else that of its node, or for a pair the distinct ones of its nodes
 * joined by '+'. NULL if there is none. The caller frees it. */
char *label_of(const json_t *labels, const char *cluster, const char *target);
/* Adds the nodes of "n1", "n1/gpu2" or "n1+n2". */
void target_nodes(const char *target, struct strlist *nodes);
/* A key for what is known of a target in a benchmark. NULL counts as "". The caller frees it. */
NEVER_NULL char *subject_key(const char *cluster, const char *benchmark, const char *target);
