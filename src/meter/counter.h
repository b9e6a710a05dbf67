/* Turning a hardware counter, which wraps and resets, into a total that only grows. */
#pragma once

#include "base/error.h"

/* Set the first two fields and leave the rest zero. Counts are in the hardware's unit. */
struct counter {
    uint64_t range;  /* where it wraps; 0 if it does not, or if that is unknown */
    int64_t safe_ns; /* readings further apart than this could hide a wrap; 0 for no limit */
    uint64_t total;  /* since the first reading, less what was lost in breaks */
    unsigned breaks;
    uint64_t last;
    int64_t last_mono_ns;
    bool started;
};

/* Adds the step to `raw`. If the step cannot be known it counts a break, carries on from `raw`, and
 * fails with the cause, naming no device. */
MUST_CHECK int counter_advance(struct counter *counter, uint64_t raw, int64_t now_mono_ns,
                               struct error *err);
