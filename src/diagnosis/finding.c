#include "diagnosis/finding.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/suggest.h"

const char *const finding_kind_names[] = {"outlier", "change",   "drift", "expectation",
                                          "failed",  "untested", NULL};
const char *const severity_names[] = {"info", "warning", "critical", NULL};

struct finding *findings_add(struct findings *findings, enum finding_kind kind,
                             enum severity severity)
{
    struct finding *finding = APPEND(findings->items, findings->count);
    *finding = (struct finding){.kind = kind,
                                .severity = severity,
                                .value = NAN,
                                .reference = NAN,
                                .deviation_pct = NAN,
                                .telemetry = TELEMETRY_UNKNOWN,
                                .reference_telemetry = TELEMETRY_UNKNOWN};
    return finding;
}

struct finding *findings_add_for_run(struct findings *findings, enum finding_kind kind,
                                     enum severity severity, const struct run *run)
{
    struct finding *finding = findings_add(findings, kind, severity);
    finding->cluster = run->cluster;
    finding->benchmark = run->benchmark;
    finding->setting = run->setting;
    finding->origin = run->origin;
    finding->hardware = run->hardware_class;
    finding->target = run->target;
    finding->time_utc_ns = run->time_utc_ns;
    finding->run = xstrdup(run->id);
    finding->estimated = run->estimated;
    return finding;
}

void findings_add_from_json(struct findings *findings, const json_t *json)
{
    const char *words[] = {json_get_text(json, "kind"), json_get_text(json, "severity")};
    struct error ignored;
    int kind = words[0] ? choice_find("kind", words[0], finding_kind_names, &ignored) : -1;
    int severity = words[1] ? choice_find("severity", words[1], severity_names, &ignored) : -1;
    if (kind < 0 || severity < 0 || !json_get_text(json, "benchmark") ||
        !json_get_text(json, "summary"))
        return;
    struct finding *finding =
        findings_add(findings, (enum finding_kind)kind, (enum severity)severity);
    finding->confirmed = json_is_true(json_object_get(json, "confirmed"));
    finding->cluster = json_get_text(json, "cluster");
    finding->benchmark = json_get_text(json, "benchmark");
    finding->setting = json_get_text(json, "setting");
    finding->origin = json_get_text(json, "origin");
    finding->hardware = json_get_text(json, "hardware");
    finding->target = json_get_text(json, "target");
    finding->metric = json_get_text(json, "metric");
    finding->unit = json_get_text(json, "unit");
    finding->time_utc_ns = json_get_time_ns(json, "time");
    finding->value = json_get_number(json, "value");
    finding->reference = json_get_number(json, "reference");
    finding->deviation_pct = json_get_number(json, "deviation_pct");
    finding->summary = xstrdup(json_get_text(json, "summary"));
    finding->likely_cause = xstrdup(json_get_text(json, "likely_cause"));
    finding->run = xstrdup(json_get_text(json, "run"));
    json_get_strlist(json, "evidence", &finding->evidence);
}

static void drop_finding(struct finding *finding)
{
    free(finding->summary);
    free(finding->likely_cause);
    free(finding->run);
    drop_strlist(&finding->evidence);
    drop_strlist(&finding->reference_runs);
}

void findings_move(struct findings *findings, size_t index, struct findings *to)
{
    if (to)
        *APPEND(to->items, to->count) = findings->items[index];
    else
        drop_finding(&findings->items[index]);
    findings->count--;
    memmove(&findings->items[index], &findings->items[index + 1],
            (findings->count - index) * sizeof *findings->items);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    double a_pct = isnan(a->deviation_pct) ? 0 : a->deviation_pct;
    double b_pct = isnan(b->deviation_pct) ? 0 : b->deviation_pct;
    int order = (int)a->kind - (int)b->kind;
    order = order ? order : (a_pct > b_pct) - (a_pct < b_pct);
    order = order ? order : str_compare_natural(a->summary, b->summary);
    order = order ? order : str_compare_natural(a->benchmark, b->benchmark);
    return order ? order : str_compare_natural(a->target, b->target);
}

void findings_sort(struct findings *findings)
{
    array_sort(findings->items, findings->count, sizeof *findings->items, compare_findings);
}

void drop_findings(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        drop_finding(&findings->items[i]);
    free(findings->items);
    *findings = (struct findings){0};
}

struct finding_id finding_id(const struct finding *finding)
{
    const char *identity[] = {finding_kind_names[finding->kind],
                              finding->cluster,
                              finding->benchmark,
                              finding->setting,
                              finding->origin,
                              finding->metric,
                              finding->target ? finding->target : finding->hardware};
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < COUNT_OF(identity); i++)
        hash = hash_string(hash, identity[i]);
    /* Silencing a gain must not silence the loss that comes later. */
    if ((finding->kind == FINDING_CHANGE || finding->kind == FINDING_DRIFT) &&
        finding->deviation_pct > 0)
        hash = hash_string(hash, "better");
    struct finding_id id;
    snprintf(id.text, sizeof id.text, "f-%.12s", hash_hex(hash, 12).text);
    return id;
}

json_t *finding_to_json(const struct finding *finding)
{
    json_t *json = json_object();
    json_put_text(json, "id", finding_id(finding).text);
    json_put_text(json, "kind", finding_kind_names[finding->kind]);
    json_put_text(json, "severity", severity_names[finding->severity]);
    json_put_bool(json, "confirmed", finding->confirmed);
    json_put_text(json, "cluster", finding->cluster);
    json_put_text(json, "benchmark", finding->benchmark);
    json_put_text(json, "metric", finding->metric);
    json_put_text(json, "target", finding->target);
    json_put_time(json, "time", finding->time_utc_ns);
    json_put_number(json, "deviation_pct", finding->deviation_pct);
    json_put_number(json, "value", finding->value);
    json_put_number(json, "reference", finding->reference);
    json_put_text(json, "unit", finding->unit);
    json_put_text(json, "summary", finding->summary);
    json_object_set_new(json, "evidence", json_from_strlist(&finding->evidence));
    json_put_text(json, "likely_cause", finding->likely_cause);
    json_put_text(json, "run", finding->run);
    json_put_text(json, "hardware", finding->hardware);
    json_put_text(json, "setting", finding->setting);
    json_put_text(json, "origin", finding->origin);
    return json;
}

bool finding_is_as_bad(double later, double found, double reference)
{
    return fabs(later - found) < fabs(later - reference);
}
