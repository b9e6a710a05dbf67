#include "diagnosis/standing_findings.h"

#include <string.h>

#include "diagnosis/saved_verdict.h"

/* The last few campaigns to plan each target, and to really test it, the oldest first. */
static const char latest_head[] = "SELECT cluster, benchmark, target, tested, campaign, definition "
                                  "FROM (SELECT cluster, benchmark,"
                                  "  target, status <> 'untested' AS tested, campaign, "
                                  "any_value(definition) AS definition, max(time) AS time"
                                  "  FROM internal.attempt WHERE true";
static const char latest_tail[] =
    " GROUP BY ALL) QUALIFY row_number() OVER (PARTITION BY cluster, benchmark, target, tested"
    "  ORDER BY time DESC) <= 8 ORDER BY time";

static char *key_of(const char *cluster, const char *benchmark, const char *target, bool tested)
{
    return xformat("%c\n%s\n%s\n%s", tested ? 'T' : 'P', cluster, benchmark, target);
}

/* `visits` maps each key to an array of [campaign, target, definition], the oldest first. */
static void note_visit(json_t *visits, duckdb_result *rows, size_t row)
{
    AUTO(drop_memory) char *cluster = duck_text(rows, 0, row);
    AUTO(drop_memory) char *benchmark = duck_text(rows, 1, row);
    AUTO(drop_memory) char *target = duck_text(rows, 2, row);
    AUTO(drop_memory) char *campaign = duck_text(rows, 4, row);
    AUTO(drop_memory) char *definition = duck_text(rows, 5, row);
    AUTO(drop_json) json_t *visit = json_pack("[s?s?s?]", campaign, target, definition);
    AUTO(drop_strlist) struct strlist covered = {0};
    /* A pair's run also speaks for its nodes, and any run for the whole group. */
    strlist_split(&covered, target, "+");
    strlist_add_new(&covered, target);
    strlist_add(&covered, "");
    for (size_t i = 0; i < covered.count; i++) {
        for (int tested = 0; tested <= (int)duckdb_value_boolean(rows, 3, row); tested++) {
            AUTO(drop_memory) char *key = key_of(cluster, benchmark, covered.items[i], tested);
            json_t *list = json_object_get(visits, key);
            json_array_append(list ? list : json_put_array(visits, key), visit);
        }
    }
}

static const char *visit_text(const json_t *visit, size_t place)
{
    return json_string_value(json_array_get(visit, place));
}

/* A later run that had no peers, as when a suspect is checked alone, clears a finding only by
 * being nearer to what was expected than to what was found. */
static bool overtakes(const json_t *verdicts, const json_t *visit, const struct finding *finding)
{
    const json_t *unjudged =
        json_object_get(json_object_get(verdicts, visit_text(visit, 0)), "unjudged");
    const json_t *metrics =
        json_object_get(json_object_get(unjudged, finding->benchmark), visit_text(visit, 1));
    double value = finding->metric ? json_get_number(metrics, finding->metric) : NAN;
    return !(fabs(value - finding->value) < fabs(value - finding->reference));
}

static bool stands_for(const json_t *verdicts, const json_t *list, const char *campaign,
                       const struct finding *finding)
{
    const char *newest_definition = visit_text(json_array_get(list, json_array_size(list) - 1), 2);
    for (size_t i = json_array_size(list); i-- > 0;) {
        const json_t *visit = json_array_get(list, i);
        if (str_equal(visit_text(visit, 0), campaign))
            return str_equal(visit_text(visit, 2), newest_definition);
        if (overtakes(verdicts, visit, finding))
            return false;
    }
    return false;
}

static bool still_stands(const json_t *visits, const json_t *verdicts, const char *campaign,
                         const struct finding *finding)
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
        if (stands_for(verdicts, json_object_get(visits, key), campaign, finding))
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
    AUTO(drop_json) json_t *visits = json_object();
    json_t *verdicts = json_append_object(keep);
    text_add(&sql, latest_head);
    series_filter_add_sql(filter, &sql);
    text_add(&sql, latest_tail);
    if (duck_query(duck, sql.data, NULL, &rows, err) < 0)
        return -1;
    for (size_t row = 0, count = duckdb_row_count(&rows); row < count; row++) {
        AUTO(drop_memory) char *campaign = duck_text(&rows, 4, row);
        note_visit(visits, &rows, row);
        json_t *verdict =
            json_object_get(verdicts, campaign) ? NULL : saved_verdict_read(workspace, campaign);
        if (!json_object_get(verdicts, campaign))
            json_object_set_new(verdicts, campaign, verdict ? verdict : json_null());
    }

    const char *campaign;
    json_t *verdict;
    json_object_foreach (verdicts, campaign, verdict) {
        const json_t *saved = json_object_get(verdict, "findings");
        for (size_t i = 0; i < json_array_size(saved); i++) {
            size_t place = findings->count;
            findings_add_from_json(findings, json_array_get(saved, i));
            const struct finding *finding =
                place < findings->count ? &findings->items[place] : NULL;
            if (finding && (!still_stands(visits, verdicts, campaign, finding) ||
                            (filter->metrics.count && finding->metric &&
                             !strlist_has(&filter->metrics, finding->metric))))
                findings_move(findings, place, NULL);
        }
    }
    return 0;
}
