#include "cli/energy_view.h"

#include <math.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "output/table.h"

/* Only the whole reads 100, and only nothing reads 0. */
static struct quantity_text percent(double share)
{
    struct quantity_text out;
    if (share > 0 && share < 1e-3)
        snprintf(out.text, sizeof out.text, "%.1g", 100 * share);
    else
        snprintf(out.text, sizeof out.text, "%g",
                 share < 1 ? fmin(floor(share * 1e3 + 1e-6), 999) / 10 : 100);
    return out;
}

static struct quantity_text figure(const json_t *object, const char *key)
{
    return format_number(json_get_number(object, key));
}

static bool has(const json_t *object, const char *key)
{
    return json_is_number(json_object_get(object, key));
}

static void print_amount(const json_t *answer, const char *label, const char *key, const char *unit,
                         const char *coverage_key, const char *basis)
{
    double coverage = json_get_number(answer, coverage_key);
    bool whole = json_is_true(json_object_get(answer, "complete")) &&
                 coverage >= json_get_number(answer, "coverage");
    if (!basis)
        return;
    if (!has(answer, key))
        cli_print(stdout, "%-11s unknown: no value for this window (%s)\n", label, basis);
    else
        cli_print(stdout, "%-11s %s%s, %scoverage %s %% (%s)\n", label, figure(answer, key).text,
                  unit, whole ? "" : "PARTIAL: ", percent(coverage).text, basis);
}

static void print_power(const json_t *answer, const char *label, const char *mean,
                        const char *median, const char *p75)
{
    if (!has(answer, mean))
        return;
    cli_print(stdout, "%-11s mean %s W", label, figure(answer, mean).text);
    if (has(answer, median))
        cli_print(stdout, ", median %s W, P75 %s W", figure(answer, median).text,
                  figure(answer, p75).text);
    cli_print(stdout, "\n");
}

static void print_summary(const json_t *answer)
{
    const json_t *job = json_object_get(answer, "job");
    const char *boundary = json_get_text(answer, "boundary");
    AUTO(drop_memory) char *edge = xformat("boundary: %s", boundary ? boundary : "not stated");
    if (json_is_object(job))
        cli_print(stdout, "Job         %s on %s, %s\n", json_get_text(job, "id"),
                  json_get_text(job, "nodes"), json_get_text(job, "state"));
    cli_print(
        stdout, "Window      %s to %s (%s)\n", json_get_text(answer, "from"),
        json_get_text(answer, "to"),
        format_duration(json_get_time_ns(answer, "to") - json_get_time_ns(answer, "from")).text);
    print_amount(answer, "Energy", "energy_kwh", " kWh", "coverage", edge);
    if (json_get_text(answer, "reason"))
        cli_print(stdout, "            %s\n", json_get_text(answer, "reason"));
    if (has(answer, "estimated_kwh"))
        cli_print(stdout, "            estimate for the whole window, at the mean power: %s kWh\n",
                  figure(answer, "estimated_kwh").text);
    print_power(answer, "Power", "mean_power_w", "median_w", "p75_w");
    if (!has(answer, "mean_power_w"))
        cli_print(stdout, "Power       unknown; what was read has a mean of %s W\n",
                  figure(answer, "measured_power_w").text);
    print_power(answer, "Per server", "server_mean_w", "server_median_w", "server_p75_w");
    print_power(answer, "Per core", "core_mean_w", "core_median_w", "core_p75_w");
    print_amount(answer, "Facility", "facility_kwh", " kWh", "facility_coverage",
                 json_get_text(answer, "pue_basis"));
    print_amount(answer, "Cost", "cost", "", "cost_coverage", json_get_text(answer, "price_basis"));
    print_amount(answer, "Carbon", "carbon_kg", " kg CO2eq", "carbon_coverage",
                 json_get_text(answer, "carbon_basis"));
}

/* Text shows those that have a heading and some value; CSV has them all. */
static const struct {
    const char *key, *heading;
} columns[] = {
    {"energy_kwh", "kWh"},
    {"mean_power_w", "mean W"},
    {"coverage", "covered %"},
    {"measured_kwh", NULL},
    {"estimated_kwh", NULL},
    {"median_w", "median W"},
    {"p75_w", "P75 W"},
    {"servers", NULL},
    {"server_mean_w", NULL},
    {"server_median_w", "server median"},
    {"server_p75_w", "server P75"},
    {"cores", NULL},
    {"core_mean_w", NULL},
    {"core_median_w", "core median"},
    {"core_p75_w", "core P75"},
    {"facility_kwh", NULL},
    {"facility_coverage", NULL},
    {"cost", "cost"},
    {"cost_coverage", NULL},
    {"carbon_kg", "kg CO2eq"},
    {"carbon_coverage", NULL},
};

static void print_rows(const json_t *rows, const char *by)
{
    AUTO(drop_table) struct table table = {0};
    bool shown[COUNT_OF(columns)] = {false}, marked = false;
    table_column(&table, by);
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        for (size_t row = 0; row < json_array_size(rows); row++)
            shown[i] |= columns[i].heading && has(json_array_get(rows, row), columns[i].key);
        if (shown[i])
            table_column(&table, columns[i].heading);
    }
    for (size_t row = 0; row < json_array_size(rows); row++)
        marked |= json_get_text(json_array_get(rows, row), "reason") != NULL;
    if (marked)
        table_column(&table, "partial");
    for (size_t place = 0; place < json_array_size(rows); place++) {
        const json_t *row = json_array_get(rows, place);
        table_text(&table, json_get_text(row, "name"));
        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            if (shown[i] && str_equal(columns[i].key, "coverage"))
                table_digits(&table, percent(json_get_number(row, "coverage")).text);
            else if (shown[i])
                table_number(&table, json_get_number(row, columns[i].key));
        }
        if (marked)
            table_text(&table, json_get_text(row, "reason"));
    }
    cli_print(stdout, "\n");
    table_print_text(&table, "", stdout);
}

static void print_csv(const json_t *answer, const json_t *rows, const char *by)
{
    static const char *const shared[] = {"from", "to", "boundary"};
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "kind|name|from|to|boundary");
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        table_column(&table, columns[i].key);
    table_column(&table, "reason");
    for (size_t place = 0; place <= json_array_size(rows); place++) {
        const json_t *row = place < json_array_size(rows) ? json_array_get(rows, place) : answer;
        table_text(&table, row == answer ? "total" : by);
        table_text(&table, row == answer ? "total" : json_get_text(row, "name"));
        for (size_t i = 0; i < COUNT_OF(shared); i++)
            table_text(&table, json_get_text(answer, shared[i]));
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            table_number(&table, json_get_number(row, columns[i].key));
        table_text(&table, json_get_text(row, "reason"));
    }
    table_print_csv(&table, stdout);
}

static void report(const json_t *answer, const char *key, const char *label)
{
    AUTO(drop_strlist) struct strlist sentences = {0};
    json_get_strlist(answer, key, &sentences);
    cli_report_each(label, &sentences);
}

void energy_print(const json_t *answer, const char *by, enum format format)
{
    AUTO(drop_memory) char *key = xformat("%ss", by);
    const json_t *rows = json_object_get(answer, key);
    if (format == FORMAT_JSON) {
        cli_print_json(answer, stdout);
    } else if (format == FORMAT_CSV) {
        print_csv(answer, rows, by);
    } else {
        print_summary(answer);
        if (json_array_size(rows) > 1)
            print_rows(rows, by);
        else if (json_array_size(rows))
            cli_print(stdout, "Of          %s '%s'\n", by,
                      json_get_text(json_array_get(rows, 0), "name"));
    }
    fflush(stdout);
    if (format != FORMAT_JSON)
        report(answer, "notes", "note");
    report(answer, "warnings", "warning");
}
