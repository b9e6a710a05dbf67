/* A scratch /sys and the fake NVML, for tests of devices and meters. */
#pragma once

#include "support.h"

struct fake_node {
    char *folder;
    struct host *host;
};

/* An empty tree and four GPUs. Clears the variables of Slurm, CUDA and the fake. */
struct fake_node fake_node_new(void);
void drop_fake_node(struct fake_node *node);
/* Writes one line to a file of the tree. */
PRINTF(3, 4)
void fake_write(const struct fake_node *node, const char *line, const char *path_format, ...);
/* Adds the powercap zone intel-rapl<zone>, at zero. A NULL range leaves that file out. */
void fake_zone(const struct fake_node *node, const char *zone, const char *name,
               const char *range_uj);
void fake_energy(const struct fake_node *node, const char *zone, uint64_t energy_uj);
