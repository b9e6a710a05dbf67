/* What each column of a table of readings is for, going by its header and the first rows. */
#pragma once

#include "site/gauge.h"

struct value_column {
    size_t index;
    char unit[UNIT_SIZE]; /* "" if a column of units gives it, row by row */
    bool unit_in_cells;   /* and nowhere else, so that a bare number has none */
};

struct row_filter {
    size_t index;
    const char *value;
};

/* Starts as {0}. */
struct gauge_columns {
    size_t time;
    struct value_column *values;
    size_t value_count;
    size_t *keys; /* together they name a long table's channel */
    size_t key_count;
    struct row_filter *filters;
    size_t filter_count;
    int unit;     /* the column of units, or -1 */
    int quantity; /* a column that says what was measured, and must not vary; or -1 */
    size_t turns; /* so many unnamed channels take turns; at least 1 */
    bool nvidia_smi;
};

void drop_gauge_columns(struct gauge_columns *columns);
/* `sheet` is the open file, which only gets notes. */
MUST_CHECK int gauge_columns_find(const struct gauge_file *file, struct sheet *sheet,
                                  struct gauge_columns *out, struct error *err);
/* Whether the sheet's current row passes the filters. */
bool gauge_columns_admit(const struct gauge_columns *columns, const struct sheet *sheet);
/* The W or J in one `unit`. False if it is neither power nor energy. */
MUST_CHECK bool gauge_unit(const char *unit, enum reading_kind *kind, double *factor);
