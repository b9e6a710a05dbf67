/* Putting the node's devices at a sweep's settings: directly, or through Slurm. */
#pragma once

#include "job/srun_clocks.h"
#include "job/sweep_targets.h"
#include "knob/hold.h"

/* Starts as {0}. */
struct sweep_control {
    const struct sweep_spec *spec;
    struct knob_hold *hold; /* NULL if no knob is set directly */
    struct srun_clocks clocks;
};

/* Claims every knob of the sweep, and changes none. `targets` must outlive it. */
MUST_CHECK int sweep_control_open(const struct sweep_spec *spec,
                                  const struct sweep_targets *targets, struct sweep_control *out,
                                  struct error *err);
/* Whether two GPUs can be at these settings at once. */
bool sweep_control_can_share(const struct sweep_spec *spec, const json_t *a, const json_t *b);
/* Sets the target's knobs that the setting names, and puts the others back. The `first` of the
 * targets that run together also sets what they share. */
MUST_CHECK int sweep_control_set(struct sweep_control *control, const struct sweep_target *target,
                                 const json_t *setting, bool first, struct error *err);
/* Call it after each run. */
void sweep_control_pause(struct sweep_control *control);
/* The child that must outlive the runs, or 0. */
pid_t sweep_control_guardian(const struct sweep_control *control);
/* Puts everything back. It may be called again. */
MUST_CHECK int sweep_control_close(struct sweep_control *control, struct error *err);
