#include "store/imports_db.h"

#include "store/imports.h"
#include "store/results_schema.h"

/* Starts as {0}. */
struct inventory {
    struct strlist on_disk, in_database;
    bool some_came, some_went;
};

static void drop_inventory(struct inventory *inventory)
{
    drop_strlist(&inventory->on_disk);
    drop_strlist(&inventory->in_database);
}

static int take_inventory(const struct workspace *workspace, const struct duck *duck,
                          struct inventory *out, struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result known = {0};
    if (imports_list(workspace, &out->on_disk, err) < 0 ||
        duck_query(duck, "SELECT campaign FROM internal.campaign WHERE scheduler = 'import'", NULL,
                   &known, err) < 0)
        return -1;
    for (size_t row = 0; row < duckdb_row_count(&known); row++) {
        strlist_adopt(&out->in_database, duck_text(&known, 0, row));
        out->some_went |= !strlist_sorted_has(&out->on_disk, out->in_database.items[row]);
    }
    strlist_sort_unique(&out->in_database);
    for (size_t i = 0; i < out->on_disk.count; i++)
        out->some_came |= !strlist_sorted_has(&out->in_database, out->on_disk.items[i]);
    return 0;
}

int imports_db_is_stale(const struct workspace *workspace, const struct duck *duck, bool *stale,
                        struct error *err)
{
    AUTO(drop_inventory) struct inventory inventory = {0};
    if (take_inventory(workspace, duck, &inventory, err) < 0)
        return -1;
    *stale = inventory.some_came || inventory.some_went;
    return 0;
}

/* `import` is NULL for one that is left out: its row keeps the database from looking stale. */
static int put_campaign(const struct duck *duck, const char *id, json_t *import, struct error *err)
{
    AUTO(drop_json) json_t *campaign = import ? json_copy(import) : json_object();
    json_put_text(campaign, "scheduler", "import");
    json_put_text(campaign, "plan", json_get_text(import, "file"));
    if (import) {
        json_t *benchmark = json_append_object(json_put_array(campaign, "benchmarks"));
        json_put_text(benchmark, "name", json_get_text(import, "benchmark"));
        json_put_text(benchmark, "definition", "imported");
        json_object_set_new(benchmark, "benchmark",
                            json_pack("{ss}", "name", json_get_text(import, "benchmark")));
    }
    return results_schema_put(duck, id, campaign, json_get_time_ns(import, "started"),
                              &(struct runs){0}, err);
}

static int put_results(const struct workspace *workspace, const struct duck *duck,
                       const json_t *imports, size_t index, struct results_update *update,
                       struct error *err)
{
    static const char *const constants[] = {"cluster", "benchmark", "metric", "unit", "better"};
    const json_t *import = json_array_get(imports, index);
    AUTO(drop_memory) char *path = imports_rows_path(workspace, json_get_text(import, "id"));
    AUTO(drop_text) struct text sql = {0};
    /* The key of a series is dear, so it is worked out once for each part. */
    text_add(&sql, "INSERT INTO internal.result BY NAME WITH part AS (SELECT *, " RESULTS_SERIES_KEY
                   " AS series FROM (SELECT DISTINCT target, hardware, uuid AS part_uuid,"
                   " 'imported' AS definition, 'imported' AS origin, '{}' AS setting");
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        text_add(&sql, ", ");
        duck_quote(&sql, json_get_text(import, constants[i]));
        text_format(&sql, "::VARCHAR AS %s", constants[i]);
    }
    text_add(&sql, " FROM ");
    imports_new_rows_sql(workspace, import, path, imports, 0, &sql);
    text_add(&sql, ")) SELECT part.*, $1::VARCHAR || '/' || place AS run, $1::VARCHAR AS campaign,"
                   " true AS headline, 1 AS round, repeat, time, value, power_w AS mean_power_w,"
                   " clock_mhz, temp_c, memory_power_w FROM ");
    imports_new_rows_sql(workspace, import, path, imports, index, &sql);
    text_add(&sql, " AS item JOIN part ON item.target = part.target"
                   " AND item.hardware IS NOT DISTINCT FROM part.hardware"
                   " AND item.uuid IS NOT DISTINCT FROM part.part_uuid");
    AUTO(duckdb_destroy_result) duckdb_result result = {0};
    if (duck_query(duck, text_str(&sql), json_get_text(import, "id"), &result, err) < 0)
        return error_wrap(err, "'%s'", path);
    update->imports++;
    update->runs += duckdb_rows_changed(&result);
    return 0;
}

int imports_db_update(const struct workspace *workspace, const struct duck *duck,
                      struct results_update *update, struct error *err)
{
    AUTO(drop_inventory) struct inventory inventory = {0};
    AUTO(drop_json) json_t *imports = NULL;
    AUTO(drop_strlist) struct strlist usable = {0};
    if (take_inventory(workspace, duck, &inventory, err) < 0)
        return -1;
    if (!inventory.some_came && !inventory.some_went)
        return 0;
    /* Else DuckDB keeps all that it writes in memory. Threads would each need their share. */
    if (duck_execute(duck, "SET memory_limit = '700MB'; SET threads = 2", err) < 0 ||
        imports_load(workspace, &imports, &update->damaged, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(imports); i++)
        strlist_add(&usable, json_get_text(json_array_get(imports, i), "id"));

    /* What an import adds depends on those before it, so all after a change are read again. */
    bool changed = false;
    for (size_t i = 0; i < inventory.in_database.count; i++) {
        if (strlist_has(&usable, inventory.in_database.items[i]))
            continue;
        changed = true;
        if (results_schema_delete(duck, inventory.in_database.items[i], err) < 0)
            return -1;
    }
    for (size_t i = 0; i < usable.count; i++) {
        changed |= !strlist_sorted_has(&inventory.in_database, usable.items[i]);
        if (changed && (put_campaign(duck, usable.items[i], json_array_get(imports, i), err) < 0 ||
                        put_results(workspace, duck, imports, i, update, err) < 0))
            return -1;
    }
    for (size_t i = 0; i < inventory.on_disk.count; i++)
        if (!strlist_has(&usable, inventory.on_disk.items[i]) &&
            put_campaign(duck, inventory.on_disk.items[i], NULL, err) < 0)
            return -1;
    return 0;
}
