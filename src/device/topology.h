/* Which CPUs this process may use, and how they share cores, sockets and caches. */
#pragma once

#include "device/host.h"

/* CPU numbers stay below this, which is far past any kernel's limit. */
enum { CPU_ID_LIMIT = 1 << 16 };

/* Logical CPUs, numbered as the kernel does. Starts as {0}. */
struct cpus {
    unsigned *ids;
    size_t count;
};

void drop_cpus(struct cpus *cpus);
void cpus_add(struct cpus *cpus, unsigned id);
bool cpus_has(const struct cpus *cpus, unsigned id);
/* Adds the CPUs of a kernel list such as "0-3,8", which may be empty. Fails with ERR_INPUT. */
MUST_CHECK int cpus_parse(const char *text, struct cpus *out, struct error *err);
/* The kernel's spelling, in ascending order. The caller frees it. */
NEVER_NULL char *cpus_format(const struct cpus *cpus);

/* Adds the CPUs that the calling thread may run on, in ascending order. They are always the real
 * ones, whatever $RACKDYNO_SYSROOT says. */
MUST_CHECK int cpus_allowed(struct cpus *out, struct error *err);
/* Confines the calling thread, and the threads and children that it starts, to `cpus`. */
MUST_CHECK int cpus_bind(const struct cpus *cpus, struct error *err);

/* Where a logical CPU sits. `core` is the lowest CPU of its physical core. */
struct cpu_place {
    unsigned id, core;
    int64_t socket;
};

/* A CPU that sysfs does not describe is a core of its own, on socket 0. */
struct cpu_place topology_locate(const struct host *host, unsigned cpu);

/* Fills `order` with all of `cpus`, in the order in which threads should take them: one CPU of
 * every physical core before any SMT sibling, and the sockets in turn. Returns the number of
 * physical cores. A CPU that sysfs does not describe counts as a core of its own. */
size_t topology_spread(const struct host *host, const struct cpus *cpus, struct cpus *order);

/* The sum of the distinct data caches, from level 2 up, that `cpus` can fill; 0 if sysfs names
 * none. Level 2 counts because many last-level caches hold only what it evicts. */
uint64_t topology_cache_bytes(const struct host *host, const struct cpus *cpus);
