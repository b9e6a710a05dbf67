/* How the results of some like parts are spread, and what they go with. */
#pragma once

#include "store/runs.h"
#include "store/series.h"

/* Pearson's r of two quantities, seen in four ways. NaN where there is too little to go on. */
struct correlation {
    enum quantity of, with;
    double pooled;   /* over all runs */
    double between;  /* over the targets' medians */
    double within;   /* after taking away each target's means */
    double snapshot; /* over each target's latest run */
    bool signs_disagree;
};

enum { CORRELATIONS = QUANTITIES * (QUANTITIES - 1) / 2 };

struct distribution {
    size_t targets, runs;
    double median, p5, p95; /* over runs */
    double within_cv_pct;   /* the median over targets of the spread of a target's runs */
    double between_cv_pct;  /* the spread of the targets' medians */
    int64_t first_utc_ns, last_utc_ns;             /* 0 if no run has a time */
    struct correlation correlations[CORRELATIONS]; /* for the quantities that were measured */
    size_t correlation_count;
};

/* `parts` are peers, ordered by target. */
struct distribution distribution_of(const struct result_series *const *parts, size_t count);

/* The median of a quantity over `count` results from `first` on; NaN if they lack it. */
double series_median(const struct result_series *series, enum quantity quantity, size_t first,
                     size_t count);
/* Likewise, of all the readings. */
struct telemetry series_telemetry(const struct result_series *series, size_t first, size_t count);
/* The median of each reading over those of `all` that have it. */
struct telemetry telemetry_median(const struct telemetry *all, size_t count);
