/* The trace file, whose columns are described in docs/measure.md.
 *
 * Rows wait in a buffer of fixed size for a thread that writes them about once a second, so a slow
 * file system never delays a reading. */
#pragma once

#include "meter/meter.h"

struct trace_row {
    int64_t elapsed_ns;
    size_t channel; /* from trace_add_channel() */
    double energy_j, power_w, clock_mhz, temp_c, util_pct, memory_power_w; /* NaN for a gap */
    unsigned throttled;
};

struct trace;

/* Replaces the file with the header line. */
MUST_CHECK int trace_open(const char *path, struct trace **out, struct error *err);
/* These two must come before the first row. Channels are numbered from 0 in the order added. */
size_t trace_add_channel(struct trace *trace, const char *id);
void trace_anchor(struct trace *trace, int64_t start_utc_ns);
/* For any thread. Never blocks on the file: rows that do not fit are lost, and counted. */
void trace_add(struct trace *trace, const struct trace_row *rows, size_t count);
/* Writes what is left, waiting a few seconds at most, and frees the trace. Fails if the file is
 * incomplete. Accepts NULL. */
MUST_CHECK int trace_close(struct trace *trace, struct error *err);
