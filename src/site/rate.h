/* A factor that is constant or changes in steps: a PUE, a price or a carbon intensity. */
#pragma once

#include "site/reading.h"
#include "table/sheet.h"

enum rate_kind {
    RATE_PUE,
    RATE_PRICE,  /* for each kWh, in the user's currency */
    RATE_CARBON, /* g CO2eq for each kWh */
};
/* "PUE", "price", "carbon intensity". */
extern const char *const rate_kind_names[];

enum carbon_scope { CARBON_LIFE_CYCLE, CARBON_DIRECT };
/* "life-cycle", "direct", NULL. */
extern const char *const carbon_scope_names[];

/* Holds from `from_utc_ns` until just before `to_utc_ns`. */
struct rate_step {
    int64_t from_utc_ns, to_utc_ns;
    double value;
};

/* Starts as {0}. The steps are in order, and may leave gaps. A constant is one step for all time.
 */
struct rate {
    struct rate_step *steps;
    size_t count;
    char *basis;          /* for the reader: "life-cycle intensity of DE, from carbon.csv" */
    struct strlist notes; /* sentences about what was assumed or passed over */
};

/* `spec` is a number, or the path of a table, an Electricity Maps CSV or the British grid's JSON.
 * "PATH#NAME" picks a table's column or one of the grid's regions, and `scope` picks among a carbon
 * file's columns. Implausible values fail with ERR_INPUT. `sheet` may be NULL. */
MUST_CHECK int rate_load(const char *spec, enum rate_kind kind, enum carbon_scope scope,
                         const struct sheet_options *sheet, struct rate *out, struct error *err);
/* Whether rate_load() takes it for a number, as it does "250/MWh", plausible or not. */
bool rate_is_number(const char *spec, enum rate_kind kind);
void drop_rate(struct rate *rate);
/* The mean over the part of `period` that has a value, or NaN. `*coverage` is that part's share. */
double rate_mean(const struct rate *rate, struct period period, double *coverage);
/* The place of the first step that ends after that moment; `count` if none does. */
size_t rate_first_after(const struct rate *rate, int64_t utc_ns);
