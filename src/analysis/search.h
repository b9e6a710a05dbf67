/* Choosing the next setting to try, so that a few runs find the best of many. It keeps no state:
 * the same trials give the same choice, which is how a search resumes. */
#pragma once

#include "base/base.h"

enum objective { OBJECTIVE_EFFICIENCY, OBJECTIVE_EDP, OBJECTIVE_ED2P };
/* "efficiency", "edp", "ed2p", NULL. */
extern const char *const objective_names[];

enum { SEARCH_MAX_AXES = 8, SEARCH_SETTINGS_PER_AXIS = 8 };

struct search_axis {
    size_t count;
    const double *values; /* ascending; NULL for choices that have no order */
};

struct search_space {
    const struct search_axis *axes;
    size_t axis_count;
    enum objective objective;
    double max_slowdown_pct; /* against the first trial; NaN for no limit */
    size_t budget;           /* the most settings to try */
};

struct search_trial {
    size_t place[SEARCH_MAX_AXES]; /* on each axis */
    /* Means over the repeats; NaN if they failed. More `perf` is better. The power is that at the
     * user's boundary. */
    double perf, power_w;
};

/* Fills `next->place` with a setting that is not among `trials`, or returns false when the budget
 * is spent or no setting is left. The first is the top of every axis. Every axis has a value. */
bool search_next(const struct search_space *space, const struct search_trial *trials, size_t count,
                 struct search_trial *next);
