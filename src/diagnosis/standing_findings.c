#include "diagnosis/standing_findings.h"

#include <string.h>

#include "diagnosis/labels.h"
#include "diagnosis/saved_verdict.h"

/* The last few campaigns to plan each target, and to really test it, the oldest first. */
static const char latest_head[] =
    "SELECT cluster, benchmark, target, tested, campaign, definition, of_pair, epoch_ns(time)"
    " FROM (SELECT cluster, benchmark, target, status <> 'untested' AS tested, campaign,"
    "  any_value(definition) AS definition, any_value(per = 'pair') AS of_pair, max(time) AS time"
    "  FROM internal.attempt WHERE true";
static const char latest_tail[] =
    " GROUP BY ALL) QUALIFY row_number() OVER (PARTITION BY cluster, benchmark, target, tested"
    "  ORDER BY time DESC) <= 8 ORDER BY time";

/* A visit is an array of these. */
enum { VISIT_CAMPAIGN, VISIT_TARGET, VISIT_DEFINITION, VISIT_OF_PAIR, VISIT_TIME_NS };

struct past {
    json_t *verdicts; /* by campaign; null if it has none */
    json_t *visits;   /* by key_of(): arrays, the oldest first */
    json_t *wanted;   /* by cluster and node: when a check last planned it */
    json_t *fallen;   /* by cluster, benchmark, target and metric: the place in `parts` */
    json_t *outliers; /* by outlier_key(): those that the verdicts have */
    const struct part *parts;
};

static char *key_of(const char *cluster, const char *benchmark, const char *target, bool tested)
{
    return xformat("%c\n%s\n%s\n%s", tested ? 'T' : 'P', cluster ? cluster : "", benchmark, target);
}

static void note_visit(const struct past *past, duckdb_result *rows, size_t row,
                       const char *campaign)
{
    AUTO(drop_memory) char *cluster = duck_text(rows, 0, row);
    AUTO(drop_memory) char *benchmark = duck_text(rows, 1, row);
    AUTO(drop_memory) char *target = duck_text(rows, 2, row);
    AUTO(drop_memory) char *definition = duck_text(rows, 5, row);
    AUTO(drop_json) json_t *visit =
        json_pack("[s?s?s?bI]", campaign, target, definition, duckdb_value_boolean(rows, 6, row),
                  (json_int_t)duckdb_value_int64(rows, 7, row));
    AUTO(drop_strlist) struct strlist covered = {0};
    /* A pair's run also speaks for its nodes, and any run for the whole group. */
    strlist_split(&covered, target, "+");
    for (size_t i = 0; i < covered.count; i++) {
        AUTO(drop_memory) char *key =
            xformat("%s\n%.*s", cluster ? cluster : "", (int)strcspn(covered.items[i], "/"),
                    covered.items[i]);
        json_object_set(past->wanted, key, json_array_get(visit, VISIT_TIME_NS));
    }
    strlist_add_new(&covered, target);
    strlist_add(&covered, "");
    for (size_t i = 0; i < covered.count; i++) {
        for (int tested = 0; tested <= (int)duckdb_value_boolean(rows, 3, row); tested++) {
            AUTO(drop_memory) char *key = key_of(cluster, benchmark, covered.items[i], tested);
            json_t *list = json_object_get(past->visits, key);
            json_array_append(list ? list : json_put_array(past->visits, key), visit);
        }
    }
}

static const char *visit_text(const json_t *visit, size_t place)
{
    return json_string_value(json_array_get(visit, place));
}

static const json_t *visits_to(const struct past *past, const struct finding *finding,
                               const char *subject, bool tested)
{
    AUTO(drop_memory) char *key = key_of(finding->cluster, finding->benchmark, subject, tested);
    return json_object_get(past->visits, key);
}

static const json_t *newest(const json_t *visits)
{
    return json_array_get(visits, json_array_size(visits) - 1);
}

static char *part_key(const char *cluster, const char *benchmark, const char *target,
                      const char *metric)
{
    return xformat("%s\n%s\n%s\n%s", cluster ? cluster : "", benchmark, target, metric);
}

/* Whether the target has been as bad as an outlier ever since that was found, and is still behind
 * the rest of the fleet. */
static bool lingers(const struct past *past, const char *target, const struct finding *finding)
{
    AUTO(drop_memory) char *key =
        part_key(finding->cluster, finding->benchmark, target, finding->metric);
    const json_t *place = json_object_get(past->fallen, key);
    const struct part *part = place ? &past->parts[json_integer_value(place)] : NULL;
    if (!part || part_last_ns(part) <= finding->time_utc_ns)
        return false;
    const struct result_series *series = part->series;
    for (size_t i = series->count; i-- > 0 && series->times_ns[i] > finding->time_utc_ns;)
        if (!finding_is_as_bad(series->values[i], finding->value, finding->reference))
            return false;
    return true;
}

static char *outlier_key(const char *campaign, const char *benchmark, const char *target)
{
    return xformat("%s\n%s\n%s", campaign, benchmark, target);
}

static void note_outliers(const struct past *past, const char *campaign, const json_t *verdict)
{
    const json_t *item;
    size_t i;
    json_array_foreach (json_object_get(verdict, "findings"), i, item) {
        const char *benchmark = json_get_text(item, "benchmark");
        const char *target = json_get_text(item, "target");
        if (!benchmark || !target ||
            !str_equal(json_get_text(item, "kind"), finding_kind_names[FINDING_OUTLIER]))
            continue;
        AUTO(drop_memory) char *key = outlier_key(campaign, benchmark, target);
        json_put_bool(past->outliers, key, true);
    }
}

/* Whether the visit's check has an outlier for the target, or for an end of it if it is a pair. */
static bool finds_outlier(const struct past *past, const json_t *visit, const char *benchmark)
{
    AUTO(drop_strlist) struct strlist subjects = {0};
    const char *target = visit_text(visit, VISIT_TARGET);
    const char *joint = strchr(target, '+');
    if (joint && !strchr(joint + 1, '+'))
        strlist_split(&subjects, target, "+");
    strlist_add(&subjects, target);
    for (size_t i = 0; i < subjects.count; i++) {
        AUTO(drop_memory) char *key =
            outlier_key(visit_text(visit, VISIT_CAMPAIGN), benchmark, subjects.items[i]);
        if (json_object_get(past->outliers, key))
            return true;
    }
    return false;
}

/* A later run that had no peers, as when a suspect is checked alone, clears a finding only by
 * being nearer to what was expected than to what was found. */
static bool overtakes(const struct past *past, const json_t *visit, const struct finding *finding)
{
    const json_t *verdict = json_object_get(past->verdicts, visit_text(visit, VISIT_CAMPAIGN));
    const char *target = visit_text(visit, VISIT_TARGET);
    if (!finding->metric)
        return true;
    /* A check of suspects alone passes them, if they are each other's peers or meet a limit. */
    if (finding->kind == FINDING_OUTLIER && lingers(past, target, finding))
        return finds_outlier(past, visit, finding->benchmark);
    const json_t *metrics = json_object_get(
        json_object_get(json_object_get(verdict, "unjudged"), finding->benchmark), target);
    return !finding_is_as_bad(json_get_number(metrics, finding->metric), finding->value,
                              finding->reference);
}

static bool stands_for(const struct past *past, const json_t *visits, const char *campaign,
                       const struct finding *finding)
{
    for (size_t i = json_array_size(visits); i-- > 0;) {
        const json_t *visit = json_array_get(visits, i);
        if (str_equal(visit_text(visit, VISIT_CAMPAIGN), campaign))
            return str_equal(visit_text(visit, VISIT_DEFINITION),
                             visit_text(newest(visits), VISIT_DEFINITION));
        if (overtakes(past, visit, finding))
            return false;
    }
    return false;
}

/* Whether the benchmark has long gone on without a node of the subject that no check asks for any
 * more. One that is merely out of service is still planned. */
static bool is_retired(const struct past *past, const struct finding *finding, const char *subject)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    int64_t newest_ns = json_integer_value(
        json_array_get(newest(visits_to(past, finding, "", false)), VISIT_TIME_NS));
    target_nodes(subject, &nodes);
    for (size_t i = 0; finding->target && i < nodes.count; i++) {
        AUTO(drop_memory) char *key =
            xformat("%s\n%s", finding->cluster ? finding->cluster : "", nodes.items[i]);
        int64_t wanted_ns = json_get_integer(past->wanted, key);
        if (wanted_ns && newest_ns - wanted_ns > HISTORY_ABSENT_NS)
            return true;
    }
    return false;
}

static bool still_stands(const struct past *past, const char *campaign,
                         const struct finding *finding)
{
    AUTO(drop_strlist) struct strlist subjects = {0};
    const char *target = finding->target ? finding->target : "";
    const json_t *last = newest(visits_to(past, finding, target, false));
    /* A link that was shown to be bad stays so until it is tried again. A group, or a pair that was
     * merely bad, is overtaken when all its nodes have had other partners. */
    if (!finding->target ||
        (finding->confirmed && json_is_true(json_array_get(last, VISIT_OF_PAIR))))
        strlist_add(&subjects, target);
    else
        strlist_split(&subjects, target, "+");
    for (size_t i = 0; i < subjects.count; i++) {
        const json_t *visits =
            visits_to(past, finding, subjects.items[i], finding->kind != FINDING_UNTESTED);
        if (stands_for(past, visits, campaign, finding) &&
            !is_retired(past, finding, subjects.items[i]))
            return true;
    }
    return false;
}

static json_t *index_fallen(const struct study *study)
{
    json_t *fallen = json_object();
    for (size_t i = 0; i < study->set.count; i++) {
        const struct result_series *series = &study->set.items[i];
        if (!study->parts[i].fallen || str_equal(series->origin, "imported"))
            continue;
        AUTO(drop_memory) char *key =
            part_key(series->cluster, series->benchmark, series->target, series->metric);
        json_put_integer(fallen, key, (int64_t)i);
    }
    return fallen;
}

int standing_findings_add(const struct workspace *workspace, const struct duck *duck,
                          const struct series_filter *filter, struct study *study,
                          struct error *err)
{
    AUTO(drop_text) struct text sql = {0};
    AUTO(duckdb_destroy_result) duckdb_result rows = {0};
    AUTO(drop_json) json_t *visits = json_object();
    AUTO(drop_json) json_t *wanted = json_object();
    AUTO(drop_json) json_t *fallen = index_fallen(study);
    AUTO(drop_json) json_t *outliers = json_object();
    struct past past = {
        json_append_object(study->keep), visits, wanted, fallen, outliers, study->parts};
    struct findings *findings = &study->findings;
    text_add(&sql, latest_head);
    series_filter_add_sql(filter, &sql);
    text_add(&sql, latest_tail);
    if (duck_query(duck, sql.data, NULL, &rows, err) < 0)
        return -1;
    for (size_t row = 0, count = duckdb_row_count(&rows); row < count; row++) {
        AUTO(drop_memory) char *campaign = duck_text(&rows, 4, row);
        if (!json_object_get(past.verdicts, campaign)) {
            json_t *verdict = saved_verdict_read(workspace, campaign);
            json_object_set_new(past.verdicts, campaign, verdict ? verdict : json_null());
            note_outliers(&past, campaign, verdict);
        }
        /* Until a check has its verdict, nobody knows whether its runs clear anything. */
        if (json_is_object(json_object_get(past.verdicts, campaign)))
            note_visit(&past, &rows, row, campaign);
    }

    const char *campaign;
    json_t *verdict;
    json_object_foreach (past.verdicts, campaign, verdict) {
        const json_t *saved = json_object_get(verdict, "findings");
        for (size_t i = 0; i < json_array_size(saved); i++) {
            size_t place = findings->count;
            findings_add_from_json(findings, json_array_get(saved, i));
            const struct finding *finding =
                place < findings->count ? &findings->items[place] : NULL;
            if (finding && (!still_stands(&past, campaign, finding) ||
                            (filter->metrics.count && finding->metric &&
                             !strlist_has(&filter->metrics, finding->metric))))
                findings_move(findings, place, NULL);
        }
    }
    return 0;
}
