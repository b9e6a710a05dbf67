/* Parquet, which DuckDB streams as text. That keeps every digit. */
#include <string.h>

#include "store/duck.h"
#include "table/sheet_format.h"

struct parquet {
    struct duck duck;
    duckdb_prepared_statement statement;
    duckdb_result result;
    duckdb_data_chunk chunk;
    size_t row, rows; /* in the chunk */
    struct parquet_column {
        bool numeric;
        duckdb_string_t *texts;
        uint64_t *validity;
        struct text cell;
    } * columns;
    size_t count;
};

static int damaged(const char *reason, struct error *err)
{
    error_set(err, ERR_INPUT, "cannot read it as Parquet: %.300s",
              reason ? reason : "it is damaged");
    return error_hint(err, "export or copy it again");
}

static bool is_numeric(duckdb_type type)
{
    return (type >= DUCKDB_TYPE_TINYINT && type <= DUCKDB_TYPE_DOUBLE) ||
           type == DUCKDB_TYPE_DECIMAL || type == DUCKDB_TYPE_TIMESTAMP_TZ;
}

static int parquet_open(struct sheet *sheet, FILE *file, struct error *err)
{
    struct parquet *parquet = sheet->state = xcalloc(1, sizeof *parquet);
    /* By its descriptor, since DuckDB would take a name for a pattern or an address. */
    AUTO(drop_memory) char *source = xformat("read_parquet('/proc/self/fd/%d')", fileno(file));
    AUTO(drop_memory) char *describe = xformat("FROM %s LIMIT 0", source);
    AUTO(duckdb_destroy_result) duckdb_result head = {0};
    AUTO(drop_text) struct text sql = {0};
    sheet->place_word = "row";
    if (duck_open_scratch(&parquet->duck, err) < 0)
        return -1;
    if (duck_query(&parquet->duck, describe, NULL, &head, err) < 0)
        return damaged(duckdb_result_error(&head), err);
    for (size_t i = 0; i < duckdb_column_count(&head); i++) {
        duckdb_type type = duckdb_column_type(&head, i);
        sheet_add_column(sheet, duckdb_column_name(&head, i));
        APPEND(parquet->columns, parquet->count)->numeric = is_numeric(type);
        text_format(&sql, "%s %s(#%zu)::VARCHAR", i ? "," : "SELECT",
                    type == DUCKDB_TYPE_TIMESTAMP_TZ ? "epoch_us" : "", i + 1);
    }
    text_format(&sql, " FROM %s", source);
    if (duckdb_prepare(parquet->duck.connection, text_str(&sql), &parquet->statement) !=
        DuckDBSuccess)
        return damaged(duckdb_prepare_error(parquet->statement), err);
    if (duckdb_execute_prepared_streaming(parquet->statement, &parquet->result) != DuckDBSuccess)
        return damaged(duckdb_result_error(&parquet->result), err);
    return 0;
}

static bool fetch(struct parquet *parquet)
{
    duckdb_destroy_data_chunk(&parquet->chunk);
    parquet->chunk = duckdb_fetch_chunk(parquet->result);
    parquet->row = 0;
    parquet->rows = parquet->chunk ? duckdb_data_chunk_get_size(parquet->chunk) : 0;
    for (size_t i = 0; parquet->rows && i < parquet->count; i++) {
        duckdb_vector vector = duckdb_data_chunk_get_vector(parquet->chunk, i);
        parquet->columns[i].texts = duckdb_vector_get_data(vector);
        parquet->columns[i].validity = duckdb_vector_get_validity(vector);
    }
    return parquet->rows > 0;
}

static int parquet_next(struct sheet *sheet, struct error *err)
{
    struct parquet *parquet = sheet->state;
    if (parquet->row == parquet->rows && !fetch(parquet)) {
        const char *reason = duckdb_result_error(&parquet->result);
        return reason ? damaged(reason, err) : 0;
    }
    for (size_t i = 0; i < parquet->count; i++) {
        struct parquet_column *column = &parquet->columns[i];
        duckdb_string_t *text = &column->texts[parquet->row];
        sheet->typed[i] = column->numeric;
        sheet->cells[i] = "";
        if (!duckdb_validity_row_is_valid(column->validity, parquet->row) ||
            duckdb_string_t_length(*text) == 0)
            continue;
        column->cell.length = 0;
        text_add_bytes(&column->cell, duckdb_string_t_data(text), duckdb_string_t_length(*text));
        sheet->cells[i] = cell_trim(column->cell.data);
    }
    parquet->row++;
    sheet->place++;
    return 1;
}

static void parquet_close(void *state)
{
    struct parquet *parquet = state;
    duckdb_destroy_data_chunk(&parquet->chunk);
    duckdb_destroy_result(&parquet->result);
    duckdb_destroy_prepare(&parquet->statement);
    drop_duck(&parquet->duck);
    for (size_t i = 0; i < parquet->count; i++)
        drop_text(&parquet->columns[i].cell);
    free(parquet->columns);
    free(parquet);
}

const struct sheet_ops parquet_sheet = {parquet_open, parquet_next, parquet_close};
