/* Peers: the runs whose values of one metric may be compared, and how they are distributed. */
#pragma once

#include "analysis/outlier.h"
#include "store/runs.h"

/* One value of one metric. */
struct observation {
    const struct run *run;
    const struct metric *metric;
};

/* One target of a group. Its figures are medians over its runs. */
struct member {
    const char *target;
    const struct observation *observations;
    size_t count;
    double value;
    struct telemetry telemetry;
    enum standing standing;
};

struct group {
    const struct run *example; /* the benchmark, hardware and so on that all its runs share */
    const struct metric *metric;
    size_t metric_index; /* 0 for the headline */
    struct member *members;
    size_t member_count, run_count;
    double median, p5, p95;     /* over runs */
    double centre;              /* the median over members, which each is compared with */
    struct telemetry telemetry; /* medians over members */
    /* NULL, or the large group that this small one is a variant of: the same CPUs and GPUs, but
     * another count of cores or memory. That is how a node with a dead part looks, so its members
     * are held against that group, whose centre this one takes. */
    const struct group *kin;
    /* In a later round: the first round's group that each member is held against, or NULL. */
    const struct group *baseline;
    const char *unjudged; /* NULL, or why no member's standing means anything */
};

/* Starts as {0}. It points into the runs that it was made from. */
struct groups {
    struct group
        *items; /* of the first round, by benchmark, hardware and the order of the metrics */
    size_t count;
    struct group *retests; /* of later rounds, which run mostly suspects, so are no one's peers */
    size_t retest_count;
    struct observation *observations;
};

struct groups groups_make(const struct runs *runs);
void drop_groups(struct groups *groups);
