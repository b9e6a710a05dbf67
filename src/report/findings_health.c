#include "report/findings_health.h"

#include "diagnosis/labels.h"
#include "diagnosis/saved_verdict.h"
#include "diagnosis/verdict.h"
#include "report/latest.h"

/* Each outweighs those before it. A benchmark that judges no one, such as idle power, takes nothing
 * from a node that others have found healthy. */
enum grade { ONLY_MEASURED, HEALTHY, UNJUDGED, UNTESTED, SUSPECT };
static const enum health health_of[] = {HEALTH_UNJUDGED, HEALTH_HEALTHY, HEALTH_UNJUDGED,
                                        HEALTH_UNTESTED, HEALTH_SUSPECT};

struct tally {
    json_t *nodes;      /* by cluster and name */
    json_t *benchmarks; /* by cluster and name; each has "grades", by node */
    json_t *passed;     /* by cluster, benchmark and target: what its last check found healthy */
};

static const char last_checks[] =
    "SELECT cluster, benchmark, target, arg_max(campaign, time) FROM internal.attempt"
    " WHERE NOT superseded AND status <> 'untested' AND " SQL_NOT_OF_A_SWEEP
    " AND NOT contains(target, '+') GROUP BY ALL";

static char *key_of(const char *cluster, const char *name, const char *more)
{
    return xformat("%s\n%s\n%s", cluster ? cluster : "", name, more ? more : "");
}

/* The benchmarks and targets that a check did not call healthy; null if it left no verdict. */
static json_t *load_doubts(const struct workspace *workspace, const char *campaign)
{
    AUTO(drop_json) json_t *verdict = saved_verdict_read(workspace, campaign);
    if (!verdict)
        return json_null();
    json_t *doubts = json_object();
    const char *benchmark;
    const char *target;
    json_t *targets;
    json_t *item;
    size_t i;
    json_object_foreach (json_object_get(verdict, "unjudged"), benchmark, targets) {
        json_object_foreach (targets, target, item) {
            AUTO(drop_memory) char *key = key_of(NULL, benchmark, target);
            json_put_bool(doubts, key, true);
        }
    }
    json_array_foreach (json_object_get(verdict, "findings"), i, item) {
        benchmark = json_get_text(item, "benchmark");
        AUTO(drop_memory) char *key =
            key_of(NULL, benchmark ? benchmark : "", json_get_text(item, "target"));
        json_put_bool(doubts, key, true);
    }
    return doubts;
}

/* A check also judges by the plan's limits, which need no peers, and which the study lacks. */
static int load_passed(const struct report_source *source, json_t *passed, struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result rows = {0};
    AUTO(drop_json) json_t *campaigns = json_object();
    if (duck_query(source->duck, last_checks, NULL, &rows, err) < 0)
        return -1;
    for (size_t row = 0, count = duckdb_row_count(&rows); row < count; row++) {
        AUTO(drop_memory) char *cluster = duck_text(&rows, 0, row);
        AUTO(drop_memory) char *benchmark = duck_text(&rows, 1, row);
        AUTO(drop_memory) char *target = duck_text(&rows, 2, row);
        AUTO(drop_memory) char *campaign = duck_text(&rows, 3, row);
        if (!campaign)
            continue;
        if (!json_object_get(campaigns, campaign))
            json_object_set_new(campaigns, campaign, load_doubts(source->workspace, campaign));
        const json_t *doubts = json_object_get(campaigns, campaign);
        AUTO(drop_memory) char *own = key_of(NULL, benchmark, target);
        AUTO(drop_memory) char *of_group = key_of(NULL, benchmark, NULL);
        AUTO(drop_memory) char *key = key_of(cluster, benchmark, target);
        if (json_is_object(doubts) && !json_object_get(doubts, own) &&
            !json_object_get(doubts, of_group))
            json_put_bool(passed, key, true);
    }
    return 0;
}

static json_t *entry_of(json_t *entries, const char *cluster, const char *name)
{
    AUTO(drop_memory) char *key = key_of(cluster, name, NULL);
    if (!json_object_get(entries, key))
        json_object_set_new(
            entries, key,
            json_pack("{soso}", "cluster", json_text(cluster), "name", json_text(name)));
    return json_object_get(entries, key);
}

static bool raise_grade(json_t *object, const char *key, enum grade grade)
{
    if (json_object_get(object, key) && json_get_integer(object, key) >= grade)
        return false;
    json_put_integer(object, key, grade);
    return true;
}

static json_t *grades_of(json_t *benchmark)
{
    if (!json_object_get(benchmark, "grades"))
        json_object_set_new(benchmark, "grades", json_object());
    return json_object_get(benchmark, "grades");
}

static void grade_node(const struct tally *tally, json_t *benchmark, const char *name,
                       const char *target, enum grade grade)
{
    json_t *node = entry_of(tally->nodes, json_get_text(benchmark, "cluster"), name);
    raise_grade(grades_of(benchmark), name, grade);
    if (raise_grade(node, "grade", grade) ||
        (grade <= HEALTHY && str_equal(name, target) && json_get_integer(node, "grade") <= HEALTHY))
        json_put_text(node, "target", target);
}

/* An acknowledgement silences a finding, and heals nothing. */
static void grade_findings(const struct tally *tally, const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        AUTO(drop_strlist) struct strlist nodes = {0};
        bool untested = finding->kind == FINDING_UNTESTED;
        if (!finding->target || (!untested && finding->severity == SEVERITY_INFO))
            continue;
        target_nodes(finding->target, &nodes);
        for (size_t n = 0; n < nodes.count; n++)
            grade_node(tally, entry_of(tally->benchmarks, finding->cluster, finding->benchmark),
                       nodes.items[n], finding->target, untested ? UNTESTED : SUSPECT);
    }
}

static enum grade grade_of(const struct tally *tally, const struct latest *result)
{
    const struct result_series *series = result->part->series;
    AUTO(drop_memory) char *key = key_of(series->cluster, series->benchmark, series->target);
    bool absent = result->has_peers && result->judged && isnan(result->part->peer_level);
    bool passed =
        json_object_get(tally->passed, key) && !absent && !str_equal(series->origin, "imported");
    return !result->doubt || passed ? HEALTHY : result->judged ? UNJUDGED : ONLY_MEASURED;
}

/* Call it for the newest first: only a node's last partner counts. */
static void grade_result(const struct tally *tally, const struct latest *result)
{
    const struct result_series *series = result->part->series;
    json_t *benchmark = entry_of(tally->benchmarks, series->cluster, series->benchmark);
    AUTO(drop_strlist) struct strlist nodes = {0};
    enum grade grade = grade_of(tally, result);
    int64_t last_ns = part_last_ns(result->part);
    if (!json_object_get(benchmark, "last"))
        json_put_time(benchmark, "last", last_ns < SERIES_FIRST_DATE_NS ? 0 : last_ns);
    target_nodes(series->target, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        if (nodes.count > 1 && json_object_get(grades_of(benchmark), nodes.items[i]))
            continue;
        grade_node(tally, benchmark, nodes.items[i], series->target, grade);
        if (grade != HEALTHY && !json_object_get(benchmark, "why_unjudged"))
            json_put_text(benchmark, "why_unjudged", result->doubt);
    }
}

static void grade_results(const struct tally *tally, const struct study *study)
{
    size_t count;
    AUTO(drop_memory) struct latest *results = latest_list(study, true, &count);
    for (size_t i = 0; i < count; i++)
        grade_result(tally, &results[i]);
}

static void count_grades(json_t *benchmark)
{
    int64_t counts[HEALTH_KINDS] = {0};
    const char *node;
    json_t *grade;
    json_object_foreach (grades_of(benchmark), node, grade)
        counts[health_of[json_integer_value(grade)]]++;
    for (size_t health = 0; health < HEALTH_KINDS; health++)
        json_put_integer(benchmark, health_names[health], counts[health]);
    json_object_del(benchmark, "grades");
}

int health_put(const struct report_source *source, json_t *section, struct error *err)
{
    AUTO(drop_json) json_t *nodes = json_object();
    AUTO(drop_json) json_t *benchmarks = json_object();
    AUTO(drop_json) json_t *passed = json_object();
    struct tally tally = {nodes, benchmarks, passed};
    if (load_passed(source, passed, err) < 0)
        return -1;
    grade_results(&tally, source->study);
    grade_findings(&tally, &source->study->findings);
    grade_findings(&tally, &source->study->acknowledged.findings);

    const char *key;
    json_t *entry;
    json_t *list = json_put_array(section, "nodes");
    json_object_foreach (nodes, key, entry) {
        json_put_text(entry, "verdict", health_names[health_of[json_get_integer(entry, "grade")]]);
        json_object_del(entry, "grade");
        json_array_append(list, entry);
    }
    list = json_put_array(section, "benchmarks");
    json_object_foreach (benchmarks, key, entry) {
        count_grades(entry);
        json_array_append(list, entry);
    }
    return 0;
}
