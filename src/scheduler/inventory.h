/* The nodes and partitions of a cluster, as its scheduler sees them. */
#pragma once

#include "base/strlist.h"

enum node_condition {
    NODE_READY,    /* idle, or busy with other jobs */
    NODE_ASLEEP,   /* powered down, or on its way down or up */
    NODE_RESERVED, /* usable only through its reservation */
    NODE_OUT,      /* drained, down, silent, or in a state that we do not know */
};

struct node {
    char *name;
    struct strlist partitions, features;
    unsigned cpu_count, gpu_count;
    enum node_condition condition;
    bool idle;   /* ready, and running no job */
    char *state; /* in words, with the administrator's reason: "drained (bad DIMM)" */
};

struct partition {
    char *name;
    bool is_default, up;
    int64_t longest_job_ns; /* 0 if there is no limit */
};

/* Starts as {0}. */
struct inventory {
    struct node *nodes; /* in natural order */
    size_t node_count;
    struct partition *partitions;
    size_t partition_count;
};

void drop_inventory(struct inventory *inventory);
/* Orders the nodes, and folds entries of one name into one that has all their partitions. */
void inventory_settle(struct inventory *inventory);
/* These give NULL if there is none. */
const struct node *inventory_node(const struct inventory *inventory, const char *name);
const struct partition *inventory_partition(const struct inventory *inventory, const char *name);
