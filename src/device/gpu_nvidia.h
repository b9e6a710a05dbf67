/* Asking NVML which GPUs there are. For gpu.c. */
#pragma once

#include "device/gpu.h"

enum { MIG_INSTANCE_LIMIT = 8 };

/* A GPU that the driver counts. `node_index` and `numa_node` are not filled in. */
struct nvidia_gpu {
    struct gpu gpu;
    char instance_uuids[MIG_INSTANCE_LIMIT][96];
    bool hidden; /* we may not use it, so CUDA does not number it */
    bool failed; /* `error` says why; `gpu` holds as much as it told us */
    struct error error;
};

/* Gives an array in NVML's order, for the caller to free. Fails as nvml_open() does. */
MUST_CHECK int nvidia_gpus_query(struct nvidia_gpu **out, size_t *count, struct error *err);
