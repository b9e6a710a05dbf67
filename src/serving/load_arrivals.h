/* The requests of a step, one after another and without end. No I/O. */
#pragma once

#include "serving/load.h"

/* Starts with `step` set and the rest 0. */
struct load_arrivals {
    const struct load_step *step;
    size_t given;
    uint64_t random;
    double last_s;
};

/* Its arrival counts from the start of the warm-up, and means nothing for LOAD_CONCURRENCY. */
struct request load_arrivals_next(struct load_arrivals *arrivals);
/* The time after which a replay at speed 1 starts again: the trace's span and one mean gap. */
double load_lap_s(const struct requests *trace);
