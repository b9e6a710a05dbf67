/* What a node is made of: the facts that decide which nodes are alike. */
#pragma once

#include "base/json.h"
#include "device/gpu.h"

/* An object with these keys, each null if it is unknown:
 *   cpu_model, sockets, cores (physical, so that SMT does not matter), memory_bytes,
 *   gpu_model (of the first of `gpus`), gpu_count, gpu_memory_bytes,
 *   class: one line that is equal for like nodes, such as
 *          "2 x Xeon Gold 6326, 32 cores, 256 GiB, 4 x NVIDIA A100-SXM4-40GB". */
NEVER_NULL json_t *hardware_describe(const struct host *host, const struct gpus *gpus);
