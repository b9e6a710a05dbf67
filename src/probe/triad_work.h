/* One thread's part of the triad probe. Its work is counted in bytes. */
#pragma once

#include "probe/kernel.h"
#include "probe/team.h"

/* Three loads and a store. What an ordinary store reads first is not counted. */
enum { TRIAD_ELEMENT_BYTES = 4 * sizeof(double) };

struct triad_work {
    const struct kernels *kernels;
    size_t count; /* of elements in each of a thread's four arrays; a multiple of TRIAD_BLOCK */
};

/* `work` must outlive the workload. Each thread maps and first touches its own arrays. The result
 * of one pass is the `b` of the next, so the one check at the end covers every pass. */
struct workload triad_workload(const struct triad_work *work);
