/* The controls that rackdyno can set, and the values that a device offers. Nothing here changes a
 * device or needs root. A value is in the knob's unit; for cpu-boost it is 1 or 0. */
#pragma once

#include "base/json.h"
#include "device/gpu.h"

enum knob_id {
    KNOB_GPU_CLOCK,
    KNOB_GPU_POWER_CAP,
    KNOB_CPU_CLOCK,
    KNOB_CPU_BOOST,
    KNOB_CPU_UNCORE,
    KNOB_CPU_POWER_CAP,
    KNOB_COUNT,
};

enum knob_kind { KNOB_IS_CLOCK, KNOB_IS_CAP, KNOB_IS_SWITCH };

struct knob {
    enum knob_id id;
    const char *name; /* "gpu-clock" */
    const char *unit; /* "MHz", "W" or "" */
    enum knob_kind kind;
    bool per_gpu; /* else it is set on all the node's CPUs; a cap is then for each package */
};

extern const struct knob knobs[KNOB_COUNT];
extern const char *const knob_names[];

/* NULL if there is none. */
const struct knob *knob_named(const char *name);
/* Fails with ERR_INPUT, naming the near miss. */
MUST_CHECK int knob_find(const char *name, const struct knob **out, struct error *err);

/* Starts as {0}. */
struct knob_values {
    double *items;
    size_t count;
};

void drop_knob_values(struct knob_values *values);
/* Ascending, each value once. */
void knob_values_sort(struct knob_values *values);
/* "1110", "1.11GHz", "250W", "off". Touches no device. */
MUST_CHECK int knob_parse_value(const struct knob *knob, const char *text, double *out,
                                struct error *err);
/* "900,1005", "900:1410:30" or a mix. Ascending, each value once. */
MUST_CHECK int knob_parse_list(const struct knob *knob, const char *text, struct knob_values *out,
                               struct error *err);
/* As a setting holds it: an integer if it is whole, or "on" or "off". The caller releases it. */
NEVER_NULL json_t *knob_value_to_json(const struct knob *knob, double value);
/* NaN if it is not such a value. */
double knob_value_from_json(const struct knob *knob, const json_t *value);

struct knob_text {
    char text[40];
};

/* "1110 MHz", "off"; "-" for NaN. */
struct knob_text knob_format(const struct knob *knob, double value);

/* Starts as {0}. */
struct knob_range {
    double min, max;
    double current, standard; /* what is in force, and the maker's default; NaN if unreadable */
    struct knob_values steps; /* ascending; empty if any value within the bounds will do */
};

void drop_knob_range(struct knob_range *range);
/* `gpu` is NULL for a CPU knob. ERR_UNAVAILABLE says why the device has no such control. */
MUST_CHECK int knob_range_read(const struct host *host, const struct knob *knob,
                               const struct gpu *gpu, struct knob_range *out, struct error *err);
/* Fails with ERR_INPUT, naming the nearest values on offer. */
MUST_CHECK int knob_range_check(const struct knob *knob, const struct knob_range *range,
                                double value, struct error *err);
/* The value on offer that is closest to `value`. */
double knob_range_nearest(const struct knob_range *range, double value);
/* At most `limit` values on offer, evenly spread and ascending, both ends among them. */
struct knob_values knob_range_spread(const struct knob *knob, const struct knob_range *range,
                                     size_t limit);
