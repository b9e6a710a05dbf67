/* The metrics of findings, verdicts and each target's latest results. */
#include <string.h>

#include "base/clock.h"
#include "diagnosis/labels.h"
#include "diagnosis/verdict.h"
#include "report/metrics_sheet.h"

#define HZ_PER_MHZ 1e6

/* The labels that name a target in a benchmark, from a series or a finding. */
#define SUBJECT(of)                                                                                \
    "cluster", (of)->cluster, "target", (of)->target, "benchmark", (of)->benchmark, "origin",      \
        (of)->origin, "setting", str_equal((of)->setting, "{}") ? NULL : (of)->setting

static void put_finding(struct metrics_sheet *sheet, const struct finding *finding,
                        bool acknowledged)
{
    struct finding_id id = finding_id(finding);
    metrics_put(sheet, FAMILY_FINDING, finding->origin,
                LABELS("id", id.text, SUBJECT(finding), "metric", finding->metric, "kind",
                       finding_kind_names[finding->kind], "severity",
                       severity_names[finding->severity], "confirmed",
                       finding->confirmed ? "true" : "false", "acknowledged",
                       acknowledged ? "true" : "false"),
                1);
    metrics_put(sheet, FAMILY_FINDING_DEVIATION, finding->origin,
                LABELS("id", id.text, SUBJECT(finding)), finding->deviation_pct / 100);
}

static void put_findings(struct metrics_sheet *sheet, const struct study *study)
{
    const struct findings *silenced = &study->acknowledged.findings;
    double counts[SEVERITY_CRITICAL + 1] = {0};
    for (size_t i = 0; i < study->findings.count; i++) {
        put_finding(sheet, &study->findings.items[i], false);
        counts[study->findings.items[i].severity]++;
    }
    for (size_t i = 0; i < silenced->count; i++)
        put_finding(sheet, &silenced->items[i], true);
    /* "No findings" about nothing at all would pass for good news. */
    if (study->set.count + study->findings.count + silenced->count == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        metrics_put(sheet, FAMILY_FINDINGS, NULL, LABELS("severity", severity_names[i]), counts[i]);
}

static double last_reading(const struct result_series *series, enum quantity quantity)
{
    double value = NAN;
    series_copy(series, quantity, series->count - 1, 1, &value);
    /* Readings are kept as floats, whose further digits are noise. */
    return round(value * 1000) / 1000;
}

static void put_result(struct metrics_sheet *sheet, const struct part *part)
{
    const struct result_series *series = part->series;
    const char *origin = series->origin;
    double value = series->values[series->count - 1];
    metrics_put(sheet, FAMILY_RESULT, origin,
                LABELS(SUBJECT(series), "metric", series->metric, "unit", series->unit), value);
    if (!series->headline)
        return;
    const char *const *labels = LABELS(SUBJECT(series));
    if (part_last_ns(part) >= SERIES_FIRST_DATE_NS)
        metrics_put(sheet, FAMILY_RESULT_TIME, origin, labels, ns_to_s(part_last_ns(part)));
    if (series->better != BETTER_NEITHER)
        metrics_put(sheet, FAMILY_RESULT_DEVIATION, origin, labels,
                    deviation_pct(value, part->peer_level, series->better == BETTER_LOWER) / 100);
    metrics_put(sheet, FAMILY_POWER, origin,
                LABELS(SUBJECT(series), "scopes", series->scopes, "estimated",
                       series->estimated ? "true" : NULL),
                last_reading(series, QUANTITY_POWER));
    metrics_put(sheet, FAMILY_CLOCK, origin, labels,
                last_reading(series, QUANTITY_CLOCK) * HZ_PER_MHZ);
    metrics_put(sheet, FAMILY_TEMPERATURE, origin, labels, last_reading(series, QUANTITY_TEMP));
}

/* A subject has one verdict: the first that it is given. */
static void put_verdict(struct metrics_sheet *sheet, json_t *judged, const char *origin,
                        const char *const *subject, enum health health)
{
    const char *labels[16] = {0};
    AUTO(drop_text) struct text key = {0};
    size_t count = 0;
    for (; subject[count]; count += 2) {
        labels[count] = subject[count];
        labels[count + 1] = subject[count + 1];
    }
    exposition_sample(&key, "", subject, 1);
    if (json_object_get(judged, key.data))
        return;
    json_put_bool(judged, key.data, true);
    labels[count] = "verdict";
    labels[count + 1] = health_names[health];
    metrics_put(sheet, FAMILY_VERDICT, origin, labels, 1);
}

/* An acknowledgement silences a finding, and heals nothing. */
static void put_verdicts_of(struct metrics_sheet *sheet, json_t *judged, const struct study *study,
                            enum health health)
{
    const struct findings *lists[] = {&study->findings, &study->acknowledged.findings};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            const struct finding *finding = &lists[list]->items[i];
            enum health implied = finding->kind == FINDING_UNTESTED   ? HEALTH_UNTESTED
                                  : finding->severity > SEVERITY_INFO ? HEALTH_SUSPECT
                                                                      : HEALTH_UNJUDGED;
            if (finding->target && implied == health)
                put_verdict(sheet, judged, finding->origin, LABELS(SUBJECT(finding)), health);
        }
    }
}

/* Its key in `paired`. With no metric, the node could not be tested when it was last wanted. */
static char *pairing_key(const char *cluster, const char *benchmark, const char *metric,
                         const char *node)
{
    return xformat("%s\n%s\n%s\n%s", cluster ? cluster : "", benchmark, metric ? metric : "", node);
}

static void note_untested(json_t *paired, const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        AUTO(drop_strlist) struct strlist nodes = {0};
        if (finding->kind == FINDING_UNTESTED && finding->target)
            target_nodes(finding->target, &nodes);
        for (size_t n = 0; n < nodes.count; n++) {
            AUTO(drop_memory) char *key =
                pairing_key(finding->cluster, finding->benchmark, NULL, nodes.items[n]);
            json_put_bool(paired, key, true);
        }
    }
}

/* Partners rotate, so all the pairs there ever were would be ever more series. Given the newest
 * first, this is true for a pair whose nodes have both had others since, or gone untested. */
static bool is_outdated_pair(json_t *paired, const struct result_series *series)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    bool outdated = strchr(series->target, '+') && !str_equal(series->origin, "imported");
    if (outdated)
        target_nodes(series->target, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        AUTO(drop_memory) char *key =
            pairing_key(series->cluster, series->benchmark, series->metric, nodes.items[i]);
        AUTO(drop_memory) char *untested =
            pairing_key(series->cluster, series->benchmark, NULL, nodes.items[i]);
        outdated = outdated && (json_object_get(paired, key) || json_object_get(paired, untested));
        json_put_bool(paired, key, true);
    }
    return outdated;
}

void metrics_put_study(struct metrics_sheet *sheet, const struct study *study,
                       const struct latests *latest)
{
    AUTO(drop_json) json_t *judged = json_object();
    AUTO(drop_json) json_t *paired = json_object();
    put_findings(sheet, study);
    put_verdicts_of(sheet, judged, study, HEALTH_SUSPECT);
    put_verdicts_of(sheet, judged, study, HEALTH_UNTESTED);
    note_untested(paired, &study->findings);
    note_untested(paired, &study->acknowledged.findings);
    /* A benchmark whose headline was renamed has two, and the newer one counts. */
    for (size_t i = 0; i < latest->count; i++) {
        const struct latest *result = &latest->items[i];
        const struct result_series *series = result->part->series;
        if (is_outdated_pair(paired, series))
            continue;
        put_result(sheet, result->part);
        if (series->headline)
            put_verdict(sheet, judged, series->origin, LABELS(SUBJECT(series)),
                        result->doubt ? HEALTH_UNJUDGED : HEALTH_HEALTHY);
    }
}
