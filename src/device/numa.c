#include "device/numa.h"

#include <limits.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "device/topology.h"

/* The raw system call spares nodes libnuma. Containers often deny it, and then first touch from
 * the bound CPUs gives nearly the same placement, so a failure is ignored. */
static void prefer_memory(size_t node)
{
    const size_t word_bits = sizeof(unsigned long) * CHAR_BIT;
    size_t words = node / word_bits + 1;
    AUTO(drop_memory) unsigned long *mask = xcalloc(words, sizeof *mask);
    mask[node / word_bits] = 1UL << (node % word_bits);
    /* The kernel reads one bit fewer than it is told. */
    (void)syscall(SYS_set_mempolicy, MPOL_PREFERRED, mask, words * word_bits + 1);
}

int numa_bind(const struct host *host, int node, struct error *err)
{
    AUTO(drop_memory) char *list = host_line(host, "sys/devices/system/node/node%d/cpulist", node);
    AUTO(drop_cpus) struct cpus local = {0};
    if (!list || cpus_parse(list, &local, err) < 0)
        return error_set(err, ERR_UNAVAILABLE, "the CPUs of NUMA node %d are unknown", node);

    AUTO(drop_cpus) struct cpus allowed = {0};
    AUTO(drop_cpus) struct cpus chosen = {0};
    if (cpus_allowed(&allowed, err) < 0)
        return -1;
    for (size_t i = 0; i < allowed.count; i++)
        if (cpus_has(&local, allowed.ids[i]))
            cpus_add(&chosen, allowed.ids[i]);
    if (!chosen.count)
        return error_set(err, ERR_UNAVAILABLE, "NUMA node %d has none of the allowed CPUs", node);
    if (cpus_bind(&chosen, err) < 0)
        return error_wrap(err, "NUMA node %d", node);
    if (!host->faked)
        prefer_memory((size_t)node);
    return 0;
}
