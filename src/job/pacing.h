/* When a benchmark's runs start and how long they go on: the keys of docs/burn-in.md. */
#pragma once

#include "base/fields.h"
#include "probe/probe.h"

/* Its text points into the JSON that it was read from. */
struct pacing {
    const char *at_once;   /* NULL, or a name shared with the benchmarks that run beside it */
    int64_t repeat_for_ns; /* 0 if it runs as often as the plan's "repeat" says */
    int64_t wait_ns;       /* for the other nodes; 0 if each starts by itself */
    int64_t step;          /* nodes that start at a time; 0 for all */
    int64_t every_ns;      /* from one step to the next */
};

/* Reads "at_once", "repeat_for" and "start" of a benchmark. */
struct pacing pacing_read(struct fields *fields, enum per per);
/* Whether both start and end by the same rules. */
bool pacing_agrees(const struct pacing *a, const struct pacing *b);
/* How long after the first node the one at `place` (from 0) starts. At most a year. */
int64_t pacing_delay_ns(const struct pacing *pacing, size_t place);
