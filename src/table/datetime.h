/* Written dates and times. Years run from 1970 to 2199. */
#pragma once

#include "base/base.h"

#define NO_DATE INT64_MIN
/* From 1990 to 2100. A narrow range tells the epoch's unit, and keeps durations and ids out. */
#define EPOCH_FROM_S 631152000.0
#define EPOCH_UNTIL_S 4102444800.0

struct datetime {
    /* What the clock showed, in ns since 1970, if the day comes before the month and if it comes
     * after. They are equal where the order is plain, and NO_DATE for an impossible reading. */
    int64_t day_first_ns, month_first_ns;
    bool zoned;
    int64_t offset_s; /* ahead of UTC, if `zoned` */
};

/* Reads "2024-01-31T12:00:00.5+01:00", "31.01.2024 12:00", "1/31/2024 1:00 PM", "31 Jan 2024",
 * "Wed Jan 31 12:00:00 UTC 2024", "20240131T120000Z" and their like. */
MUST_CHECK bool datetime_read(const char *text, struct datetime *out);
/* Reads "+02:00", "-0530" or "+02" at `*cursor`, and moves it on. */
MUST_CHECK bool datetime_read_offset(const char **cursor, int64_t *offset_s);
