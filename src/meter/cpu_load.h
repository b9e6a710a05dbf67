/* How busy the CPUs are, from /proc/stat. */
#pragma once

#include "device/topology.h"

struct cpu_load {
    int fd;
    struct cpus cpus; /* in ascending order; none for the whole node */
    char *buffer;
    size_t buffer_bytes;
    uint64_t busy_ticks, all_ticks;
    double util_pct;
    unsigned node_cpu_count; /* as of the last reading */
};

/* Of the whole node, or only of the CPUs that we may run on. */
MUST_CHECK int cpu_load_open(const struct host *host, bool ours_only, struct cpu_load **out,
                             struct error *err);
/* Sets `util_pct` to the mean since the last call, or since boot for the first. The kernel counts
 * in ticks of 10 ms, and the value stays as it was until one has passed. */
MUST_CHECK int cpu_load_update(struct cpu_load *load, struct error *err);
void drop_cpu_load(struct cpu_load **load);
