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
};

/* Starts as {0}. It points into the plan, the inventory and the context. */
struct placement {
    struct placed_job *jobs; /* those of single nodes, then those of pairs */
    size_t count;
    struct strlist notes; /* sentences about benchmarks that have no target */
};

/* One job for each node runs all its benchmarks, those of its GPUs too, and one for each pair runs
 * those of the pair. Pairs are disjoint and within a partition, of like nodes where there are such.
 * A node that is left over pairs with one that already has a partner. */
struct placement placement_make(const struct plan *plan, const struct roster *roster,
                                const struct job_context *context);
void drop_placement(struct placement *placement);
