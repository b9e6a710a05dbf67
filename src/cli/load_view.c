#include "cli/load_view.h"

#include <math.h>

#include "base/quantity.h"
#include "cli/command.h"
#include "output/table.h"

static const char *level_name(const json_t *step)
{
    const char *kind = json_get_text(step, "kind");
    return str_equal(kind, "replay") ? "speed" : kind;
}

static void add_latency(struct table *table, const json_t *step, const char *which, const char *key)
{
    table_number(table, 1000 * json_get_number(json_object_get(step, which), key));
}

static void print_steps(const json_t *steps, FILE *out)
{
    AUTO(drop_table) struct table table = {0};
    table_column(&table, level_name(json_array_get(steps, 0)));
    table_columns(&table, "requests|late|failed|req/s|tokens/s|TTFT p50|p99|TPOT p50|p99|W|"
                          "tokens/J|limits");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        AUTO(drop_memory) char *level = xformat("%g", json_get_number(step, "level"));
        table_digits(&table, level);
        table_count(&table, (size_t)json_get_integer(step, "requests"));
        table_count(&table, (size_t)json_get_integer(step, "late"));
        table_count(&table, (size_t)json_get_integer(step, "failed"));
        table_number(&table, json_get_number(step, "requests_per_s"));
        table_number(&table, json_get_number(step, "output_tokens_per_s"));
        add_latency(&table, step, "ttft", "p50_s");
        add_latency(&table, step, "ttft", "p99_s");
        add_latency(&table, step, "tpot", "p50_s");
        add_latency(&table, step, "tpot", "p99_s");
        table_number(&table, json_get_number(step, "mean_power_w"));
        table_number(&table, json_get_number(step, "output_tokens_per_j"));
        table_text(&table, json_get_text(step, "verdict"));
    }
    table_print_text(&table, "", out);
}

static void print_capacity(const json_t *answer, const char *name, FILE *out)
{
    const json_t *capacity = json_object_get(answer, "capacity");
    if (json_is_null(capacity)) {
        cli_print(out, "Capacity: unknown, since %s.\n", json_get_text(answer, "capacity_reason"));
        return;
    }
    double beyond = json_get_number(capacity, "beyond_level");
    cli_print(out, "Capacity: %s%s requests/s and %s output tokens/s, at %s %g. ",
              isnan(beyond) ? "at least " : "",
              format_number(json_get_number(capacity, "requests_per_s")).text,
              format_number(json_get_number(capacity, "output_tokens_per_s")).text, name,
              json_get_number(capacity, "level"));
    if (isnan(beyond))
        cli_print(out, "No step was beyond the limits.\n");
    else
        cli_print(out, "At %g it was beyond the limits.\n", beyond);
}

static void print_energy(const json_t *step, FILE *out)
{
    const json_t *meters = json_object_get(step, "meters");
    AUTO(drop_strlist) struct strlist scopes = {0};
    json_get_strlist(meters, "scopes", &scopes);
    AUTO(drop_memory) char *parts = strlist_join(&scopes, ", ");
    if (json_get_text(step, "energy_reason"))
        cli_print(out, "No energy: %s\n", json_get_text(step, "energy_reason"));
    else
        cli_print(out, "Energy is that of these parts of this machine: %s%s.\n", parts,
                  json_is_true(json_object_get(meters, "estimated")) ? " (estimated)" : "");
}

void load_print_text(const json_t *answer, FILE *out)
{
    const json_t *steps = json_object_get(answer, "steps");
    const json_t *first = json_array_get(steps, 0);
    cli_print(out, "%s, with P99 limits of %g ms on TTFT and %g ms on TPOT. Times are in ms.\n\n",
              json_get_text(answer, "model"), 1000 * json_get_number(answer, "ttft_limit_s"),
              1000 * json_get_number(answer, "tpot_limit_s"));
    print_steps(steps, out);
    cli_print(out, "\n");
    print_capacity(answer, level_name(first), out);
    print_energy(first, out);
}

void load_print_csv(const json_t *answer, FILE *out)
{
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "kind|verdict|level|window_s|requests|late|failed|unfinished|"
                          "offered_per_s|requests_per_s|prompt_tokens_per_s|output_tokens_per_s|"
                          "mean_prompt_tokens|mean_output_tokens|ttft_p50_s|ttft_p90_s|ttft_p99_s|"
                          "tpot_p50_s|tpot_p90_s|tpot_p99_s|energy_j|mean_power_w|"
                          "output_tokens_per_j|client_cpu_pct|client_lag_p99_s");
    const json_t *steps = json_object_get(answer, "steps");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        for (size_t j = 0; j < table.headers.count; j++) {
            const char *key = table.headers.items[j];
            AUTO(drop_memory) char *group = xstrndup(key, sizeof "ttft" - 1);
            const json_t *value = json_object_get(step, key);
            if (!value)
                value = json_object_get(json_object_get(step, group), key + sizeof "ttft");
            if (json_is_number(value))
                table_number(&table, json_number_value(value));
            else
                table_text(&table, json_string_value(value));
        }
    }
    table_print_csv(&table, out);
}
