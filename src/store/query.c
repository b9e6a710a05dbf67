#include "store/query.h"

#include <string.h>

#include "base/text.h"

/* DuckDB spells each value as JSON, which covers lists, structs and whatever types it will gain. */
static const char as_json[] =
    "SELECT CASE WHEN typeof(COLUMNS(*)) = 'TIMESTAMP WITH TIME ZONE'"
    "  THEN replace(replace(to_json(COLUMNS(*))::VARCHAR, ' ', 'T'), '+00', 'Z')"
    "  ELSE to_json(COLUMNS(*))::VARCHAR END FROM query($1)";

static int refused(struct error *err)
{
    err->kind = ERR_INPUT;
    if (strstr(err->message, "read-only"))
        return error_hint(err,
                          "the store is made from the run folders, so a query can only read it");
    return error_hint(
        err, "the views are runs, results, attempts, wall_power, benchmarks and campaigns; "
             "'DESCRIBE runs' lists the columns of one");
}

static json_t *cell_value(duckdb_result *result, size_t column, size_t row, bool is_json)
{
    AUTO(drop_memory) char *text = duck_text(result, column, row);
    /* Infinity, NaN and integers past 64 bits are no JSON, and stay text. */
    json_t *value = text && is_json ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    return value ? value : json_text(text);
}

int query_run(const struct duck *duck, const char *sql, struct query_answer *out, struct error *err)
{
    AUTO(duckdb_destroy_prepare) duckdb_prepared_statement statement = NULL;
    AUTO(duckdb_destroy_result) duckdb_result result = {0};
    if (duck_execute(duck, "SET TimeZone = 'UTC'", err) < 0)
        return -1;
    /* The bare statement goes first, so that an error quotes the user's words and not ours. */
    if (duckdb_prepare(duck->connection, sql, &statement) != DuckDBSuccess) {
        error_set(err, ERR_INPUT, "%s", duckdb_prepare_error(statement));
        return refused(err);
    }
    bool selects = duckdb_prepared_statement_type(statement) == DUCKDB_STATEMENT_TYPE_SELECT &&
                   strncasecmp(sql + strspn(sql, " \t\r\n"), "PRAGMA", 6) != 0;
    if (duck_query(duck, selects ? as_json : sql, selects ? sql : NULL, &result, err) < 0)
        return refused(err);

    for (size_t column = 0; column < duckdb_column_count(&result); column++)
        strlist_add(&out->columns, duckdb_column_name(&result, column));
    out->rows = json_array();
    for (size_t row = 0, rows = duckdb_row_count(&result); row < rows; row++) {
        json_t *cells = json_array();
        for (size_t column = 0; column < out->columns.count; column++)
            json_array_append_new(cells, cell_value(&result, column, row, selects));
        json_array_append_new(out->rows, cells);
    }
    return 0;
}

void drop_query_answer(struct query_answer *answer)
{
    drop_strlist(&answer->columns);
    json_decref(answer->rows);
}
