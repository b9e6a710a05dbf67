/* Finding the delimiter and the header of delimited text, from its first records. */
#pragma once

#include "table/sheet.h"

struct layout {
    char delimiter;
    int64_t header_line;
    int64_t units_line; /* a row of units under the header, or 0 */
};

/* Honours what `options` settles, and leaves the file where it was. */
MUST_CHECK int layout_find(FILE *file, const struct sheet_options *options, struct layout *out,
                           struct error *err);
