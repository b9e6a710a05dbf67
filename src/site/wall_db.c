#include "site/wall_db.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "site/hour_file.h"
#include "site/wall.h"
#include "site/wall_files.h"
#include "store/results_schema.h"

/* How many of a campaign's runs began and ended in which hours. */
static const char list_hours[] =
    "SELECT campaign, epoch_ms(time) // 3600000,"
    "  (epoch_ms(time) + least(elapsed_s, 4e7) * 1000)::BIGINT // 3600000, count(*),"
    "  max(epoch_ms(time) + least(elapsed_s, 4e7) * 1000)::BIGINT"
    " FROM internal.attempt WHERE elapsed_s > 0 AND epoch_ms(time) > 0 GROUP BY ALL ORDER BY ALL";

/* Gives a stamp to each campaign during which something was recorded. */
static int take_stamps(const struct workspace *workspace, const struct duck *duck, json_t *stamps,
                       struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result hours = {0};
    AUTO(drop_memory) char *folder = path_join(workspace->root, READINGS_FOLDER);
    if (!folder_exists(folder))
        return 0;
    if (duck_query(duck, list_hours, NULL, &hours, err) < 0)
        return -1;
    for (size_t row = 0; row < duckdb_row_count(&hours); row++) {
        AUTO(drop_memory) char *campaign = duck_text(&hours, 0, row);
        struct period period = {duckdb_value_int64(&hours, 1, row) * NS_PER_H,
                                duckdb_value_int64(&hours, 4, row) * NS_PER_MS};
        int64_t runs = duckdb_value_int64(&hours, 3, row);
        uint64_t before = hash_string(HASH_START, json_get_text(stamps, campaign));
        uint64_t hash = wall_hash_readings_at(before, workspace->root, period, clock_utc_ns());
        if (hash == before)
            continue;
        hash = wall_hash_sites(hash_bytes(hash, &runs, sizeof runs), workspace->root,
                               period.to_utc_ns);
        json_put_text(stamps, campaign, hash_hex(hash, 16).text);
    }
    return 0;
}

/* Maps each campaign whose rows are out of date to its new stamp, or to null if it is to have none.
 */
static int find_changes(const struct workspace *workspace, const struct duck *duck, json_t *changes,
                        struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result known = {0};
    if (take_stamps(workspace, duck, changes, err) < 0)
        return -1;
    if (!results_schema_has_wall(duck))
        return 0;
    if (duck_query(duck, "SELECT campaign, stamp FROM internal.wall_stamp", NULL, &known, err) < 0)
        return -1;
    for (size_t row = 0; row < duckdb_row_count(&known); row++) {
        AUTO(drop_memory) char *campaign = duck_text(&known, 0, row);
        AUTO(drop_memory) char *stamp = duck_text(&known, 1, row);
        if (!json_object_get(changes, campaign))
            json_object_set_new(changes, campaign, json_null());
        else if (str_equal(json_get_text(changes, campaign), stamp))
            json_object_del(changes, campaign);
    }
    return 0;
}

int wall_db_check(const struct workspace *workspace, const struct duck *duck, bool *stale,
                  struct error *err)
{
    AUTO(drop_json) json_t *changes = json_object();
    if (find_changes(workspace, duck, changes, err) < 0)
        return -1;
    *stale = *stale || json_object_size(changes) > 0;
    return 0;
}

static void add_row(struct duck_rows *rows, const char *campaign, const struct run *run,
                    const struct wall_power *wall)
{
    const double figures[] = {wall->energy_j,
                              wall->mean_power_w,
                              wall->coverage,
                              wall->node_power_w,
                              wall->side_by_side ? (double)wall->side_by_side : NAN,
                              wall->rest_power_w,
                              wall->overhead_w};
    const char *texts[] = {campaign, run->id, wall->reason, wall->rest_reason, wall->feeds};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        duck_add_text(rows, texts[i]);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        duck_add_number(rows, figures[i]);
    duck_end_row(rows);
}

/* The stamp was taken first, so readings that come meanwhile make it out of date. */
static int put_campaign(const struct workspace *workspace, const struct duck *duck,
                        const struct results_update *update, const char *campaign,
                        const char *stamp, struct error *err)
{
    AUTO(drop_runs) struct runs loaded = {0};
    const struct runs *runs = results_update_runs(update, workspace, campaign, &loaded, err);
    if (!runs)
        return -1;
    AUTO(drop_wall_powers) struct wall_powers walls = wall_join(workspace, runs);
    struct duck_rows rows = duck_rows_begin(duck, "internal", "wall");
    for (size_t i = 0; i < runs->count; i++)
        add_row(&rows, campaign, &runs->items[i], &walls.items[i]);
    if (duck_rows_end(&rows, err) < 0)
        return -1;
    rows = duck_rows_begin(duck, "internal", "wall_stamp");
    duck_add_text(&rows, campaign);
    duck_add_text(&rows, stamp);
    duck_end_row(&rows);
    return duck_rows_end(&rows, err);
}

static int join_changed(const struct workspace *workspace, const struct duck *duck,
                        const struct results_update *update, struct error *err)
{
    AUTO(drop_json) json_t *changes = json_object();
    if (find_changes(workspace, duck, changes, err) < 0)
        return -1;
    const char *campaign;
    json_t *stamp;
    json_object_foreach (changes, campaign, stamp) {
        if (results_schema_delete_wall(duck, campaign, err) < 0 ||
            (json_is_string(stamp) &&
             put_campaign(workspace, duck, update, campaign, json_string_value(stamp), err) < 0))
            return -1;
    }
    return 0;
}

int wall_db_update(const struct workspace *workspace, bool from_scratch, struct results_update *out,
                   struct error *err)
{
    return results_db_update_with(workspace, from_scratch, join_changed, out, err);
}
