#include "store/duck.h"

#include <math.h>

#include "base/clock.h"

static int failure(const char *message, struct error *err)
{
    return error_set(err, ERR_SYSTEM, "%s", message ? message : "DuckDB gave no reason");
}

int duck_open(const char *path, bool read_only, struct duck *out, struct error *err)
{
    duckdb_config config = NULL;
    char *message = NULL;
    bool opened =
        duckdb_create_config(&config) == DuckDBSuccess &&
        duckdb_set_config(config, "access_mode", read_only ? "READ_ONLY" : "READ_WRITE") ==
            DuckDBSuccess &&
        duckdb_set_config(config, "autoinstall_known_extensions", "false") == DuckDBSuccess &&
        duckdb_open_ext(path, &out->database, config, &message) == DuckDBSuccess &&
        duckdb_connect(out->database, &out->connection) == DuckDBSuccess;
    int status = opened ? 0 : failure(message, err);
    duckdb_free(message);
    duckdb_destroy_config(&config);
    return status;
}

int duck_open_scratch(struct duck *out, struct error *err)
{
    /* With a second thread, the caller's would spin while it waited for a serial scan. */
    const char *settings = "SET temp_directory = ''; SET threads = 1";
    return duck_open(NULL, false, out, err) < 0 ? -1 : duck_execute(out, settings, err);
}

void drop_duck(struct duck *duck)
{
    duckdb_disconnect(&duck->connection);
    duckdb_close(&duck->database);
}

int duck_execute(const struct duck *duck, const char *sql, struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result result = {0};
    return duckdb_query(duck->connection, sql, &result) == DuckDBSuccess
               ? 0
               : failure(duckdb_result_error(&result), err);
}

int duck_query(const struct duck *duck, const char *sql, const char *parameter, duckdb_result *out,
               struct error *err)
{
    AUTO(duckdb_destroy_prepare) duckdb_prepared_statement statement = NULL;
    if (duckdb_prepare(duck->connection, sql, &statement) != DuckDBSuccess ||
        (parameter && duckdb_bind_varchar(statement, 1, parameter) != DuckDBSuccess))
        return failure(duckdb_prepare_error(statement), err);
    return duckdb_execute_prepared(statement, out) == DuckDBSuccess
               ? 0
               : failure(duckdb_result_error(out), err);
}

char *duck_text(duckdb_result *result, size_t column, size_t row)
{
    char *theirs = duckdb_value_varchar(result, column, row);
    char *ours = xstrdup(theirs);
    duckdb_free(theirs);
    return ours;
}

void duck_quote(struct text *sql, const char *text)
{
    text_add(sql, text ? "'" : "NULL");
    for (const char *at = text; at && *at; at++)
        text_add_bytes(sql, *at == '\'' ? "''" : at, *at == '\'' ? 2 : 1);
    text_add(sql, text ? "'" : "");
}

struct duck_rows duck_rows_begin(const struct duck *duck, const char *schema, const char *table)
{
    struct duck_rows rows = {0};
    rows.failed =
        duckdb_appender_create(duck->connection, schema, table, &rows.appender) != DuckDBSuccess;
    return rows;
}

#define TRY(rows, call) ((rows)->failed = (rows)->failed || (call) != DuckDBSuccess)

void duck_add_text(struct duck_rows *rows, const char *text)
{
    TRY(rows,
        text ? duckdb_append_varchar(rows->appender, text) : duckdb_append_null(rows->appender));
}

void duck_add_number(struct duck_rows *rows, double value)
{
    TRY(rows, isnan(value) ? duckdb_append_null(rows->appender)
                           : duckdb_append_double(rows->appender, value));
}

void duck_add_time(struct duck_rows *rows, int64_t utc_ns)
{
    duckdb_timestamp time = {utc_ns / NS_PER_US};
    TRY(rows, utc_ns ? duckdb_append_timestamp(rows->appender, time)
                     : duckdb_append_null(rows->appender));
}

void duck_add_integer(struct duck_rows *rows, int64_t value)
{
    TRY(rows, duckdb_append_int64(rows->appender, value));
}

void duck_add_bool(struct duck_rows *rows, bool value)
{
    TRY(rows, duckdb_append_bool(rows->appender, value));
}

void duck_end_row(struct duck_rows *rows)
{
    TRY(rows, duckdb_appender_end_row(rows->appender));
}

int duck_rows_end(struct duck_rows *rows, struct error *err)
{
    TRY(rows, duckdb_appender_close(rows->appender));
    int status = rows->failed ? failure(duckdb_appender_error(rows->appender), err) : 0;
    duckdb_appender_destroy(&rows->appender);
    return status;
}
