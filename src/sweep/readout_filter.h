/* Choosing a table's rows by COLUMN=VALUE. */
#pragma once

#include "table/sheet.h"

struct filter_term {
    size_t column;
    const char *value;
    bool met;            /* by some row so far */
    struct strlist seen; /* the column's first few values */
};

/* Starts as {0}. */
struct readout_filter {
    struct filter_term *terms;
    size_t count;
};

/* `where` holds "COLUMN=VALUE", and must outlive it. */
MUST_CHECK int readout_filter_open(const struct sheet *sheet, const struct strlist *where,
                                   struct readout_filter *out, struct error *err);
void drop_readout_filter(struct readout_filter *filter);
/* Whether the current row has, in every column named, one of the values given for it.
 * `excused`, unless NULL, marks the columns in which any value will do. */
bool readout_filter_passes(struct readout_filter *filter, const struct sheet *sheet,
                           const bool *excused);
/* After the last row: fails if a value was never met, and lists those that there are. */
MUST_CHECK int readout_filter_check(const struct readout_filter *filter, const struct sheet *sheet,
                                    struct error *err);
