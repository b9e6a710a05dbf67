/* What a meter is. Each back end is one file and one line of `meter_backends`. */
#pragma once

#include "device/gpu.h"

/* What a channel's figures are about. NODE contains all the others. A MODULE contains the PACKAGE
 * and DRAM of its place, and the modules together contain the GPUs that other back ends read.
 * PLATFORM overlaps them in ways that vary, so is never added. */
enum scope { SCOPE_NODE, SCOPE_MODULE, SCOPE_PACKAGE, SCOPE_DRAM, SCOPE_GPU, SCOPE_PLATFORM };
extern const char *const scope_names[];

struct channel {
    char id[112]; /* "rapl/package-0": unique on the node, and starts with the back end's name */
    enum scope scope;
    unsigned place;     /* the socket, or the GPU's node_index */
    bool metered;       /* it is meant to give energy or power, not only a clock or temperature */
    bool estimated;     /* from a model, not a sensor */
    bool shared;        /* others use the same part, as under MIG */
    int64_t refresh_ns; /* how often the hardware updates its energy or power */
    int64_t average_ns; /* the time that a reading is the mean of, if the hardware says; else 0 */
};

/* Why a GPU runs below its clock: bit k of `throttled` stands for name k. Ends with NULL. */
extern const char *const throttle_names[];

/* One channel at one moment. NaN is "not given". */
struct reading {
    /* Counted since the first reading. It never decreases: the back end absorbs wraps, and adds one
     * to `breaks` whenever some energy may have gone uncounted. */
    double energy_j;
    unsigned breaks;
    bool mirrored; /* the readings so far show that it repeats another channel */
    double power_w, clock_mhz, temp_c, util_pct;
    double memory_power_w; /* a part of `power_w` */
    unsigned throttled;
    bool since_last;          /* the values are means since the last reading, not of this moment */
    const char *power_source; /* static text, for a meter that has several */
};

/* A reading with nothing in it. */
struct reading reading_gap(void);
bool reading_is_gap(const struct reading *reading);

/* Channels that are read together, by one thread. What can hang alone is a meter of its own. */
struct meter {
    const struct meter_ops *ops;
    struct channel *channels; /* grown by APPEND */
    size_t channel_count;
    /* Bounds on the time between readings, which override the user's interval; 0 for none. */
    int64_t min_period_ns, max_period_ns;
    void *state;
};

/* Starts as {0}. */
struct meters {
    struct meter *items;
    size_t count;
    struct strlist warnings; /* sentences about what was left out */
    bool incomplete;         /* the last warning is of a part that counts and has no meter */
    size_t gpu_count;        /* how many GPUs they read */
};

struct meter_request {
    const struct host *host;
    const struct gpus *gpus; /* NULL for all that we may use */
    const char *argument;    /* what followed the colon in --meter; it has passed `check` */
    unsigned ordinal;        /* counts the uses of a back end that takes an argument, from 1 */
};

struct meter_ops {
    const char *name;
    bool metered; /* if it is absent, that is part of why there is no energy */
    bool reads_gpus;
    /* It overlaps the meters of the parts. Most nodes lack it or keep it for root, so it is left
     * out quietly if it cannot be opened, and with a warning if it gives no first reading. */
    bool whole_node;
    /* Unless it is named, it is tried only if this one, which comes just before, cannot open. */
    const struct meter_ops *stands_in_for;
    const char *argument_name; /* "PATH". A back end that has one is used only if it is named */
    int (*check)(const char *argument, struct error *err); /* optional; of the syntax alone */
    /* Adds at least one meter. ERR_UNAVAILABLE means "not on this node"; the message says what was
     * missing. It must not block without a deadline, and
     * keeps no pointer to its arguments: a meter that hangs outlives them. */
    int (*open)(const struct meter_request *request, struct meters *out, struct error *err);
    /* Fills in a reading for each channel; they come in as gaps. Fails if something that it should
     * give is missing, and the rest is then still good. May block for ever. */
    int (*read)(struct meter *meter, int64_t now_mono_ns, struct reading *out, struct error *err);
    /* Frees `state`. */
    void (*close)(struct meter *meter);
};

extern const struct meter_ops rapl_meter, perf_meter, nvml_meter, amdgpu_meter, command_meter,
    file_meter, cray_meter, hwmon_meter, ipmi_meter, estimate_meter, cpu_clock_meter,
    cpu_temp_meter, cpu_util_meter;
/* Ends with NULL. Of two that measure the same part, the earlier counts. */
extern const struct meter_ops *const meter_backends[];

/* The back end that a --meter value names, and its argument, which points into `spec` or is NULL.
 * Gives NULL, with ERR_INPUT, if the value is not well formed. */
const struct meter_ops *meter_find(const char *spec, const char **argument, struct error *err);

/* Adds a meter with no channels. The pointer lasts until the next call. */
NEVER_NULL struct meter *meters_add(struct meters *meters, const struct meter_ops *ops,
                                    void *state);
/* Adds a channel whose id is the back end's name, a slash and `name`. */
NEVER_NULL struct channel *meter_add_channel(struct meter *meter, const char *name,
                                             enum scope scope, unsigned place);
/* For a back end that is about to read `gpus`: passes their problems on. Fails if there is none. */
MUST_CHECK int meters_note_gpus(struct meters *meters, const struct gpus *gpus, struct error *err);
/* Closes it and leaves it zero. Does nothing to a meter that is zero. */
void drop_meter(struct meter *meter);
void drop_meters(struct meters *meters);
