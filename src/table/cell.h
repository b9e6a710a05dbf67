/* What the text of one cell may mean, whatever its neighbours say. */
#pragma once

#include "base/base.h"

#define UNIT_SIZE 32

/* Empty, NA, null, NaN, a dash, a spreadsheet's #DIV/0!, nvidia-smi's [N/A], and the like. */
bool cell_is_missing(const char *text);
/* Cuts white space, no-break spaces included, from both ends, in place. */
NEVER_NULL char *cell_trim(char *text);
/* "Rack ID" gives "rack_id". The caller frees it. */
NEVER_NULL char *cell_key(const char *text);
/* Whether two names are the same but for case, spacing and punctuation. */
bool cell_names_match(const char *a, const char *b);
/* Copies with full-width forms, typographic minus signs and special spaces made ASCII. False if
 * it does not fit. */
MUST_CHECK bool cell_to_ascii(const char *text, char *out, size_t size);

struct cell_number {
    /* Its value if the decimal mark is a point, and if it is a comma; NaN where that cannot be. */
    double with_point, with_comma;
    char unit[UNIT_SIZE]; /* what follows it, or "" */
};

/* False unless it is a finite number by one of the two readings. */
MUST_CHECK bool cell_read_number(const char *text, struct cell_number *out);
