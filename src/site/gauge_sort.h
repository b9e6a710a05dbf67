/* Sorting any number of readings by time, through an unnamed temporary file. */
#pragma once

#include "base/error.h"

struct loose_reading {
    int64_t utc_ns;
    double value;
    size_t series;
};

/* Starts as {0}, with `batch` set: the most readings to hold in memory. */
struct reading_sorter {
    size_t batch;
    struct loose_reading *held;
    size_t held_count, spilled_count;
    FILE *file;
};

void drop_reading_sorter(struct reading_sorter *sorter);
MUST_CHECK int sorter_add(struct reading_sorter *sorter, struct loose_reading reading,
                          struct error *err);
/* Gives them all, in order of time. Call it once. */
MUST_CHECK int sorter_drain(struct reading_sorter *sorter,
                            void (*take)(void *context, const struct loose_reading *reading),
                            void *context, struct error *err);
