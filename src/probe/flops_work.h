/* One thread's part of the flops probe. Its work is counted in floating-point operations. */
#pragma once

#include "probe/kernel.h"
#include "probe/team.h"

struct flops_work {
    const struct kernels *kernels;
    double start[FLOPS_MAX_WIDTH], expected[FLOPS_MAX_WIDTH];
};

/* Fills `work`, which must outlive the workload. Every step is compared, bit for bit, with the
 * same recurrence worked out here in scalar code. */
struct workload flops_workload(const struct kernels *kernels, struct flops_work *work);
