/* What a run's CPUs and GPUs drew by their own meters, whether those are in its total or not. */
#pragma once

#include "base/json.h"

/* Summed over the run's nodes. Memory is neither, unless it is part of a module. */
struct device_draw {
    double cpu_w, gpu_w; /* NaN unless each meter measured all of the run; a module is a CPU */
    size_t gpus_read;    /* by a meter of their own, or a module's */
    size_t gpus_seen;    /* a GPU's run sees only its own */
};

/* From a result.json. */
struct device_draw device_draw_of(const json_t *result);
