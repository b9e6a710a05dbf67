/* The total power of moment after moment, for its peak and its steady state. No I/O.
 *
 * Meters are read by different threads at different times. Each spreads what it measured over short
 * slots of time, and a slot is summed up once all have long passed it, so memory stays constant. */
#pragma once

#include "base/clock.h"

/* The peak is a mean over this long, or longer if a meter needs it. */
#define SLOT_NS (100 * NS_PER_MS)

enum strand { STRAND_POWER, STRAND_GPU_UTIL, STRAND_CPU_UTIL, STRAND_COUNT };

struct timeline_config {
    int64_t start_ns, slot_ns;
    unsigned power_channels; /* a slot counts only if all of them covered it */
    double steady_util_pct;
};

struct steady {
    double energy_j, time_s; /* of the slots that reached the threshold */
};

struct shape {
    double peak_power_w; /* NaN if no slot counted */
    struct steady by_gpu, by_cpu;
};

struct timeline;

NEVER_NULL struct timeline *timeline_new(const struct timeline_config *config);
void drop_timeline(struct timeline **timeline);
/* One channel's mean watts or per cent between two times. For any thread. */
void timeline_add(struct timeline *timeline, enum strand strand, int64_t from_ns, int64_t to_ns,
                  double mean);
/* Call it once, after the last timeline_add(). */
struct shape timeline_finish(struct timeline *timeline, int64_t stop_ns);
