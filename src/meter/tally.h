/* Summing one channel's readings over a window of time, in constant memory. No I/O. */
#pragma once

#include "base/clock.h"
#include "meter/meter.h"

/* The end of a window that has not come yet. */
#define NOT_YET INT64_MAX

/* A counter read this close to an end of the window counts as read at it. */
#define EDGE_SLACK_NS (50 * NS_PER_MS)

/* A counter that stands still for longer than this has frozen, and that time is a gap. */
#define FREEZE_NS (2 * NS_PER_S)

struct window {
    int64_t start_ns, stop_ns; /* monotonic */
    int64_t bridge_ns;         /* the longest time between values that may be interpolated */
};

struct integral {
    double sum;         /* of value x seconds */
    int64_t covered_ns; /* how much of the window `sum` stands for */
    double last;
    int64_t last_ns;
    bool started;
};

/* Starts as {0}. */
struct tally {
    struct integral counter; /* `sum` is in joules */
    struct integral power, clock, temp, util, memory_power;
    int64_t still_ns;  /* of the counter's covered time, since it last moved */
    int64_t frozen_ns; /* taken off its covered time so far */
    unsigned breaks;
    unsigned throttled; /* every bit that was seen in the window */
    const char *power_source;
    bool mirrored;
};

/* Takes readings in time order. Those outside the window only mark its ends. */
void tally_add(struct tally *tally, const struct window *window, int64_t time_ns,
               const struct reading *reading);

/* It has had a counter and no power sensor. Over a short time a sensor is the better, since a
 * counter moves in jumps. */
static inline bool tally_counts_only(const struct tally *tally)
{
    return tally->counter.started && !tally->power.started;
}

/* Call it after the last reading. It settles whether the counter ended frozen. */
void tally_finish(struct tally *tally);

struct energy {
    double energy_j;    /* over the covered time; NaN if there is none */
    double coverage;    /* 0 to 1 */
    const char *method; /* "counter", "integrated" or NULL */
};

/* From the counter, unless it stood still or integrated power covers more of the window. */
struct energy tally_energy(const struct tally *tally, int64_t elapsed_ns);
/* The mean over time; NaN unless at least half of the window is covered. */
double integral_mean(const struct integral *integral, int64_t elapsed_ns);
