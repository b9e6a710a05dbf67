/* What sets one knob on one kind of device. Each back end is a file and a line in backend.c. */
#pragma once

#include "knob/knob.h"

struct knob_device {
    const struct host *host;
    const struct gpu *gpu; /* NULL for the CPUs */
};

struct knob_ops {
    /* Gets `out` with NaN for `current` and `standard`. Bounds follow from steps, if it gives any.
     * ERR_UNAVAILABLE says why the device has no such control. */
    int (*range)(const struct knob_device *device, struct knob_range *out, struct error *err);
    /* Adds to the object `saved` all that restore() needs, which may run in another process. */
    int (*save)(const struct knob_device *device, json_t *saved, struct error *err);
    /* `value` is on offer. A failure may leave a part of the change, for restore() to undo. */
    int (*set)(const struct knob_device *device, const json_t *saved, double value,
               struct error *err);
    /* Does all that it can, even after a failure. Doing it twice does no harm. */
    int (*restore)(const struct knob_device *device, const json_t *saved, struct error *err);
};

extern const struct knob_ops nvidia_clock_knob, nvidia_power_cap_knob, amdgpu_clock_knob,
    amdgpu_power_cap_knob, cpu_clock_knob, cpu_boost_knob, cpu_uncore_knob, cpu_power_cap_knob;

NEVER_NULL const struct knob_ops *knob_backend(const struct knob *knob, const struct gpu *gpu);

struct knob_label {
    char text[160];
};

/* "gpu-clock of GPU 2", "cpu-boost". */
struct knob_label knob_label(const struct knob *knob, const struct gpu *gpu);

/* The key under which cpu-clock and cpu-boost both save the CPUs' clock limits. With boost off the
 * kernel shows a lower limit than was asked for, so the second to be taken must use the first's. */
#define SAVED_POLICIES "policies"

/* Adds SAVED_POLICIES. */
MUST_CHECK int cpu_clock_save(const struct knob_device *device, json_t *saved, struct error *err);
/* True if the driver will forget this GPU's settings as soon as no program uses it. */
bool nvidia_forgets_settings(const struct gpu *gpu);
