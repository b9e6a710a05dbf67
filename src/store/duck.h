/* DuckDB's C interface, with our errors and clean-up. */
#pragma once

#include <duckdb.h>

#include "base/error.h"
#include "base/text.h"

/* Starts as {0}. */
struct duck {
    duckdb_database database;
    duckdb_connection connection;
};

/* Opens the file, making it unless `read_only`. It never downloads an extension. */
MUST_CHECK int duck_open(const char *path, bool read_only, struct duck *out, struct error *err);
/* Opens an empty database in memory, which has one thread and never spills to disk. */
MUST_CHECK int duck_open_scratch(struct duck *out, struct error *err);
void drop_duck(struct duck *duck);

/* Runs statements whose rows nobody wants. */
MUST_CHECK int duck_execute(const struct duck *duck, const char *sql, struct error *err);
/* Runs one statement, with `parameter` as its $1 unless that is NULL. `out` starts as {0}, and
 * needs duckdb_destroy_result() even after a failure. */
MUST_CHECK int duck_query(const struct duck *duck, const char *sql, const char *parameter,
                          duckdb_result *out, struct error *err);
/* A value of a simple type as text, or NULL for NULL. The caller frees it. */
char *duck_text(duckdb_result *result, size_t column, size_t row);

/* Adds `text` as an SQL string, or NULL for NULL. */
void duck_quote(struct text *sql, const char *text);

/* Adds rows to one table. The first failure sticks, and duck_rows_end() reports it. */
struct duck_rows {
    duckdb_appender appender;
    bool failed;
};

struct duck_rows duck_rows_begin(const struct duck *duck, const char *schema, const char *table);
/* NULL, NaN and a time of 0 become SQL's NULL. */
void duck_add_text(struct duck_rows *rows, const char *text);
void duck_add_number(struct duck_rows *rows, double value);
void duck_add_time(struct duck_rows *rows, int64_t utc_ns);
void duck_add_integer(struct duck_rows *rows, int64_t value);
void duck_add_bool(struct duck_rows *rows, bool value);
void duck_end_row(struct duck_rows *rows);
MUST_CHECK int duck_rows_end(struct duck_rows *rows, struct error *err);
