/* Carrying out decisions on one engine's GPUs, under a lease: unless actuator_apply() is called
 * again within LEASE_NS, the guardian puts the default clock back. */
#pragma once

#include <math.h>

#include "base/clock.h"
#include "governor/engines.h"
#include "knob/hold.h"

#define LEASE_NS NS_PER_S

/* Starts as {0}, which sets nothing. */
struct actuator {
    struct knob_hold *hold;
    double clock_mhz; /* in force; NaN for the default */
    int64_t renewed_mono_ns, retry_mono_ns;
    int failures_in_a_row;
};

enum actuation {
    ACTUATION_DONE,
    ACTUATION_LAPSED,  /* the lease had run out, so the default is in force */
    ACTUATION_FAILED,  /* `err` says why; the default is in force */
    ACTUATION_RESTING, /* it is too soon after a failure to try again */
    ACTUATION_BROKEN,  /* `err` says why there is no point in going on */
};

/* Adds a sentence to `notes` for each setting of a dead owner's that it restored. */
MUST_CHECK int actuator_open(const struct host *host, const struct engine *engine,
                             double restore_mhz, struct actuator *out, struct strlist *notes,
                             struct error *err);
/* NaN is the default clock. It blocks while the driver makes a change. */
MUST_CHECK enum actuation actuator_apply(struct actuator *actuator, double clock_mhz,
                                         struct error *err);
/* Restores the clocks and gives them up. */
MUST_CHECK int actuator_close(struct actuator *actuator, struct error *err);
void drop_actuator(struct actuator *actuator);

static inline bool same_clock(double a_mhz, double b_mhz)
{
    return a_mhz == b_mhz || (isnan(a_mhz) && isnan(b_mhz));
}
