/* Settings: their order, their words, and the command that applies one. */
#pragma once

#include "base/text.h"
#include "knob/knob.h"
#include "sweep/readout.h"

/* A name that settings use. */
struct setting_axis {
    const char *name;        /* lent by the readout */
    const struct knob *knob; /* NULL for a parameter */
};

/* The parameters come first, then the knobs. */
struct setting_axes {
    struct setting_axis *items;
    size_t count;
    const struct readout *readout;
};

void drop_setting_axes(struct setting_axes *axes);
struct setting_axes setting_axes_of(const struct readout *readout);
bool setting_axes_have(const struct setting_axes *axes, enum knob_id id);

/* Ascending on each axis in turn, with an absent value last. 900 equals 900.0. `ignored` is the
 * name of an axis to pass over, or NULL. */
int setting_compare(const struct setting_axes *axes, const char *ignored, const json_t *a,
                    const json_t *b);
/* A copy in which whole numbers are integers, for the caller to release. */
NEVER_NULL json_t *setting_tidy(const json_t *setting);
/* NaN if the setting leaves the knob alone, or `knob` is NULL. */
double setting_knob_value(const json_t *setting, const struct knob *knob);
bool setting_has_knobs(const json_t *setting);
/* Adds the shell's assignment of a parameter: RACKDYNO_PARAM_NAME=VALUE. */
void setting_add_variable(struct text *line, const char *name, const char *value);

/* The caller frees what these return. */

/* "gpu-clock 1110 MHz, batch=8", or "the default". */
NEVER_NULL char *setting_words(const json_t *setting);
/* A line for a POSIX shell. `gpu` is what --gpu takes, or NULL for all that were swept. A setting
 * with no knob returns the knobs to their defaults, if `axes` has any. */
NEVER_NULL char *setting_command(const struct setting_axes *axes, const json_t *setting,
                                 const char *gpu);
