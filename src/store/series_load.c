/* Reading series from the database: one scan for what they are, and one for their numbers. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "job/result.h"
#include "store/series.h"

/* Each series takes its text from one of its rows, which is far cheaper than grouping by it all. */
static const char describe_head[] =
    "SELECT s.*, cluster, benchmark, definition, setting, origin, hardware, metric, unit, target,"
    "  part_uuid, scopes, better, headline, coalesce(estimated, false),"
    "  coalesce(metric = '" ELAPSED_METRIC "' AND value = elapsed_s, false)"
    " FROM internal.result r JOIN (SELECT series, count(*), count(clock_mhz), count(mean_power_w),"
    "  count(memory_power_w), count(temp_c), max(rowid) AS last FROM internal.result";
static const char describe_tail[] = " GROUP BY series) s ON r.rowid = s.last";
enum { COLUMN_COUNT = 1, COLUMN_TEXTS = 7, TEXT_COLUMNS = 12 };

/* Results with no time are put in the order of their imports, and then of their rows. */
static const char numbers_head[] =
    "SELECT series, coalesce(epoch_us(time) * 1000,"
    "  list_position(getvariable('campaign_order'), campaign)::BIGINT * 100000000 + repeat, 0),"
    "  value, rowid::UINTEGER, coalesce(clock_mhz::FLOAT, 'nan'),"
    "  coalesce(mean_power_w::FLOAT, 'nan'), coalesce(memory_power_w::FLOAT, 'nan'),"
    "  coalesce(temp_c::FLOAT, 'nan') FROM internal.result";
static const char order_campaigns[] = "SET VARIABLE campaign_order = (SELECT "
                                      "coalesce(list(campaign ORDER BY started, campaign), [''])"
                                      "  FROM campaigns WHERE scheduler = 'import')";
enum { COLUMN_READINGS = 4 };

/* Adds " AND column IN (...)", or nothing for an empty list. */
static void add_among(struct text *sql, const char *column, const struct strlist *values)
{
    for (size_t i = 0; i < values->count; i++) {
        if (i == 0)
            text_format(sql, " AND %s IN (", column);
        duck_quote(sql, values->items[i]);
        text_add(sql, i + 1 < values->count ? ", " : ")");
    }
}

void series_filter_add_sql(const struct series_filter *filter, struct text *sql)
{
    text_add(sql, " AND " SQL_NOT_OF_A_SWEEP);
    add_among(sql, "benchmark", &filter->benchmarks);
    add_among(sql, "cluster", &filter->clusters);
    if (filter->campaign) {
        text_add(sql, " AND campaign = ");
        duck_quote(sql, filter->campaign);
    }
    if (filter->from_utc_ns)
        text_format(sql, " AND epoch_us(time) >= %" PRId64, filter->from_utc_ns / NS_PER_US);
    if (filter->to_utc_ns)
        text_format(sql, " AND epoch_us(time) <= %" PRId64, filter->to_utc_ns / NS_PER_US);
}

/* Calls `take` with each chunk of rows, never holding them all. */
static int stream(const struct duck *duck, const char *sql, void (*take)(void *, duckdb_data_chunk),
                  void *context, struct error *err)
{
    AUTO(duckdb_destroy_prepare) duckdb_prepared_statement statement = NULL;
    AUTO(duckdb_destroy_result) duckdb_result result = {0};
    if (duckdb_prepare(duck->connection, sql, &statement) != DuckDBSuccess)
        return error_set(err, ERR_SYSTEM, "%s", duckdb_prepare_error(statement));
    bool started = duckdb_execute_prepared_streaming(statement, &result) == DuckDBSuccess;
    for (duckdb_data_chunk chunk; started && (chunk = duckdb_fetch_chunk(result));) {
        take(context, chunk);
        duckdb_destroy_data_chunk(&chunk);
    }
    const char *message = duckdb_result_error(&result);
    return started && !message
               ? 0
               : error_set(err, ERR_SYSTEM, "%s", message ? message : "DuckDB gave no reason");
}

static void *column_data(duckdb_data_chunk chunk, size_t column)
{
    return duckdb_vector_get_data(duckdb_data_chunk_get_vector(chunk, column));
}

/* A cell's text, kept once in `texts`; NULL for NULL. */
static const char *shared_text(json_t *texts, duckdb_data_chunk chunk, size_t column, size_t row)
{
    if (!duckdb_validity_row_is_valid(
            duckdb_vector_get_validity(duckdb_data_chunk_get_vector(chunk, column)), row))
        return NULL;
    duckdb_string_t *cell = (duckdb_string_t *)column_data(chunk, column) + row;
    AUTO(drop_memory) char *text =
        xstrndup(duckdb_string_t_data(cell), duckdb_string_t_length(*cell));
    if (!json_object_get(texts, text))
        json_put_text(texts, text, text);
    return json_get_text(texts, text);
}

static void take_descriptions(void *context, duckdb_data_chunk chunk)
{
    struct series_set *set = context;
    for (size_t row = 0; row < duckdb_data_chunk_get_size(chunk); row++) {
        struct result_series *series = APPEND(set->items, set->count);
        const char *better = NULL;
        const char **texts[TEXT_COLUMNS] = {
            &series->cluster, &series->benchmark, &series->definition, &series->setting,
            &series->origin,  &series->hardware,  &series->metric,     &series->unit,
            &series->target,  &series->part_uuid, &series->scopes,     &better};
        bool *truths[] = {&series->headline, &series->estimated, &series->is_run_time};
        bool has[QUANTITIES];
        for (size_t i = 0; i < TEXT_COLUMNS; i++)
            *texts[i] = shared_text(set->texts, chunk, COLUMN_TEXTS + i, row);
        for (size_t i = 0; i < COUNT_OF(truths); i++)
            *truths[i] = ((const bool *)column_data(chunk, COLUMN_TEXTS + TEXT_COLUMNS + i))[row];
        for (size_t quantity = 0; quantity < QUANTITIES; quantity++)
            has[quantity] = ((const int64_t *)column_data(chunk, COLUMN_COUNT + quantity))[row] > 0;
        series->key = ((const uint64_t *)column_data(chunk, 0))[row];
        series->better = str_equal(better, better_names[BETTER_HIGHER])  ? BETTER_HIGHER
                         : str_equal(better, better_names[BETTER_LOWER]) ? BETTER_LOWER
                                                                         : BETTER_NEITHER;
        series_reserve(series, (size_t)((const int64_t *)column_data(chunk, COLUMN_COUNT))[row],
                       has);
    }
}

/* The keys are hashes already, so their low bits choose the slot. */
struct lookup {
    struct result_series **slots;
    size_t mask;
};

static struct result_series **slot_of(const struct lookup *lookup, uint64_t key)
{
    size_t place = key & lookup->mask;
    while (lookup->slots[place] && lookup->slots[place]->key != key)
        place = (place + 1) & lookup->mask;
    return &lookup->slots[place];
}

/* Both scans see the same rows, since the file is never changed, so each series fills exactly. */
static void take_numbers(void *context, duckdb_data_chunk chunk)
{
    const uint64_t *keys = column_data(chunk, 0);
    const int64_t *times_ns = column_data(chunk, 1);
    const double *values = column_data(chunk, 2);
    const uint32_t *rows = column_data(chunk, 3);
    const float *readings[QUANTITIES] = {0};
    for (size_t quantity = QUANTITY_CLOCK; quantity < QUANTITIES; quantity++)
        readings[quantity] = column_data(chunk, COLUMN_READINGS + quantity - QUANTITY_CLOCK);
    for (size_t row = 0, count = duckdb_data_chunk_get_size(chunk); row < count; row++) {
        struct result_series *series = *slot_of(context, keys[row]);
        if (!series)
            continue;
        size_t place = series->count++;
        series->times_ns[place] = times_ns[row];
        series->values[place] = values[row];
        series->rows[place] = rows[row];
        for (size_t quantity = QUANTITY_CLOCK; quantity < QUANTITIES; quantity++)
            if (series->readings[quantity])
                series->readings[quantity][place] = readings[quantity][row];
    }
}

int series_load(const struct duck *duck, const struct series_filter *filter, struct series_set *out,
                struct error *err)
{
    AUTO(drop_text) struct text where = {0};
    /* A pair's re-test has a suspect in it on purpose, so it says nothing of the group. */
    text_add(&where, " WHERE isfinite(value) AND (round = 1 OR NOT contains(target, '+'))");
    series_filter_add_sql(filter, &where);
    add_among(&where, "metric", &filter->metrics);
    AUTO(drop_memory) char *describe = xformat("%s%s%s", describe_head, where.data, describe_tail);
    AUTO(drop_memory) char *numbers = xformat("%s%s", numbers_head, where.data);
    out->texts = json_object();
    /* DuckDB would keep every block that it has read, beside our copy. */
    if (duck_execute(duck, "SET memory_limit = '300MB'; SET threads = 2", err) < 0 ||
        duck_execute(duck, order_campaigns, err) < 0 ||
        stream(duck, describe, take_descriptions, out, err) < 0)
        return error_wrap(err, "cannot read the results");

    array_sort(out->items, out->count, sizeof *out->items, series_compare);
    size_t slot_count = 4;
    while (slot_count < 2 * out->count)
        slot_count *= 2;
    AUTO(drop_memory) struct result_series **slots = xcalloc(slot_count, sizeof(void *));
    struct lookup lookup = {slots, slot_count - 1};
    for (size_t i = 0; i < out->count; i++)
        *slot_of(&lookup, out->items[i].key) = &out->items[i];
    if (stream(duck, numbers, take_numbers, &lookup, err) < 0)
        return error_wrap(err, "cannot read the results");
    for (size_t i = 0; i < out->count; i++) {
        series_order(&out->items[i]);
        for (size_t place = series_first_dated(&out->items[i]); place > 0; place--)
            out->items[i].times_ns[place - 1] = (int64_t)place;
    }
    return 0;
}

int series_run_ids(const struct duck *duck, json_t *ids, struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result result = {0};
    AUTO(drop_memory) char *wanted = json_canonical(ids);
    if (json_object_size(ids) == 0)
        return 0;
    if (duck_query(duck,
                   "SELECT rowid, run FROM internal.result WHERE rowid IN (SELECT "
                   "unnest(json_keys($1))::BIGINT)",
                   wanted, &result, err) < 0)
        return -1;
    for (size_t row = 0, rows = duckdb_row_count(&result); row < rows; row++) {
        AUTO(drop_memory) char *number = duck_text(&result, 0, row);
        AUTO(drop_memory) char *run = duck_text(&result, 1, row);
        json_put_text(ids, number, run);
    }
    return 0;
}
