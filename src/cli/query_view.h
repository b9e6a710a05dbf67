/* Printing the rows of a query. */
#pragma once

#include "output/table.h"
#include "store/query.h"

/* An array of objects, keyed by column. */
NEVER_NULL json_t *query_rows_json(const struct query_answer *answer);
/* With `rounded`, numbers that are not whole get four digits. */
void query_fill_table(const struct query_answer *answer, bool rounded, struct table *table);
