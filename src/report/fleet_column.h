/* Long rows of numbers as short text, which web/fleet-data.js reads. A year of a large fleet has
 * millions of numbers, and JSON would spend three times the bytes on them.
 *
 * Each whole number is stored as its difference from the one before: 0 stands for a missing number,
 * and 1, 2, 3, 4... for 0, -1, 1, -2... That is written five bits to a character of the URL-safe
 * Base64 alphabet, the lowest first, with the sixth bit set if more follow. */
#pragma once

#include "base/json.h"

/* Starts as {0}. */
struct fleet_column {
    double *values;
    size_t count;
};

/* NaN for what is missing. */
void fleet_column_add(struct fleet_column *column, double value);
void drop_fleet_column(struct fleet_column *column);

/* {exponent, text}: the values are the text's numbers times ten to that power. The smallest keeps
 * `digits` digits, unless the largest would then need more than 14. With `digits` 0 they are
 * rounded to whole numbers. Null if all are missing. */
NEVER_NULL json_t *fleet_column_pack(const struct fleet_column *column, int digits);

/* The place of `text` in the array that is being built beside the object `places`. */
size_t fleet_word_place(json_t *places, json_t *words, const char *text);
