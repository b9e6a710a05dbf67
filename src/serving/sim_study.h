/* Default clocks, fixed clocks and the governor's modes, compared on the same simulated traffic. */
#pragma once

#include "base/json.h"
#include "governor/policy.h"
#include "serving/sim.h"

struct sim_study {
    struct sim_setup setup; /* its speed, lock and controller are ignored */
    /* Against the capacity at default clocks. Traffic of a fixed concurrency has none. */
    const double *loads_pct;
    size_t load_count;
    bool modes[MODE_PREDICTIVE + 1];
    bool fixed;       /* look for the best fixed clock */
    bool every_clock; /* among all on offer, with no short cut */
    bool capacities;  /* of the other policies too */
    const struct clock_trait *traits;
    size_t trait_count;
};

/* Adds the figures of docs/govern-simulate.md to `answer`, and their caveats to `notes`. Fails with
 * ERR_INPUT if the traffic has no capacity: if default clocks miss the limits at every rate, or at
 * none; or if it would last for months. */
MUST_CHECK int sim_study_run(const struct sim_study *study, json_t *answer, struct strlist *notes,
                             struct error *err);
