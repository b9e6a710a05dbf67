/* The options of `energy`. */
#pragma once

#include "site/gauge.h"
#include "site/loads.h"
#include "site/weighting.h"

struct energy_args {
    const char *from, *to, *job, *site, *by, *boundary, *save;
    const char *rates[WEIGHT_COUNT]; /* by rate_kind */
    int carbon_scope;
    struct strlist racks, subsystems, nodes, channels, scales;
    int64_t servers, cores, max_gap_ns;
    const char *unit, *time_column;
    struct strlist columns, channel_columns, where;
    int64_t interleaved;
    double wrap;
    struct sheet_options sheet;
};

extern const struct option_spec energy_options[];

/* Refuses options that contradict each other, or that would have no effect. */
MUST_CHECK int energy_args_check(const struct energy_args *args, bool has_file, struct error *err);
