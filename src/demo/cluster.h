/* The simulated cluster: its nodes, its calendar and its chance. */
#pragma once

#include "base/clock.h"
#include "base/json.h"
#include "store/workspace.h"

#define DEMO_CLUSTER "demo"
#define DEMO_GPU_MODEL "Simulated GPU 80GB"
#define NS_PER_DAY (24 * NS_PER_H)
enum { DEMO_GPUS = 4, DEMO_SOCKETS = 2, DEMO_CORES = 64, DEMO_RACK_NODES = 8 };

struct demo_node {
    char name[16], rack[16];
    const char *partition;
    unsigned gpu_count;
};

/* What one run added to a node's idle power. */
struct demo_spell {
    const struct demo_node *node;
    int64_t from_utc_ns, to_utc_ns;
    double extra_w;
};

struct demo {
    const struct workspace *workspace;
    int64_t seed;
    int weeks;
    int64_t day_utc_ns;      /* the midnight that starts the day of the last check: yesterday */
    struct demo_node *nodes; /* those without GPUs first, rack by rack */
    size_t node_count, cpu_node_count;
    char *bad_link; /* a pair's name, once the last check has chosen its pairs */
    struct demo_spell *spells;
    size_t spell_count, run_count;
};

/* A quarter of the nodes, and at least four, have GPUs. */
struct demo demo_new(const struct workspace *workspace, int64_t seed, size_t node_count, int weeks);
void drop_demo(struct demo *demo);
/* The node must exist. */
NEVER_NULL const struct demo_node *demo_node_named(const struct demo *demo, const char *name);
/* The meter of its rack. The caller frees it. */
NEVER_NULL char *demo_pdu_name(const struct demo_node *node);

/* From -1 to 1 in a bell, and the same for the same seed and words. It has bounds so that no seed
 * can make a sound part look sick. */
PRINTF(2, 3) double demo_chance(const struct demo *demo, const char *format, ...);
/* The next such number of a sequence. */
double demo_chance_next(uint64_t *state);
/* Where a sequence starts, for this seed and name. */
uint64_t demo_sequence(const struct demo *demo, const char *name);

/* Write a file without waiting for the disk: a demo has thousands, and can be made again. */
MUST_CHECK int demo_write(const char *folder, const char *name, const char *text,
                          struct error *err);
MUST_CHECK int demo_write_json(const char *folder, const char *name, const json_t *json,
                               struct error *err);
