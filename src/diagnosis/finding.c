#include "diagnosis/finding.h"

#include <math.h>

#include "base/hash.h"

const char *const finding_kind_names[] = {"outlier", "expectation", "failed", "untested", NULL};
static const char *const severity_names[] = {"info", "warning", "critical"};

struct finding *findings_add(struct findings *findings, enum finding_kind kind,
                             enum severity severity, const struct run *run)
{
    struct finding *finding = APPEND(findings->items, findings->count);
    *finding = (struct finding){.kind = kind,
                                .severity = severity,
                                .run = run,
                                .target = run->target,
                                .value = NAN,
                                .reference = NAN,
                                .deviation_pct = NAN};
    return finding;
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
    order = order ? order : str_compare_natural(a->run->benchmark, b->run->benchmark);
    return order ? order : str_compare_natural(a->target, b->target);
}

void findings_sort(struct findings *findings)
{
    array_sort(findings->items, findings->count, sizeof *findings->items, compare_findings);
}

void drop_findings(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].summary);
        drop_strlist(&findings->items[i].evidence);
    }
    free(findings->items);
    *findings = (struct findings){0};
}

json_t *finding_to_json(const struct finding *finding)
{
    const struct run *run = finding->run;
    const char *metric = finding->metric ? finding->metric->name : NULL;
    const char *identity[] = {finding_kind_names[finding->kind],
                              run->cluster,
                              run->benchmark,
                              run->setting,
                              metric,
                              finding->target ? finding->target : run->hardware_class};
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < COUNT_OF(identity); i++)
        hash = hash_string(hash, identity[i]);

    json_t *json = json_object();
    json_object_set_new(json, "id", json_sprintf("f-%s", hash_hex(hash, 12).text));
    json_put_text(json, "kind", finding_kind_names[finding->kind]);
    json_put_text(json, "severity", severity_names[finding->severity]);
    json_put_bool(json, "confirmed", false);
    json_put_text(json, "cluster", run->cluster);
    json_put_text(json, "benchmark", run->benchmark);
    json_put_text(json, "metric", metric);
    json_put_text(json, "target", finding->target);
    json_put_time(json, "time", run->time_utc_ns);
    json_put_number(json, "deviation_pct", finding->deviation_pct);
    json_put_number(json, "value", finding->value);
    json_put_number(json, "reference", finding->reference);
    json_put_text(json, "unit", finding->metric ? finding->metric->unit : NULL);
    json_put_text(json, "summary", finding->summary);
    json_object_set_new(json, "evidence", json_from_strlist(&finding->evidence));
    json_put_text(json, "run", finding->target ? run->id : NULL);
    return json;
}
