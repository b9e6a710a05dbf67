/* How much more memory this process can touch without swapping or meeting the OOM killer. */
#pragma once

#include "device/host.h"

/* The least of MemAvailable and of what is left under the limits of our cgroup (version 1 or 2)
 * and of each of its ancestors. UINT64_MAX if none of them can be read. */
uint64_t headroom_bytes(const struct host *host);
