/* Divides a row of observations into the levels that it has held. See docs/changes.md. */
#pragma once

#include "base/base.h"

/* A first level needs three observations and any later one two. */
enum { LEVELS_FEWEST_FIRST = 3, LEVELS_FEWEST_LATER = 2 };

struct level {
    size_t first;   /* the first observation that has left the level before */
    size_t reached; /* the first that is at this one; beyond `first` if it drifted here */
    double value;
};

/* Starts as {0}, and may be filled again and again. */
struct levels {
    struct level *items; /* at least one, in order of time */
    size_t count;
    size_t length; /* the number of observations */
    double noise;  /* the standard deviation of one about its level, strays apart */
    double *tamed, *fitted;
    size_t room;
};

/* `false_alarm_rate` is the chance that a steady row may be given more than one level. */
void levels_find(struct levels *levels, const double *values, size_t length, double least_pct,
                 double false_alarm_rate);
/* The observation after the last of a level. */
size_t levels_end(const struct levels *levels, size_t level);
/* Writes the value that the levels give to each observation. */
void levels_draw(const struct levels *levels, double *curve);
/* The first observation that shows where the row is now. */
size_t levels_present_start(const struct levels *levels);
void drop_levels(struct levels *levels);
