/* Running a user's SQL. */
#pragma once

#include "base/json.h"
#include "store/duck.h"

/* Starts as {0}. */
struct query_answer {
    struct strlist columns; /* distinct */
    json_t *rows;           /* an array of arrays; times with a zone are RFC 3339 in UTC */
};

/* Runs one statement. Whatever DuckDB objects to is ERR_INPUT. */
MUST_CHECK int query_run(const struct duck *duck, const char *sql, struct query_answer *out,
                         struct error *err);
void drop_query_answer(struct query_answer *answer);
