/* Keeping work near a device. */
#pragma once

#include "device/host.h"

/* Binds the calling thread, and so the children that it starts, to those of its allowed CPUs that
 * are on NUMA node `node`, and prefers that node's memory. Fails with ERR_UNAVAILABLE, changing
 * nothing, if the node is unknown or has none of the allowed CPUs. */
MUST_CHECK int numa_bind(const struct host *host, int node, struct error *err);
