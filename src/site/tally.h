/* Accounting a file or a recording for some loads, in memory that does not grow with the readings.
 */
#pragma once

#include "site/gauge.h"
#include "site/loads.h"
#include "site/power_profile.h"
#include "site/weighting.h"

struct tally_request {
    const struct gauge_file *file; /* NULL for the recording */
    const char *workspace;
    const struct site *site; /* may be NULL with a file */
    struct period period;    /* an open end stands for the first or the last reading */
    int64_t max_gap_ns;      /* 0 to go by the readings' own pace */
    struct strlist scales;   /* "CHANNEL=FACTOR" */
    bool each_channel;       /* channels get quantiles too */
    size_t trace_steps;      /* about so many for the power over time; 0 for none */
    const struct weighting *weighting;
};

/* One channel, by the kind of reading that says most about the period. */
struct tally_channel {
    char *name;
    struct integral integral;
    struct weighed weighed[WEIGHT_COUNT];
    struct power_quantiles quantiles;
    bool in_total;
};

/* Starts as {0}. */
struct tally {
    struct period period;           /* closed */
    struct tally_channel *channels; /* in natural order */
    size_t channel_count;
    struct power_quantiles *quantiles; /* for each load */
    struct power_grid grid;
    double *traces_w; /* on the grid, one load after another; NULL unless asked for */
    bool device_only;
    struct strlist notes, warnings;
};

void drop_tally(struct tally *tally);
/* Adds the channels that match the patterns of `loads` to its total. ERR_INPUT also if the total
 * has no covered time, or would count something twice. */
MUST_CHECK int tally_take(const struct tally_request *request, struct loads *loads,
                          struct tally *out, struct error *err);
/* NULL if there is none. */
const struct tally_channel *tally_find(const struct tally *tally, const char *name);
