#include "store/results_schema.h"

#define RUN_COLUMNS                                                                                \
    "run, campaign, round, benchmark, target, setting, repeat, attempt, cluster, definition,"      \
    " origin, per, nodes, hardware, cpu_model, gpu_model, memory_bytes, part_uuid, status,"        \
    " reason, exit_status, job_id, time, elapsed_s, energy_j, mean_power_w, coverage, boundary,"   \
    " estimated, scopes, energy_reason, clock_mhz, temp_c, steady_power_w, memory_power_w,"        \
    " throttle_reasons, errors, fault"

/* The columns of a result that are those of its run. */
#define SHARED_COLUMNS                                                                             \
    "run, campaign, benchmark, target, time, mean_power_w, clock_mhz, temp_c, energy_j, coverage," \
    " boundary, estimated, steady_power_w, memory_power_w, throttle_reasons, scopes, elapsed_s,"   \
    " round, repeat, setting, cluster, definition, origin, hardware, part_uuid"

#define IMPORTED_RUNS " UNION ALL BY NAME SELECT " SHARED_COLUMNS ", 1 AS attempt, 'ok' AS status"
#define IMPORTED_ONLY " FROM internal.result WHERE origin = 'imported' AND headline;"

static const char tables[] =
    "CREATE SCHEMA internal;"
    "CREATE TABLE internal.owner (format_version INTEGER, workspace VARCHAR);"
    "CREATE TABLE internal.campaign (campaign VARCHAR, cluster VARCHAR, scheduler VARCHAR,"
    "  plan VARCHAR, started TIMESTAMPTZ, finished TIMESTAMPTZ, result_files BIGINT);"
    "CREATE TABLE internal.benchmark (campaign VARCHAR, benchmark VARCHAR, definition VARCHAR,"
    "  spec VARCHAR);"
    "CREATE TABLE internal.label (campaign VARCHAR, cluster VARCHAR, target VARCHAR,"
    "  key VARCHAR, value VARCHAR);"
    "CREATE TABLE internal.attempt (run VARCHAR, campaign VARCHAR, round INTEGER,"
    "  benchmark VARCHAR, target VARCHAR, setting VARCHAR, repeat INTEGER, attempt INTEGER,"
    "  cluster VARCHAR, definition VARCHAR, origin VARCHAR, per VARCHAR, nodes VARCHAR,"
    "  hardware VARCHAR, cpu_model VARCHAR, gpu_model VARCHAR, memory_bytes BIGINT,"
    "  part_uuid VARCHAR, status VARCHAR, reason VARCHAR, exit_status INTEGER, job_id VARCHAR,"
    "  time TIMESTAMPTZ, elapsed_s DOUBLE, energy_j DOUBLE, mean_power_w DOUBLE, coverage DOUBLE,"
    "  boundary VARCHAR, estimated BOOLEAN, scopes VARCHAR, energy_reason VARCHAR,"
    "  clock_mhz DOUBLE, temp_c DOUBLE, steady_power_w DOUBLE, memory_power_w DOUBLE,"
    "  throttle_reasons VARCHAR, errors VARCHAR, fault VARCHAR, unavailable BOOLEAN,"
    "  superseded BOOLEAN);"
    /* A result repeats its run's columns, which compress to almost nothing, so that analysis needs
     * no join. Its `series` is RESULTS_SERIES_KEY, so that analysis need read no text either. */
    "CREATE TABLE internal.result AS SELECT " SHARED_COLUMNS ", NULL::VARCHAR AS metric,"
    "  NULL::DOUBLE AS value, NULL::VARCHAR AS unit, NULL::VARCHAR AS better,"
    "  NULL::BOOLEAN AS headline, NULL::UBIGINT AS series FROM internal.attempt;";

static const char views[] =
    "CREATE VIEW store AS SELECT format_version FROM internal.owner;"
    "CREATE VIEW campaigns AS SELECT campaign, cluster, scheduler, plan, started, finished"
    "  FROM internal.campaign;"
    "CREATE VIEW benchmarks AS SELECT campaign, benchmark, definition, spec"
    "  FROM internal.benchmark;"
    "CREATE VIEW labels AS SELECT l.cluster, target, key,"
    "  arg_max(value, (started, campaign)) AS value"
    "  FROM internal.label l JOIN internal.campaign USING (campaign) GROUP BY ALL;"
    "CREATE VIEW attempts AS SELECT " RUN_COLUMNS ", superseded FROM internal.attempt" IMPORTED_RUNS
    ", false AS superseded" IMPORTED_ONLY
    "CREATE VIEW runs AS SELECT * EXCLUDE (superseded) FROM attempts WHERE NOT superseded;"
    "CREATE VIEW results AS SELECT run, campaign, benchmark, target, metric, value, unit, better,"
    "  headline, * EXCLUDE (run, campaign, benchmark, target, metric, value, unit, better,"
    "  headline, series) FROM internal.result;";

#define WALL_COLUMNS                                                                               \
    " (campaign VARCHAR, run VARCHAR, reason VARCHAR, rest_reason VARCHAR, feeds VARCHAR,"         \
    "  energy_j DOUBLE, mean_power_w DOUBLE, coverage DOUBLE, node_power_w DOUBLE,"                \
    "  side_by_side INTEGER, rest_power_w DOUBLE, overhead_w DOUBLE);"

#define WALL_VIEW(table)                                                                           \
    " VIEW wall_power AS SELECT a.run, a.campaign, benchmark, target, setting, status, time,"      \
    "  elapsed_s, w.energy_j, w.mean_power_w, w.coverage,"                                         \
    "  CASE WHEN w.run NOTNULL THEN w.reason WHEN elapsed_s > 0 THEN '" WALL_NOT_RECORDED "'"      \
    "  ELSE '" WALL_NOT_RUN "' END AS reason, node_power_w, side_by_side, rest_power_w,"           \
    "  100 * rest_power_w / node_power_w AS rest_pct, rest_reason, overhead_w, feeds"              \
    "  FROM internal.attempt a LEFT JOIN " table " w ON a.run = w.run WHERE NOT superseded;"

static const char lasting_wall[] =
    "CREATE TABLE internal.wall_stamp (campaign VARCHAR, stamp VARCHAR);"
    "CREATE TABLE internal.wall" WALL_COLUMNS "CREATE" WALL_VIEW("internal.wall");
static const char passing_wall[] =
    "CREATE TEMP TABLE no_wall" WALL_COLUMNS "CREATE TEMP" WALL_VIEW("temp.no_wall");

static const char make_metric_table[] =
    "CREATE OR REPLACE TEMP TABLE metric (run VARCHAR, metric VARCHAR, value DOUBLE,"
    "  unit VARCHAR, better VARCHAR, headline BOOLEAN)";

static const char join_metrics[] =
    "INSERT INTO internal.result BY NAME SELECT " SHARED_COLUMNS ", metric, value, unit, better,"
    "  headline, " RESULTS_SERIES_KEY
    " AS series FROM internal.attempt JOIN temp.metric USING (run)"
    "  WHERE campaign = $1 AND NOT superseded";

/* Otherwise each of DuckDB's threads keeps the memory that it has freed. */
static const char frugal[] =
    "SET threads = 1; SET allocator_bulk_deallocation_flush_threshold = '1MB'";

int results_schema_create(const struct duck *duck, const char *workspace_id, struct error *err)
{
    if (duck_execute(duck, tables, err) < 0 || duck_execute(duck, views, err) < 0)
        return -1;
    struct duck_rows rows = duck_rows_begin(duck, "internal", "owner");
    duck_add_integer(&rows, FORMAT_VERSION);
    duck_add_text(&rows, workspace_id);
    duck_end_row(&rows);
    return duck_rows_end(&rows, err);
}

bool results_schema_has_wall(const struct duck *duck)
{
    AUTO(duckdb_destroy_result) duckdb_result found = {0};
    struct error ignored;
    return duck_query(duck,
                      "SELECT 1 FROM duckdb_tables() WHERE schema_name = 'internal' AND"
                      " table_name = 'wall'",
                      NULL, &found, &ignored) == 0 &&
           duckdb_row_count(&found) > 0;
}

int results_schema_add_wall(const struct duck *duck, bool read_only, struct error *err)
{
    return results_schema_has_wall(duck)
               ? 0
               : duck_execute(duck, read_only ? passing_wall : lasting_wall, err);
}

static void add_texts(struct duck_rows *rows, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        duck_add_text(rows, texts[i]);
}

#define ADD_TEXTS(rows, ...)                                                                       \
    add_texts(rows, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

static int put_description(const struct duck *duck, const char *campaign, const json_t *description,
                           int64_t finished_utc_ns, size_t result_files, struct error *err)
{
    struct duck_rows rows = duck_rows_begin(duck, "internal", "campaign");
    ADD_TEXTS(&rows, campaign, json_get_text(description, "cluster"),
              json_get_text(description, "scheduler"), json_get_text(description, "plan"));
    duck_add_time(&rows, json_get_time_ns(description, "started"));
    duck_add_time(&rows, finished_utc_ns);
    duck_add_integer(&rows, (int64_t)result_files);
    duck_end_row(&rows);
    if (duck_rows_end(&rows, err) < 0)
        return -1;

    const json_t *benchmarks = json_object_get(description, "benchmarks");
    rows = duck_rows_begin(duck, "internal", "benchmark");
    for (size_t i = 0; i < json_array_size(benchmarks); i++) {
        const json_t *item = json_array_get(benchmarks, i);
        AUTO(drop_memory) char *spec = json_canonical(json_object_get(item, "benchmark"));
        ADD_TEXTS(&rows, campaign, json_get_text(item, "name"), json_get_text(item, "definition"),
                  spec);
        duck_end_row(&rows);
    }
    return duck_rows_end(&rows, err);
}

static void add_attempt(struct duck_rows *rows, const char *campaign, const struct run *run)
{
    ADD_TEXTS(rows, run->id, campaign);
    duck_add_integer(rows, run->round);
    ADD_TEXTS(rows, run->benchmark, run->target, run->setting);
    duck_add_integer(rows, run->repeat);
    duck_add_integer(rows, run->attempt);
    ADD_TEXTS(rows, run->cluster, run->definition, run->origin, run->per, run->nodes,
              run->hardware_class, run->cpu_model, run->gpu_model);
    duck_add_number(rows, run->memory_bytes);
    ADD_TEXTS(rows, run->part_uuid, run_status_names[run->status], run->reason);
    duck_add_number(rows, run->exit_status);
    duck_add_text(rows, run->job_id);
    duck_add_time(rows, run->time_utc_ns);
    duck_add_number(rows, run->elapsed_s);
    duck_add_number(rows, run->telemetry.energy_j);
    duck_add_number(rows, run->telemetry.power_w);
    duck_add_number(rows, run->telemetry.coverage);
    duck_add_text(rows, run->boundary);
    duck_add_bool(rows, run->estimated);
    ADD_TEXTS(rows, run->scopes, run->energy_reason);
    duck_add_number(rows, run->telemetry.clock_mhz);
    duck_add_number(rows, run->telemetry.temp_c);
    duck_add_number(rows, run->telemetry.steady_power_w);
    duck_add_number(rows, run->telemetry.memory_power_w);
    ADD_TEXTS(rows, run->throttle_reasons, run->errors, run->fault);
    duck_add_bool(rows, run->unavailable);
    duck_add_bool(rows, run->superseded);
    duck_end_row(rows);
}

static void add_metrics(struct duck_rows *rows, const struct run *run)
{
    for (size_t i = 0; i < run->metrics.count; i++) {
        const struct metric *metric = &run->metrics.items[i];
        ADD_TEXTS(rows, run->id, metric->name);
        duck_add_number(rows, metric->value);
        ADD_TEXTS(rows, metric->unit, better_names[metric->better]);
        duck_add_bool(rows, i == 0);
        duck_end_row(rows);
    }
}

static int put_piece(const struct duck *duck, const char *campaign, const struct run *runs,
                     size_t count, struct error *err)
{
    struct duck_rows rows = duck_rows_begin(duck, "internal", "attempt");
    for (size_t i = 0; i < count; i++)
        add_attempt(&rows, campaign, &runs[i]);
    if (duck_rows_end(&rows, err) < 0 || duck_execute(duck, make_metric_table, err) < 0)
        return -1;
    rows = duck_rows_begin(duck, NULL, "metric");
    for (size_t i = 0; i < count; i++)
        add_metrics(&rows, &runs[i]);
    AUTO(duckdb_destroy_result) duckdb_result result = {0};
    return duck_rows_end(&rows, err) < 0 ? -1
                                         : duck_query(duck, join_metrics, campaign, &result, err);
}

/* DuckDB holds new rows uncompressed until a checkpoint, at about 3 kB a run. */
static int put_runs(const struct duck *duck, const char *campaign, const struct runs *runs,
                    struct error *err)
{
    bool large = runs->count > RESULTS_PIECE_RUNS;
    if (large && duck_execute(duck, frugal, err) < 0)
        return -1;
    for (size_t first = 0; first < runs->count; first += RESULTS_PIECE_RUNS) {
        size_t left = runs->count - first;
        if ((first && duck_execute(duck, "COMMIT; CHECKPOINT; BEGIN", err) < 0) ||
            put_piece(duck, campaign, runs->items + first,
                      left < RESULTS_PIECE_RUNS ? left : RESULTS_PIECE_RUNS, err) < 0)
            return -1;
    }
    return large ? duck_execute(duck, "RESET threads", err) : 0;
}

static int put_labels(const struct duck *duck, const char *campaign, const json_t *description,
                      struct error *err)
{
    struct duck_rows rows = duck_rows_begin(duck, "internal", "label");
    const char *target;
    const char *key;
    json_t *labels;
    json_t *value;
    json_object_foreach (json_object_get(description, "labels"), target, labels) {
        json_object_foreach (labels, key, value) {
            ADD_TEXTS(&rows, campaign, json_get_text(description, "cluster"), target, key,
                      json_string_value(value));
            duck_end_row(&rows);
        }
    }
    return duck_rows_end(&rows, err);
}

static int delete_rows(const struct duck *duck, const char *const *names, const char *campaign,
                       struct error *err)
{
    for (size_t i = 0; names[i]; i++) {
        AUTO(drop_memory) char *sql =
            xformat("DELETE FROM internal.%s WHERE campaign = $1", names[i]);
        AUTO(duckdb_destroy_result) duckdb_result result = {0};
        if (duck_query(duck, sql, campaign, &result, err) < 0)
            return -1;
    }
    return 0;
}

int results_schema_delete_wall(const struct duck *duck, const char *campaign, struct error *err)
{
    static const char *const names[] = {"wall", "wall_stamp", NULL};
    return delete_rows(duck, names, campaign, err);
}

int results_schema_delete(const struct duck *duck, const char *campaign, struct error *err)
{
    static const char *const names[] = {"campaign", "benchmark", "label",
                                        "attempt",  "result",    NULL};
    return delete_rows(duck, names, campaign, err);
}

int results_schema_put(const struct duck *duck, const char *campaign, const json_t *description,
                       int64_t finished_utc_ns, const struct runs *runs, struct error *err)
{
    if (results_schema_delete(duck, campaign, err) < 0 ||
        put_description(duck, campaign, description, finished_utc_ns,
                        runs->count + runs->damaged.count, err) < 0 ||
        put_labels(duck, campaign, description, err) < 0)
        return -1;
    return put_runs(duck, campaign, runs, err);
}
