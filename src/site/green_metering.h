/* All channels of a submission, and the power of the whole machine that they give. */
#pragma once

#include "site/green_core.h"

enum green_phase { PHASE_CORE, PHASE_RUN, PHASE_IDLE, PHASE_WINDOW, PHASE_COUNT };

struct green_channel {
    const struct green_meter *meter;
    const struct gauge *gauge;      /* around the run; its `channel` is the name */
    const struct gauge *idle_gauge; /* NULL if there is none */
    struct green_spans spans;       /* of `gauge` */
    bool counter_unused;            /* it has one, and `gauge` is its power */
    bool steps_pooled;              /* its meter's counters are fine enough together */
    double scale;
    size_t group; /* the first channel that feeds the same nodes */
    bool device;  /* a CPU's or GPU's own sensor, by its file or as declared */
    struct green_cover covers[PHASE_COUNT];
};

/* Starts as {0}. It points into the submission. The channels are in the order of their meters. */
struct green_metering {
    const struct green_submission *submission;
    struct green_time phases[PHASE_COUNT];
    enum green_phase rated; /* what the efficiency rests on: the core phase, or a window of it */
    struct period extent;   /* of all phases but the idle one */
    struct gauges *gauges;  /* two for each meter: around the run, and idle */
    struct green_channel *channels;
    size_t channel_count;
};

/* ERR_INPUT if a channel has no reading in the core phase or is counted twice, or if a node set has
 * no meter: the sum would be wrong. Under the rules of 2014, readings that cover only a part of the
 * core phase make a window of what they hold of its middle. */
MUST_CHECK int green_metering_load(const struct green_submission *submission,
                                   const struct green_core *core, const char *workspace,
                                   struct green_metering *out, struct strlist *warnings,
                                   struct error *err);
void drop_green_metering(struct green_metering *metering);

/* `measured_w` and `loss_w` are of the measured part. All but `estimated_w` are NaN if a channel
 * is.
 */
struct green_power {
    double total_w, measured_w, loss_w, extrapolated_w, estimated_w;
};

/* From a mean power for each channel, as its meter showed it. */
struct green_power green_power_from(const struct green_metering *metering, const double *channel_w);
struct green_power green_power_in(const struct green_metering *metering, enum green_phase phase);
/* Of the conversion before a meter that shows `load_w`; 1 if nothing is to be added. */
double green_efficiency(const struct green_meter *meter, double load_w);
/* The channel's scale if that only changes the unit, by powers of 1000; else 1. */
double green_unit_scale(const struct green_channel *channel);
