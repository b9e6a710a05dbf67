/* Telling from a run's telemetry whether a setting did anything. Slurm's --gpu-freq and --cpu-freq
 * fail in silence, and NVML cannot read a clock lock back. It touches no device. */
#pragma once

#include "knob/knob.h"

enum knob_effect {
    KNOB_EFFECT_UNKNOWN, /* nothing was measured, or the run would look the same either way */
    KNOB_EFFECT_SEEN,
    KNOB_EFFECT_NONE, /* the run was not at the setting, so its figures must not be filed under it
                       */
};

struct knob_outcome {
    enum knob_effect effect;
    double achieved; /* the highest mean clock or power of a device, in the knob's unit; or NaN */
    char sentence[256]; /* "gpu-clock 900 MHz had no effect: GPU-… ran at 1410 MHz" */
};

/* `telemetry` is what sampler_stop() gave for a run at `asked`. `baseline` is that of the same work
 * at the default setting, or NULL. A GPU's knob is judged on the GPU with that `uuid`, or with NULL
 * on every GPU of the telemetry; one on which it had no effect decides. */
struct knob_outcome knob_effect_judge(const struct knob *knob, double asked, const char *uuid,
                                      const json_t *telemetry, const json_t *baseline);
