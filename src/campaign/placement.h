/* Sharing out a plan's runs among jobs. It touches no file and asks no scheduler. */
#pragma once

#include "campaign/roster.h"
#include "job/job.h"

struct placed_job {
    struct job job; /* its `folder` is left to the campaign */
    const struct partition *partition;
    /* NULL, or why the job is not to be submitted. Its runs are then filed as untested. */
    char *skipped;
    bool unavailable; /* skipped since its node was already out of service */
    char *queued_as;  /* NULL, or the scheduler's id for it, if it was submitted earlier */
};

/* Starts as {0}. It points into the plan, the inventory and the context. */
struct placement {
    struct placed_job *jobs; /* by round; in the first, single nodes come before pairs */
    size_t count;
    struct strlist notes; /* sentences about benchmarks that have no target */
};

/* One job for each node runs all its benchmarks, those of its GPUs too, and one for each pair runs
 * those of the pair. Pairs are disjoint and within a partition, of like nodes where there are such.
 * A node that is left over pairs with one that already has a partner. Each `step` gives
 * other pairs, until all have come up. A plan that asks for all pairs gets them at once.
 * Groups are disjoint too, and of like nodes; those that are left over are untested, and each
 * `step` leaves over others. "all" is one job for each partition. */
struct placement placement_make(const struct plan *plan, const struct roster *roster,
                                const struct job_context *context, size_t step);
void drop_placement(struct placement *placement);
/* Fails with ERR_INPUT if the plan asks for all pairs, and they are more than it allows, or if
 * benchmarks that run at once differ in when they start or end. */
MUST_CHECK int placement_check_size(const struct plan *plan, const struct roster *roster,
                                    struct error *err);
/* Zero for nodes that the scheduler shows as alike. */
int placement_compare_kinds(const struct roster_entry *a, const struct roster_entry *b);

/* Adds the jobs of one round to a placement. */
struct placer {
    const struct job_context *context;
    int round;
    struct placement *out;
    json_t *jobs; /* maps "n1" or "n1+n2" to the number of its job */
};

struct placer placer_begin(const struct job_context *context, int round, struct placement *out);
void drop_placer(struct placer *placer);
/* As placer_add(), for any number of nodes of one partition. */
void placer_add_group(struct placer *placer, const struct benchmark *benchmark,
                      const struct roster_entry *const *nodes, size_t count);
/* Has the round's job on these nodes run the benchmark, once. `b` is NULL for a single node.
 * All calls for one benchmark must come together. */
void placer_add(struct placer *placer, const struct benchmark *benchmark,
                const struct roster_entry *a, const struct roster_entry *b);
