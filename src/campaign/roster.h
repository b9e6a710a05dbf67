/* The nodes that a plan selects, and whether each can be used. */
#pragma once

#include "plan/plan.h"
#include "scheduler/inventory.h"

/* It points into the inventory. */
struct roster_entry {
    const struct node *node;
    const struct partition *partition; /* that its jobs go to; NULL if the scheduler has none */
    char *unavailable;                 /* NULL, or why it cannot be tested */
};

/* Starts as {0}. */
struct roster {
    struct roster_entry *entries; /* in the inventory's order */
    size_t count;
    struct strlist notes; /* sentences about what the selection leaves out */
};

/* Fails on a partition, node or feature that the cluster does not have, and if no node is left.
 * A benchmark that names such a thing is moved to the plan's faults. `reserved` holds the nodes of
 * the plan's reservation, if it has one. A sample is drawn with `plan->seed`. */
MUST_CHECK int roster_make(struct plan *plan, const struct inventory *inventory,
                           const struct strlist *reserved, struct roster *out, struct error *err);
void drop_roster(struct roster *roster);

/* NULL if it has no such node. */
const struct roster_entry *roster_find(const struct roster *roster, const char *node);

/* Whether a benchmark's own selection takes the node, and the node has what it runs on. */
bool entry_suits(const struct plan_entry *entry, const struct node *node);
/* NULL if the plan may use the node, else why not. The caller frees it. */
char *node_unavailable(const struct plan *plan, const struct node *node);
