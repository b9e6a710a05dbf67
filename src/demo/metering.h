/* Simulated meters. Their readings go through the same trace and sums as those of real ones. */
#pragma once

#include "demo/machine.h"

struct metering {
    struct operating_point point;
    bool of_one_gpu; /* else `point` is that of each socket, and any GPUs idle */
    const struct demo *demo;
    const struct demo_node *node;
    unsigned gpu;
    int64_t start_utc_ns, elapsed_ns;
    uint64_t random;
};

/* Writes the trace, and gives what sampler_stop() would, for the caller to release. */
MUST_CHECK int metering_run(const struct metering *metering, const char *trace_path, json_t **out,
                            struct error *err);
