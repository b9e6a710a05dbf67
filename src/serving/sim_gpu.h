/* The simulated GPU: it spends time and energy, keeps to its power limit, and obeys its controller
 * late. */
#pragma once

#include "serving/sim.h"
#include "serving/sim_telemetry.h"

struct sim_gpu {
    const struct sim_setup *setup;
    struct sim_telemetry telemetry;
    double now_s, next_tick_s;
    double energy_j, megacycles, capped_s;
    double credit_j; /* what it may draw beyond the power limit */
    /* The clock that it may reach, the one that it is changing to, and the last one asked for. */
    double ceiling_mhz, coming_mhz, wanted_mhz;
    double change_at_s; /* infinite if no change is under way */
    size_t clock_changes;
    uint64_t random;
};

void sim_gpu_start(struct sim_gpu *gpu, const struct sim_setup *setup);
/* Both move `now_s` on, and call the controller on the way. */
void sim_gpu_idle(struct sim_gpu *gpu, double until_s);
void sim_gpu_work(struct sim_gpu *gpu, const struct step *step);
