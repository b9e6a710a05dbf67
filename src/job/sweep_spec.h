/* What a sweep tries, and how. The host writes it as "sweep" in campaign.json and in each job.json.
 * docs/store.md lists the keys. */
#pragma once

#include "analysis/search.h"
#include "knob/knob.h"

/* The benchmark that measures a packing sweep's baseline. It comes second in its jobs. */
#define IDLE_BENCHMARK "idle-baseline"

enum { SWEEP_MOST_SETTINGS = 2000 };

enum axis_kind { AXIS_KNOB, AXIS_PARAM, AXIS_PACKING };
/* "knob", "param", "packing", NULL. */
extern const char *const axis_kind_names[];

struct sweep_axis {
    const char *name;
    enum axis_kind kind;
    const struct knob *knob; /* NULL unless it is one */
    json_t *values;          /* as settings hold them; NULL if the device is to say */
};

/* Starts as {0}. It points into `json`. */
struct sweep_spec {
    json_t *json;
    struct sweep_axis axes[SEARCH_MAX_AXES];
    size_t axis_count;
    json_t *standard; /* the default setting: no knob, and each parameter's first value */
    int repeats, warmups;
    int64_t settle_ns;
    uint64_t seed;
    bool search;
    enum objective objective;
    double overhead_w, max_slowdown_pct; /* NaN if not given */
    bool via_srun;                       /* Slurm sets the clocks */
    double restore_clock_mhz;            /* NaN for the driver's default */
    struct strlist gpus;                 /* as given to --gpu; empty for all */
    bool typed; /* the command came from the command line, and not from a plan */
};

MUST_CHECK int sweep_spec_read(json_t *json, struct sweep_spec *out, struct error *err);
void drop_sweep_spec(struct sweep_spec *spec);

bool sweep_has_axis(const struct sweep_spec *spec, enum axis_kind kind);
bool sweep_has_knob(const struct sweep_spec *spec, bool per_gpu);
/* Whether all the GPUs of a node must have the same value of the axis at any time. */
bool sweep_axis_is_shared(const struct sweep_spec *spec, const struct sweep_axis *axis);
/* How many of the device's values to take for a knob that has no list. */
size_t sweep_values_wanted(const struct sweep_spec *spec);
/* The most settings that a target can come to, the default included. */
size_t sweep_most_settings(const struct sweep_spec *spec);
/* For messages: setting_text(), or "the default setting". The caller frees it. */
NEVER_NULL char *sweep_setting_name(const json_t *setting);
