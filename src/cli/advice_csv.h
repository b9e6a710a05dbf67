/* The points of an answer, as a table. */
#pragma once

#include "base/json.h"

/* On standard output: a row for each point of each target, and a column for each name that the
 * settings use. */
void advice_print_csv(json_t *answer);
