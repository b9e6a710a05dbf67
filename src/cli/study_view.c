#include "cli/study_view.h"

#include <string.h>

#include "cli/findings_view.h"
#include "diagnosis/study_json.h"
#include "output/table.h"

static void put_comparison(json_t *item, const struct comparison *against, const char *campaign)
{
    json_t *json = json_object();
    json_object_set_new(item, "against", json);
    json_put_text(json, "campaign", campaign);
    json_put_integer(json, "targets", (int64_t)against->targets);
    json_put_number(json, "then", against->then);
    json_put_number(json, "now", against->now);
    json_put_number(json, "change_pct", against->change_pct);
    json_put_text(json, "worst_target", against->worst_target);
    json_put_number(json, "worst_pct", against->worst_pct);
}

static const char *quantity_name(const struct study_group *group, enum quantity quantity)
{
    return quantity == QUANTITY_METRIC ? group->example->metric : quantity_names[quantity];
}

static struct strlist list_warnings(const struct study *study)
{
    struct strlist warnings = {0};
    for (const struct study_group *group = study->groups;
         group && group < study->groups + study->group_count; group++) {
        for (size_t i = 0; group->example->headline && i < group->distribution.correlation_count;
             i++) {
            const struct correlation *each = &group->distribution.correlations[i];
            AUTO(drop_memory) char *warning =
                xformat("in %s, the correlations of %s with %s disagree in sign: what sets parts "
                        "apart is not what moves one part over "
                        "time, so read no cause into any one of them",
                        group->example->benchmark, quantity_name(group, each->of),
                        quantity_name(group, each->with));
            if (each->signs_disagree)
                strlist_add_new(&warnings, warning);
        }
    }
    return warnings;
}

/* An array of {benchmark, reason, targets[]}, for those that no peer comparison could speak for. */
static json_t *list_unjudged(const struct study *study)
{
    json_t *items = json_array();
    for (size_t i = 0; i < study->set.count; i++) {
        const struct part *part = &study->parts[i];
        json_t *item = NULL;
        if (!study->shown[i] || !part->current || !part->series->headline || !part->unjudged)
            continue;
        for (size_t j = json_array_size(items); !item && j-- > 0;) {
            json_t *each = json_array_get(items, j);
            if (str_equal(json_get_text(each, "benchmark"), part->series->benchmark) &&
                str_equal(json_get_text(each, "reason"), part->unjudged))
                item = each;
        }
        if (!item) {
            item = json_append_object(items);
            json_put_text(item, "benchmark", part->series->benchmark);
            json_put_text(item, "reason", part->unjudged);
            json_put_array(item, "targets");
        }
        json_array_append_new(json_object_get(item, "targets"), json_text(part->series->target));
    }
    return items;
}

static void print_unjudged(const struct study *study)
{
    AUTO(drop_json) json_t *items = list_unjudged(study);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        AUTO(drop_strlist) struct strlist targets = {0};
        json_get_strlist(item, "targets", &targets);
        AUTO(drop_memory) char *names = name_targets(&targets);
        cli_print(stdout, "%s  %.300s%s in %s: %s\n", i ? "" : "\nNot held against peers\n", names,
                  strlen(names) > 300 ? "..." : "", json_get_text(item, "benchmark"),
                  json_get_text(item, "reason"));
    }
}

static void print_json(const struct study *study, const struct study_request *request)
{
    AUTO(drop_json) json_t *answer = json_document();
    AUTO(drop_strlist) struct strlist warnings = list_warnings(study);
    json_put_text(answer, "group_by", request->group_by);
    json_t *groups = json_put_array(answer, "groups");
    for (size_t i = 0; i < study->group_count; i++) {
        json_t *item = study_group_to_json(&study->groups[i]);
        if (request->against)
            put_comparison(item, &study->groups[i].against, request->against);
        json_array_append_new(groups, item);
    }
    findings_put_json(answer, &study->findings, &study->acknowledged);
    json_object_set_new(answer, "unjudged", list_unjudged(study));
    json_object_set_new(answer, "warnings", json_from_strlist(&warnings));
    cli_print_json(answer, stdout);
}

/* For a person, two decimals are all that a correlation or a share is good for. */
static void add_rounded(struct table *table, double value, enum format format)
{
    AUTO(drop_memory) char *digits =
        isfinite(value) ? xformat("%.2f", fabs(value) < 0.005 ? 0 : value) : NULL;
    if (format == FORMAT_CSV && digits)
        table_number(table, value);
    else
        table_digits(table, digits);
}

static void add_spread_columns(struct table *table, const struct study_request *request)
{
    if (request->group_by)
        table_column(table, request->group_by);
    table_columns(table, "metric|unit|targets|runs|median|p5|p95|within_cv_pct|between_cv_pct");
    if (request->against)
        table_columns(table, "then|now|change_pct|worst_target|worst_pct");
}

static void add_spread(struct table *table, const struct study_group *group,
                       const struct study_request *request, enum format format)
{
    const struct distribution *spread = &group->distribution;
    if (request->group_by)
        table_text(table, group->label);
    table_text(table, group->example->metric);
    table_text(table, group->example->unit);
    table_count(table, spread->targets);
    table_count(table, spread->runs);
    table_number(table, spread->median);
    table_number(table, spread->p5);
    table_number(table, spread->p95);
    add_rounded(table, spread->within_cv_pct, format);
    add_rounded(table, spread->between_cv_pct, format);
    if (!request->against)
        return;
    table_number(table, group->against.then);
    table_number(table, group->against.now);
    add_rounded(table, group->against.change_pct, format);
    table_text(table, group->against.worst_target);
    add_rounded(table, group->against.worst_pct, format);
}

static void print_csv(const struct study *study, const struct study_request *request)
{
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "cluster|benchmark|hardware|definition|setting|origin");
    add_spread_columns(&table, request);
    for (size_t i = 0; i < study->group_count; i++) {
        const struct result_series *example = study->groups[i].example;
        const char *texts[] = {example->cluster,    example->benchmark, example->hardware,
                               example->definition, example->setting,   example->origin};
        for (size_t j = 0; j < COUNT_OF(texts); j++)
            table_text(&table, texts[j]);
        add_spread(&table, &study->groups[i], request, FORMAT_CSV);
    }
    table_print_csv(&table, stdout);
}

static void print_correlations(const struct study_group *group)
{
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "correlation of|with|pooled|between|within|snapshot");
    for (size_t i = 0; i < group->distribution.correlation_count; i++) {
        const struct correlation *each = &group->distribution.correlations[i];
        double figures[] = {each->pooled, each->between, each->within, each->snapshot};
        if (isnan(each->pooled))
            continue;
        table_text(&table, quantity_name(group, each->of));
        table_text(&table, quantity_name(group, each->with));
        for (size_t j = 0; j < COUNT_OF(figures); j++)
            add_rounded(&table, figures[j], FORMAT_TEXT);
    }
    if (table.cell_count) {
        printf("\n");
        table_print_text(&table, "    ", stdout);
    }
}

/* The groups of one benchmark on one kind of hardware. */
static void print_section(const struct study_group *groups, size_t count,
                          const struct study_request *request)
{
    const struct result_series *example = groups->example;
    int64_t first_ns = 0;
    int64_t last_ns = 0;
    bool current = false;
    AUTO(drop_table) struct table table = {0};
    add_spread_columns(&table, request);
    for (size_t i = 0; i < count; i++) {
        const struct distribution *spread = &groups[i].distribution;
        add_spread(&table, &groups[i], request, FORMAT_TEXT);
        first_ns = spread->first_utc_ns && (!first_ns || spread->first_utc_ns < first_ns)
                       ? spread->first_utc_ns
                       : first_ns;
        last_ns = spread->last_utc_ns > last_ns ? spread->last_utc_ns : last_ns;
        current = current || groups[i].current;
    }
    cli_print(stdout, "%s on %s, %s", example->benchmark, example->cluster, example->origin);
    if (first_ns)
        printf(" from %.10s to %.10s", time_format(first_ns).text, time_format(last_ns).text);
    if (!str_equal(example->setting, "{}"))
        cli_print(stdout, ", at %s", example->setting);
    printf("%s\n", current ? "" : " (an earlier definition or hardware)");
    if (example->hardware)
        cli_print(stdout, "  on %s\n", example->hardware);
    table_print_text(&table, "    ", stdout);
    if (!request->group_by && current)
        print_correlations(groups);
}

static bool same_section(const struct result_series *a, const struct result_series *b)
{
    return str_equal(a->benchmark, b->benchmark) && str_equal(a->cluster, b->cluster) &&
           str_equal(a->origin, b->origin) && str_equal(a->setting, b->setting) &&
           str_equal(a->definition, b->definition) && str_equal(a->hardware, b->hardware);
}

static void print_text(const struct workspace *workspace, const struct study *study,
                       const struct study_request *request)
{
    AUTO(drop_strlist) struct strlist warnings = list_warnings(study);
    for (size_t first = 0, end; first < study->group_count; first = end) {
        for (end = first + 1; end < study->group_count; end++)
            if (!same_section(study->groups[first].example, study->groups[end].example))
                break;
        printf("%s", first ? "\n" : "");
        print_section(study->groups + first, end - first, request);
    }
    for (size_t i = 0; i < warnings.count; i++)
        cli_print(stdout, "%s  %s\n", i ? "" : "\nWarnings\n", warnings.items[i]);
    print_unjudged(study);
    findings_print(workspace, &study->findings, &study->acknowledged);
}

void study_print(const struct workspace *workspace, const struct study *study,
                 const struct study_request *request, enum format format)
{
    if (format == FORMAT_JSON)
        print_json(study, request);
    else if (format == FORMAT_CSV)
        print_csv(study, request);
    else
        print_text(workspace, study, request);
}
