/* The points of a curve that differ in one knob alone, and what shows along them. */
#pragma once

#include "sweep/advice_curve.h"

/* Each array has an item for each point, by ascending value of the knob. */
struct curve_line {
    size_t count;
    size_t *places; /* in the curve */
    double *values, *power_w, *perf, *achieved_mhz;
};

struct curve_lines {
    struct curve_line *items;
    size_t count;
};

void drop_curve_lines(struct curve_lines *lines);
/* `clean` leaves out the glitches that are marked. */
struct curve_lines curve_lines_along(const struct curve *curve, const struct knob *knob,
                                     bool clean);
/* The one that says most: the longest, and of those the one that reaches the highest power, which
 * the other knobs hold back least. NULL if there is none. */
const struct curve_line *curve_lines_main(const struct curve_lines *lines);

/* Along clocks and caps. A parameter may well have one value that is unlike its neighbours. */
void curve_mark_glitches(struct curve *curve);
/* Along clocks. It passes over the glitches that are marked. */
void curve_mark_plateaus(struct curve *curve);
