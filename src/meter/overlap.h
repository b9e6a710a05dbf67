/* Deciding which channels may be added up. No I/O. */
#pragma once

#include "meter/worker.h"

/* What the total is to be about. */
enum extent {
    EXTENT_NODE,
    EXTENT_JOB,  /* some GPUs are other jobs', so a meter that would include them does not count */
    EXTENT_GPUS, /* only the GPUs that are read */
};

bool outcome_is_gpu(const struct outcome *outcome);
/* Some boards list a memory zone that is wired to nothing. */
bool outcome_is_dead_dram(const struct outcome *outcome);
/* `outcome` is one of `all`, which are in the order of `meter_backends`. */
bool outcome_in_total(const struct outcomes *all, const struct outcome *outcome,
                      enum extent extent);
