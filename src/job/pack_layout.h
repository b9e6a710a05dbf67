/* Which CPUs each job of a packing gets. It reads no file and binds nothing. */
#pragma once

#include "base/json.h"
#include "device/topology.h"

enum { PACK_COUNT_LIMIT = 4096 };

enum pinning { PIN_COMPACT, PIN_SPREAD, PIN_NONE };
extern const char *const pinning_names[];

/* SMT_AS_NEEDED takes a second thread of a core only when every core is in use. */
enum smt { SMT_ON, SMT_OFF, SMT_AS_NEEDED };
/* "on", "off", NULL. */
extern const char *const smt_names[];

struct pack_shape {
    size_t jobs;
    size_t cores; /* of each job; 0 for an equal share */
    enum smt smt;
    enum pinning pinning;
    int64_t stagger_ns;
    bool everything; /* one job on all the CPUs, as without packing */
};

/* Starts as {0}. */
struct pack_layout {
    struct cpus *cpus; /* for each job */
    size_t jobs;
    size_t cores, threads;   /* what each job is told */
    size_t threads_per_core; /* the most that any core runs */
    size_t sockets;          /* in use */
};

void drop_pack_layout(struct pack_layout *layout);
/* Fails with ERR_UNAVAILABLE if the shape does not fit the `count` allowed CPUs. */
MUST_CHECK int pack_layout_make(const struct cpu_place *allowed, size_t count,
                                const struct pack_shape *shape, struct pack_layout *out,
                                struct error *err);
