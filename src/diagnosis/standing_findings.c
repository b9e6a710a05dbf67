#include "diagnosis/standing_findings.h"

#include <string.h>

#include "diagnosis/saved_verdict.h"

/* The last campaign to plan each target, and the last to really test it, the oldest first. */
static const char latest_head[] =
    "SELECT cluster, benchmark, target, status <> 'untested' AS tested, arg_max(campaign, time)"
    " FROM internal.attempt WHERE true";
static const char latest_tail[] = " GROUP BY ALL ORDER BY max(time)";

static char *key_of(const char *cluster, const char *benchmark, const char *target, bool tested)
{
    return xformat("%c\n%s\n%s\n%s", tested ? 'T' : 'P', cluster, benchmark, target);
}

static void note_campaign(json_t *latest, duckdb_result *rows, size_t row)
{
    AUTO(drop_memory) char *cluster = duck_text(rows, 0, row);
    AUTO(drop_memory) char *benchmark = duck_text(rows, 1, row);
    AUTO(drop_memory) char *target = duck_text(rows, 2, row);
    AUTO(drop_memory) char *campaign = duck_text(rows, 4, row);
    AUTO(drop_strlist) struct strlist covered = {0};
    /* A pair's run also speaks for its nodes, and any run for the whole group. */
    strlist_split(&covered, target, "+");
    strlist_add(&covered, target);
    strlist_add(&covered, "");
    for (size_t i = 0; i < covered.count; i++) {
        for (int tested = 0; tested <= (int)duckdb_value_boolean(rows, 3, row); tested++) {
            AUTO(drop_memory) char *key = key_of(cluster, benchmark, covered.items[i], tested);
            json_put_text(latest, key, campaign);
        }
    }
}

static bool still_stands(const json_t *latest, const char *campaign, const struct finding *finding)
{
    AUTO(drop_strlist) struct strlist subjects = {0};
    /* A link that was shown to be bad stays so until it is tried again. A pair that was merely
     * bad is overtaken when both its nodes have had other partners. */
    if (finding->target && !finding->confirmed)
        strlist_split(&subjects, finding->target, "+");
    else
        strlist_add(&subjects, finding->target ? finding->target : "");
    for (size_t i = 0; i < subjects.count; i++) {
        AUTO(drop_memory) char *key =
            key_of(finding->cluster ? finding->cluster : "", finding->benchmark, subjects.items[i],
                   finding->kind != FINDING_UNTESTED);
        if (str_equal(json_get_text(latest, key), campaign))
            return true;
    }
    return false;
}

int standing_findings_add(const struct workspace *workspace, const struct duck *duck,
                          const struct series_filter *filter, json_t *keep,
                          struct findings *findings, struct error *err)
{
    AUTO(drop_text) struct text sql = {0};
    AUTO(duckdb_destroy_result) duckdb_result rows = {0};
    AUTO(drop_json) json_t *latest = json_object();
    AUTO(drop_json) json_t *seen = json_object();
    text_add(&sql, latest_head);
    series_filter_add_sql(filter, &sql);
    text_add(&sql, latest_tail);
    if (duck_query(duck, sql.data, NULL, &rows, err) < 0)
        return -1;
    for (size_t row = 0, count = duckdb_row_count(&rows); row < count; row++)
        note_campaign(latest, &rows, row);

    const char *key;
    json_t *value;
    json_object_foreach (latest, key, value) {
        const char *campaign = json_string_value(value);
        if (!campaign || json_object_get(seen, campaign))
            continue;
        json_put_bool(seen, campaign, true);
        json_t *saved = saved_verdict_read(workspace, campaign);
        json_array_append_new(keep, saved);
        for (size_t i = 0; i < json_array_size(saved); i++) {
            size_t place = findings->count;
            findings_add_from_json(findings, json_array_get(saved, i));
            const struct finding *finding =
                place < findings->count ? &findings->items[place] : NULL;
            if (finding && (!still_stands(latest, campaign, finding) ||
                            (filter->metrics.count && finding->metric &&
                             !strlist_has(&filter->metrics, finding->metric))))
                findings_move(findings, place, NULL);
        }
    }
    return 0;
}
