/* DuckDB pulls the rows through a table function, so that they are never all in memory. */
#include "store/import_draft.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/sha256.h"
#include "store/duck.h"
#include "store/imports.h"

/* The columns of rows.parquet: one for each role, and then these. */
enum { COLUMN_KEY = ROLE_COUNT, COLUMN_PLACE, COLUMN_REPEAT, COLUMN_COUNT };

struct feed {
    struct import_reader *reader;
    int status;      /* of the last import_reader_next() */
    uint64_t digest; /* of all that was read */
    struct error problem;
};

static void declare(duckdb_bind_info info, const char *name, duckdb_type type)
{
    duckdb_logical_type logical = duckdb_create_logical_type(type);
    duckdb_bind_add_result_column(info, name, logical);
    duckdb_destroy_logical_type(&logical);
}

static void declare_columns(duckdb_bind_info info)
{
    for (int role = 0; role < ROLE_COUNT; role++)
        declare(info, role_names[role],
                role < ROLE_TIME    ? DUCKDB_TYPE_VARCHAR
                : role == ROLE_TIME ? DUCKDB_TYPE_TIMESTAMP_TZ
                                    : DUCKDB_TYPE_DOUBLE);
    declare(info, "key", DUCKDB_TYPE_UBIGINT);
    declare(info, "place", DUCKDB_TYPE_BIGINT);
    declare(info, "repeat", DUCKDB_TYPE_BIGINT);
}

static void use_one_thread(duckdb_init_info info)
{
    duckdb_init_set_max_threads(info, 1);
}

static void put_row(const duckdb_vector *vectors, void *const *data, size_t at,
                    const struct import_row *row)
{
    for (int role = 0; role < ROLE_COUNT; role++) {
        if (role < ROLE_TIME && row->texts[role]) {
            duckdb_vector_assign_string_element(vectors[role], at, row->texts[role]);
        } else if (role == ROLE_TIME && row->time_utc_ns) {
            ((int64_t *)data[role])[at] = row->time_utc_ns / NS_PER_US;
        } else if (role > ROLE_TIME && !isnan(row->numbers[role])) {
            ((double *)data[role])[at] = row->numbers[role];
        } else {
            duckdb_vector_ensure_validity_writable(vectors[role]);
            duckdb_validity_set_row_invalid(duckdb_vector_get_validity(vectors[role]), at);
        }
    }
    ((uint64_t *)data[COLUMN_KEY])[at] = row->key;
    ((int64_t *)data[COLUMN_PLACE])[at] = row->place;
    ((int64_t *)data[COLUMN_REPEAT])[at] = row->repeat;
}

static void fill_chunk(duckdb_function_info info, duckdb_data_chunk chunk)
{
    struct feed *feed = duckdb_function_get_extra_info(info);
    duckdb_vector vectors[COLUMN_COUNT];
    void *data[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        vectors[i] = duckdb_data_chunk_get_vector(chunk, i);
        data[i] = duckdb_vector_get_data(vectors[i]);
    }
    size_t count = 0;
    struct import_row row;
    while (count < duckdb_vector_size() && feed->status > 0 &&
           (feed->status = import_reader_next(feed->reader, &row, &feed->problem)) > 0) {
        put_row(vectors, data, count++, &row);
        feed->digest = hash_bytes(feed->digest, &row.time_utc_ns, sizeof row.time_utc_ns);
        feed->digest = hash_bytes(feed->digest, row.numbers, sizeof row.numbers);
    }
    duckdb_data_chunk_set_size(chunk, count);
}

static int write_rows(struct feed *feed, const char *path, struct error *err)
{
    AUTO(drop_duck) struct duck duck = {0};
    if (duck_open_scratch(&duck, err) < 0)
        return -1;
    AUTO(duckdb_destroy_table_function) duckdb_table_function rows = duckdb_create_table_function();
    duckdb_table_function_set_name(rows, "imported_rows");
    duckdb_table_function_set_extra_info(rows, feed, NULL);
    duckdb_table_function_set_bind(rows, declare_columns);
    duckdb_table_function_set_init(rows, use_one_thread);
    duckdb_table_function_set_function(rows, fill_chunk);
    if (duckdb_register_table_function(duck.connection, rows) != DuckDBSuccess)
        return error_set(err, ERR_SYSTEM, "DuckDB refused a table function");
    AUTO(drop_memory) char *sql =
        xformat("COPY (FROM imported_rows()) TO '%s' (FORMAT parquet, COMPRESSION zstd,"
                " USE_TMP_FILE false, KV_METADATA {format_version: '%d'})",
                path, FORMAT_VERSION);
    if (duck_execute(&duck, sql, err) < 0)
        return error_wrap(err, "cannot keep the rows in a temporary file");
    if (feed->status < 0)
        *err = feed->problem;
    return feed->status;
}

/* The same file, read the same way, gets the same id. */
static void put_id(json_t *description, uint64_t digest)
{
    static const char *const keys[] = {"sha256", "cluster", "benchmark", "metric",
                                       "unit",   "better",  "target",    "columns"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        AUTO(drop_memory) char *text = json_canonical(json_object_get(description, keys[i]));
        digest = hash_string(digest, text);
    }
    AUTO(drop_memory) char *id = xformat(IMPORT_PREFIX "%s", hash_hex(digest, 12).text);
    json_put_text(description, "id", id);
}

int import_draft_make(const struct import_request *request, struct import_draft *out,
                      struct error *err)
{
    AUTO(drop_import_reader) struct import_reader reader = {0};
    struct feed feed = {&reader, .status = 1, .digest = HASH_START};
    struct sha256_text checksum;
    if (import_reader_open(request, &reader, err) < 0)
        return -1;
    AUTO(drop_fd) int fd = open(request->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot open '%s'", request->path);
    if (sha256_of_fd(fd, &checksum, err) < 0)
        return error_wrap(err, "%s", request->path);
    out->rows = tmpfile();
    if (!out->rows)
        return error_from_errno(err, errno, "cannot make a temporary file");
    out->rows_path = xformat("/proc/self/fd/%d", fileno(out->rows));
    if (write_rows(&feed, out->rows_path, err) < 0)
        return -1;
    out->description = json_document();
    json_put_text(out->description, "id", NULL);
    json_put_text(out->description, "file", request->path);
    json_put_text(out->description, "sha256", checksum.text);
    import_reader_describe(&reader, out->description);
    put_id(out->description, feed.digest);
    return 0;
}

void drop_import_draft(struct import_draft *draft)
{
    json_decref(draft->description);
    if (draft->rows)
        fclose(draft->rows);
    free(draft->rows_path);
    *draft = (struct import_draft){0};
}
