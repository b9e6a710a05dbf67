/* What a simulated node is made of, and how its parts behave under load. No I/O. */
#pragma once

#include "demo/cluster.h"

#define DEMO_CPU_IDLE_W 62.0 /* of a socket */
#define DEMO_GPU_IDLE_W 58.0
#define DEMO_GPU_TOP_MHZ 1410

enum demo_work { WORK_FLOPS, WORK_MEMORY, WORK_NETWORK, WORK_GPU };

/* A GPU, or each socket of a node, once it has warmed up. */
struct operating_point {
    double speed; /* GFLOP/s or GB/s, of the GPU or the whole node */
    double power_w, idle_power_w, clock_mhz, temp_c, util_pct;
    const char *throttled; /* one of `throttle_names`, or NULL */
};

struct operating_point machine_cpu(const struct demo *demo, const struct demo_node *node,
                                   enum demo_work work, int week);
/* `locked_mhz` is 0 for the default clock. */
struct operating_point machine_gpu(const struct demo *demo, const struct demo_node *node,
                                   unsigned gpu, double locked_mhz, int week);
/* The node's draw at the wall while its CPUs and GPUs draw `extra_w` more than at idle. */
double machine_wall_w(const struct demo_node *node, double extra_w);

/* In the forms of hardware_describe() and state_capture(). */
NEVER_NULL json_t *machine_hardware(const struct demo_node *node);
NEVER_NULL json_t *machine_state(const struct demo *demo, const struct demo_node *node, int week);
/* The caller frees it. */
NEVER_NULL char *machine_gpu_uuid(const struct demo *demo, const struct demo_node *node,
                                  unsigned gpu);
