/* Reading one column of a sheet as numbers or as times. A cell such as 1,234 or 01/02/2024 is
 * settled by the rest of the file, which may be read ahead once for that. Failing that it is
 * ERR_INPUT, with the place, the cell and the option that settles it. */
#pragma once

#include "table/sheet.h"
#include "table/zone.h"

struct number_column {
    struct sheet *sheet;
    size_t index;
    char unit[UNIT_SIZE]; /* of what it gives; "" while none is known */
    bool unit_is_guess;   /* the first cell set it, so a bare number cannot be taken to have it */
    bool started;
    enum decimal decimal;
};

/* Numbers are converted to `unit`, and taken to be in it where the file names none. With NULL, the
 * unit is the header's, else the first cell's. */
struct number_column number_column(struct sheet *sheet, size_t index, const char *unit);
/* Reads the current row. A missing value gives NaN. */
MUST_CHECK int number_column_read(struct number_column *column, double *out, struct error *err);

/* Starts as {0}. */
struct time_column {
    struct sheet *sheet;
    size_t index;
    int clock_index; /* the column "time" that goes with a column "date", or -1 */
    enum date_order order;
    struct zone *zone;
    bool assumed_utc; /* a time named no zone, and neither did the user */
    /* The caller sets it to get the earlier moment of a time that came twice, and no error. */
    bool takes_repeats;

    /* Of the row last read; 0 where they do not apply. */
    int64_t local_ns;  /* what the clock showed, if the time named no zone */
    int64_t repeat_ns; /* how much later it showed that again */
};

MUST_CHECK int time_column_open(struct sheet *sheet, size_t index, struct time_column *out,
                                struct error *err);
void drop_time_column(struct time_column *column);
/* Reads the current row. A missing time, and an epoch time of 0 or -1, give 0. */
MUST_CHECK int time_column_read(struct time_column *column, int64_t *utc_ns, struct error *err);
