/* Printing a JSON answer that has one array too long to hold in memory. */
#pragma once

#include <stdio.h>

#include "base/json.h"

/* Fills in the empty object `row`, or returns false to leave it out. */
typedef bool json_row_maker(const void *context, size_t index, json_t *row);

/* Prints what cli_print_json() would if the empty array at `key` of `answer` held the rows. */
void json_rows_print(const json_t *answer, const char *key, size_t count, json_row_maker *make,
                     const void *context, FILE *out);
