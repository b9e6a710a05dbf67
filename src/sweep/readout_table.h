/* Measurements across settings from a user's table. docs/fit-tables.md says what it takes. */
#pragma once

#include "sweep/readout.h"
#include "table/sheet.h"

enum reading {
    READING_CLOCK,
    READING_CAP,
    READING_POWER,
    READING_ENERGY,
    READING_PERF,
    READING_TIME,
    READING_ACHIEVED,
    READING_COUNT,
};

/* {0} leaves everything to the file. Errors name the options of `fit` that fill these. */
struct readout_request {
    const char *columns[READING_COUNT];     /* NULL for a usual name; "none" for no column */
    const char *units[READING_COUNT];       /* of bare numbers */
    const char *knob;                       /* "gpu", "cpu" or a knob's name */
    const char *jobs_column, *cores_column; /* in a table of packings */
    struct strlist targets, params;         /* columns */
    struct strlist where;                   /* "COLUMN=VALUE" */
    bool as_repeats; /* rows of one setting are repeats, whatever else differs */
    bool node_power;
    bool adds_pue; /* the caller will multiply the power by a PUE */
    struct sheet_options sheet;
};

/* Whether it says anything about which rows and columns to read. */
bool readout_request_selects(const struct readout_request *request);
/* Whether it says anything about clocks or caps. */
bool readout_request_names_knobs(const struct readout_request *request);
/* Fills `out`, which the caller drops even on failure. Fails with ERR_INPUT rather than guess: on
 * unlikely magnitudes, on a time taken for a rate, and on rows that mix workloads. */
MUST_CHECK int readout_table_read(const char *path, const struct readout_request *request,
                                  struct readout *out, struct error *err);
