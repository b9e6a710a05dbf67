#include "report/findings_health.h"

#include "diagnosis/labels.h"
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
    const struct last_checks *checks;
};

static json_t *entry_of(json_t *entries, const char *cluster, const char *name)
{
    AUTO(drop_memory) char *key = xformat("%s\n%s", cluster ? cluster : "", name);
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

/* The nodes of a pair or group that have run with others since are judged by that. If all have, the
 * finding is about what joins them, and counts for each. */
static void list_accused(const struct tally *tally, const struct finding *finding,
                         struct strlist *accused)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    const struct last_check *group =
        last_check_of_target(tally->checks, finding->cluster, finding->benchmark, finding->target);
    target_nodes(finding->target, &nodes);
    for (size_t i = 0; group && finding->kind != FINDING_UNTESTED && i < nodes.count; i++) {
        const struct last_check *member = last_check_of_member(tally->checks, finding->cluster,
                                                               finding->benchmark, nodes.items[i]);
        if (!member || str_equal(member->campaign, group->campaign))
            strlist_add(accused, nodes.items[i]);
    }
    if (!accused->count)
        strlist_add_all(accused, &nodes);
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
        list_accused(tally, finding, &nodes);
        for (size_t n = 0; n < nodes.count; n++)
            grade_node(tally, entry_of(tally->benchmarks, finding->cluster, finding->benchmark),
                       nodes.items[n], finding->target, untested ? UNTESTED : SUSPECT);
    }
}

static void note_doubt(json_t *benchmark, const char *doubt)
{
    if (doubt && !json_object_get(benchmark, "why_unjudged"))
        json_put_text(benchmark, "why_unjudged", doubt);
}

/* Call it for the newest first: only a node's last partner counts, unless the check that found
 * fault with them saw it sound with another. */
static void grade_result(const struct tally *tally, const struct latest *result)
{
    const struct result_series *series = result->part->series;
    json_t *benchmark = entry_of(tally->benchmarks, series->cluster, series->benchmark);
    AUTO(drop_strlist) struct strlist nodes = {0};
    enum grade grade = !result->doubt ? HEALTHY : result->judged ? UNJUDGED : ONLY_MEASURED;
    int64_t last_ns = part_last_ns(result->part);
    if (!json_object_get(benchmark, "last"))
        json_put_time(benchmark, "last", last_ns < SERIES_FIRST_DATE_NS ? 0 : last_ns);
    target_nodes(series->target, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        if (nodes.count > 1 && json_object_get(grades_of(benchmark), nodes.items[i]))
            continue;
        const struct last_check *member =
            nodes.count > 1 && result->disputed
                ? last_check_of_member(tally->checks, series->cluster, series->benchmark,
                                       nodes.items[i])
                : NULL;
        bool cleared = member && member->passed;
        grade_node(tally, benchmark, nodes.items[i], series->target, cleared ? HEALTHY : grade);
        note_doubt(benchmark, cleared ? NULL : result->doubt);
    }
}

/* Failures and re-tests leave no result, but may be all that a check has of a node. */
static void grade_member(const struct tally *tally, const struct last_check *member)
{
    json_t *benchmark = entry_of(tally->benchmarks, member->cluster, member->benchmark);
    if (!member->doubt && json_object_get(grades_of(benchmark), member->name))
        return;
    grade_node(tally, benchmark, member->name, member->target, member->passed ? HEALTHY : UNJUDGED);
    if (!member->passed)
        note_doubt(benchmark, member->doubt ? member->doubt : standing_doubt(STANDING_TOO_FEW));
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
    AUTO(drop_latests) struct latests latest = {0};
    struct tally tally = {nodes, benchmarks, &latest.checks};
    if (latest_list(source->workspace, source->duck, source->study, &latest, err) < 0)
        return -1;
    for (size_t i = 0; i < latest.count; i++)
        if (latest.items[i].part->series->headline)
            grade_result(&tally, &latest.items[i]);
    for (size_t i = 0; i < latest.checks.member_count; i++)
        grade_member(&tally, &latest.checks.members[i]);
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
