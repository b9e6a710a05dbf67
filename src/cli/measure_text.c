#include "cli/measure_text.h"

#include <math.h>

#include "base/quantity.h"
#include "cli/command.h"
#include "output/table.h"

static void print_meters(const json_t *meters, FILE *out)
{
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "meter|energy (J)|power (W)|coverage (%)|in total|method");
    for (size_t i = 0; i < json_array_size(meters); i++) {
        const json_t *meter = json_array_get(meters, i);
        table_text(&table, json_get_text(meter, "id"));
        table_number(&table, json_get_number(meter, "energy_j"));
        table_number(&table, json_get_number(meter, "mean_power_w"));
        table_number(&table, floor(json_get_number(meter, "coverage") * 1000) / 10);
        table_text(&table, json_is_true(json_object_get(meter, "in_total")) ? "yes" : "no");
        table_text(&table, json_get_text(meter, "method"));
    }
    fputc('\n', out);
    table_print_text(&table, "", out);
}

static void print_figure(const json_t *result, const char *label, const char *key, const char *unit,
                         FILE *out)
{
    double value = json_get_number(result, key);
    if (!isnan(value))
        fprintf(out, "%-13s%s %s\n", label, format_number(value).text, unit);
}

static void print_spread(const json_t *result, const char *label, const char *key, const char *unit,
                         FILE *out)
{
    const json_t *spread = json_object_get(json_object_get(result, "spread"), key);
    if (json_is_object(spread))
        fprintf(out, "  %-11s%s to %s %s, CV %.2f %%\n", label,
                format_number(json_get_number(spread, "min")).text,
                format_number(json_get_number(spread, "max")).text, unit,
                json_get_number(spread, "cv_pct"));
}

static void print_telemetry(const json_t *result, FILE *out)
{
    print_figure(result, "clock", "clock_mhz", "MHz", out);
    print_figure(result, "temperature", "temp_c", "C", out);
    print_figure(result, "CPU use", "cpu_util_pct", "%", out);
    print_figure(result, "GPU use", "util_pct", "%", out);
    print_figure(result, "GPU memory", "memory_power_w", "W", out);
    AUTO(drop_strlist) struct strlist reasons = {0};
    json_get_strlist(result, "throttle_reasons", &reasons);
    AUTO(drop_memory) char *words = strlist_join(&reasons, ", ");
    if (reasons.count)
        fprintf(out, "%-13s%s\n", "throttled by", words);
}

void measure_print_text(const json_t *result, FILE *out)
{
    AUTO(drop_strlist) struct strlist scopes = {0};
    json_get_strlist(result, "scopes", &scopes);
    AUTO(drop_memory) char *parts = strlist_join(&scopes, " + ");
    bool estimated = json_is_true(json_object_get(result, "estimated"));
    AUTO(drop_memory) char *joules = xformat("J (%s%s)", estimated ? "estimated; " : "", parts);

    print_figure(result, "elapsed", "elapsed_s", "s", out);
    if (json_get_text(result, "reason"))
        cli_print(out, "%-13sunknown: %s\n", "energy", json_get_text(result, "reason"));
    print_figure(result, "energy", "energy_j", joules, out);
    const char *watts = estimated ? "W (estimated)" : "W";
    AUTO(drop_memory) char *steady =
        xformat("%s over %s s", watts, format_number(json_get_number(result, "steady_s")).text);
    print_figure(result, "above idle", "energy_above_idle_j", estimated ? "J (estimated)" : "J",
                 out);
    print_figure(result, "mean power", "mean_power_w", watts, out);
    print_figure(result, "steady power", "steady_power_w", steady, out);
    print_figure(result, "peak power", "peak_power_w", watts, out);
    print_figure(result, "EDP", "edp_js", estimated ? "J s (estimated)" : "J s", out);
    print_figure(result, "ED2P", "ed2p_js2", estimated ? "J s2 (estimated)" : "J s2", out);
    print_telemetry(result, out);
    if (json_get_integer(result, "repeats") > 1)
        fprintf(out, "%-13s%d, whose means are above\n", "runs",
                (int)json_get_integer(result, "repeats"));
    print_spread(result, "elapsed", "elapsed_s", "s", out);
    print_spread(result, "energy", "energy_j", "J", out);
    print_spread(result, "mean power", "mean_power_w", "W", out);
    if (json_get_integer(result, "exit_status"))
        fprintf(out, "%-13s%d\n", "exit status", (int)json_get_integer(result, "exit_status"));
    if (json_array_size(json_object_get(result, "meters")))
        print_meters(json_object_get(result, "meters"), out);
    AUTO(drop_strlist) struct strlist warnings = {0};
    json_get_strlist(result, "warnings", &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        cli_print(out, "warning: %s\n", warnings.items[i]);
}
