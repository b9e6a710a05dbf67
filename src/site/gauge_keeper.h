/* Gathering a scan's readings into gauges. */
#pragma once

#include "site/gauge.h"
#include "site/recording.h"

/* Starts as {0}, with `period` set. */
struct gauge_keeper {
    struct period period;
    struct kept_gauge **items;
    size_t count;
};

void drop_gauge_keeper(struct gauge_keeper *keeper);
/* These two suit a recording_visitor whose context is the keeper. */
NEVER_NULL void *gauge_keeper_begin(void *keeper, const char *channel, enum reading_kind kind);
void gauge_keeper_take(void *series, const struct site_reading *reading);
/* Moves the gauges to `out`. */
void gauge_keeper_finish(struct gauge_keeper *keeper, struct gauges *out);
