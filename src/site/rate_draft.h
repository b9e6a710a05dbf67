/* What the readers of rate files share. */
#pragma once

#include "site/rate.h"

struct rate_request {
    const char *path;
    const char *part; /* the column or region after '#', or NULL */
    enum rate_kind kind;
    enum carbon_scope scope;
    const struct sheet_options *sheet;
};

/* The readers add steps in any order, with NaN where a value is missing, and with an end of 0 in
 * every step if the file gives none. They set `basis`. */
MUST_CHECK int rate_read_table(const struct rate_request *request, struct rate *out,
                               struct error *err);
/* Returns 1, or 0 with `out` untouched if the file is no reply of the British grid. */
MUST_CHECK int rate_read_grid(const struct rate_request *request, struct rate *out,
                              struct error *err);
/* Turns what a reader added into the steps that rate.h promises. */
MUST_CHECK int rate_settle(enum rate_kind kind, struct rate *rate, struct error *err);

/* What to multiply by, for the unit that `text` names among other words: 1000 for "kgCO2e/kWh".
 * 0 if it names none, and NaN if it names one that is not understood. */
double rate_unit_factor(const char *text, enum rate_kind kind);
/* ERR_INPUT if no such rate can have the value. NaN passes. */
MUST_CHECK int rate_check_value(double value, enum rate_kind kind, struct error *err);
/* Whether the highest of some intensities that came with no unit suggests kg rather than g. */
bool rate_looks_like_kg(double highest);
