/* The targets of a sweep on this node, and the values that their devices are to take. Nothing here
 * changes a device. */
#pragma once

#include "job/benchmark.h"
#include "job/course.h"

struct sweep_target {
    /* Those that it loads or has a knob set on. They belong to `all_gpus`. */
    struct gpus gpus;
    struct course course;
};

/* Starts as {0}. */
struct sweep_targets {
    struct host *host;
    struct gpus all_gpus;
    struct sweep_target *items; /* the node, or each of the chosen GPUs */
    size_t count;
};

/* Gives each knob that has no list one from the device, and checks every value against it.
 * `gpu_count` is how many the scheduler says there are. */
MUST_CHECK int sweep_targets_open(const struct sweep_spec *spec, const struct benchmark *benchmark,
                                  unsigned gpu_count, struct sweep_targets *out, struct error *err);
void drop_sweep_targets(struct sweep_targets *targets);
/* Fails, with the remedy, unless a meter gives the power of what the sweep varies. */
MUST_CHECK int sweep_targets_check_meters(const struct sweep_targets *targets,
                                          const struct benchmark *benchmark, struct error *err);
