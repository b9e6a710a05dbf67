/* From one series of readings to energy, in constant memory.
 *
 * Each interval between two readings is judged beside the eight before it and the eight after it.
 * Power is joined by straight lines, except across a gap. A counter's rise is spread evenly over
 * its interval. Where it falls, it has wrapped if that fits its pace, and else was reset. */
#pragma once

#include "site/reading.h"

/* So many readings beyond each end of a period bear on its energy. */
enum { INTEGRATOR_MARGIN = 9 };

/* A stretch of known power, within the period. */
struct power_span {
    int64_t from_utc_ns, to_utc_ns;
    double from_w, to_w;
    bool bridged; /* a counter's gap: its energy is known, but not when in it that was used */
};

/* What a series says about a period. */
struct integral {
    enum reading_kind kind;
    double energy_j;
    int64_t covered_ns, bridged_ns;
    double step_j;              /* a counter's smallest step, as declared or seen; else NaN */
    struct period extent;       /* of all its readings, if `seen` */
    size_t seen, readings;      /* in all, and within the period */
    size_t intervals;           /* that overlap the period; the rest count among these */
    size_t rises, falls;        /* of the value */
    size_t gaps, resets, wraps; /* a counter's gap that was bridged is none */
    size_t leaps;               /* rises that no load explains, which were left out */
};

/* Starts as {0}, with the first four set as wanted and `sum.kind`. */
struct integrator {
    struct period period;
    int64_t max_gap_ns; /* the longest interval that is no gap; 0 to go by its neighbours */
    void (*take_span)(void *context, const struct power_span *span); /* optional */
    void *context;

    struct integral sum;
    struct site_reading ring[32];
    size_t judged;
    int64_t changed_utc_ns; /* when the counter last moved */
    double usual_w;         /* its pace in the last interval that counted */
    double peak_j, fall_j;  /* where it last fell from, and how far, until it is back there */
    double last_rise_j, least_rise_j, least_change_j, declared_step_j;
    size_t stalls, moves;
};

/* Readings come in order of time. One that does not, or is negative or no number, is passed over.
 */
void integrator_add(struct integrator *self, const struct site_reading *reading);
/* Judges the last intervals. Call it once, and add nothing after it. */
struct integral integrator_finish(struct integrator *self);

/* Over the covered time; NaN if there is none. */
double integral_mean_w(const struct integral *integral);
/* Whether a counter's step is over 1 % of its energy, or it never moved. */
bool integral_is_coarse(const struct integral *integral);
bool integral_covers_as_much(const struct integral *counter, const struct integral *power);
/* Whether a channel's counter says more about a period than its power does. */
bool integral_counter_wins(const struct integral *counter, const struct integral *power);
