/* The planted faults: where each is, and from when. The models turn them into readings, and nothing
 * else tells the analysis of them. */
#pragma once

#include "demo/cluster.h"

#define DEMO_LINK_NODE "c001"

/* Weeks count from 0. */
bool fault_has_new_bios(const struct demo *demo, const struct demo_node *node, int week);
/* How far its memory has decayed, from 0 to 1. */
double fault_memory_decay(const struct demo *demo, const struct demo_node *node, int week);
bool fault_has_hot_gpu(const struct demo *demo, const struct demo_node *node, unsigned gpu,
                       int week);
bool fault_crashes(const struct demo *demo, const struct demo_node *node, int week);
bool fault_is_drained(const struct demo *demo, const struct demo_node *node, int week);

/* An array of {target, fault}. The last check must have been placed. */
NEVER_NULL json_t *faults_describe(const struct demo *demo);
