#include "report/run_names.h"

#include <inttypes.h>

void run_names_want(struct run_names *names, uint32_t row)
{
    APPEND(names->items, names->count)->row = row;
}

static int compare_rows(const void *left, const void *right)
{
    const struct run_name *a = left;
    const struct run_name *b = right;
    return (a->row > b->row) - (a->row < b->row);
}

static struct run_name *find(const struct run_names *names, uint32_t row)
{
    return names->count ? bsearch(&(struct run_name){.row = row}, names->items, names->count,
                                  sizeof *names->items, compare_rows)
                        : NULL;
}

int run_names_load(const struct duck *duck, struct run_names *names, struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result result = {0};
    AUTO(drop_text) struct text wanted = {0};
    if (names->count == 0)
        return 0;
    array_sort(names->items, names->count, sizeof *names->items, compare_rows);
    for (size_t i = 0; i < names->count; i++)
        text_format(&wanted, "%s%" PRIu32, i ? "," : "", names->items[i].row);
    if (duck_query(duck,
                   "SELECT rowid::UINTEGER, run FROM internal.result WHERE run NOTNULL AND rowid IN"
                   " (SELECT unnest(string_split($1, ','))::BIGINT)",
                   wanted.data, &result, err) < 0)
        return -1;
    for (duckdb_data_chunk chunk; (chunk = duckdb_fetch_chunk(result));) {
        const uint32_t *rows = duckdb_vector_get_data(duckdb_data_chunk_get_vector(chunk, 0));
        duckdb_string_t *ids = duckdb_vector_get_data(duckdb_data_chunk_get_vector(chunk, 1));
        for (size_t i = 0; i < duckdb_data_chunk_get_size(chunk); i++) {
            struct run_name *name = find(names, rows[i]);
            if (name && !name->id)
                name->id = xstrndup(duckdb_string_t_data(&ids[i]), duckdb_string_t_length(ids[i]));
        }
        duckdb_destroy_data_chunk(&chunk);
    }
    return 0;
}

const char *run_names_get(const struct run_names *names, uint32_t row)
{
    const struct run_name *name = find(names, row);
    return name && name->id ? name->id : "";
}

void drop_run_names(struct run_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i].id);
    free(names->items);
}
