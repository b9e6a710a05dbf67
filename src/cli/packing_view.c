#include "cli/packing_view.h"

#include <math.h>

#include "analysis/packing.h"
#include "base/quantity.h"
#include "job/pack.h"
#include "knob/knob.h"
#include "output/table.h"
#include "sweep/advice_setting.h"
#include "sweep/packing_setting.h"

/* A larger fleet gets a line for each target. */
#define MOST_TARGETS_IN_FULL 3

struct energy_unit {
    const char *name;
    double joules;
};

static struct energy_unit choose_unit(const json_t *target)
{
    double energy_j =
        json_get_number(json_object_get(target, "best_efficiency"), "energy_per_job_j");
    return energy_j >= 3.6e6  ? (struct energy_unit){"kWh", 3.6e6}
           : energy_j >= 3600 ? (struct energy_unit){"Wh", 3600}
                              : (struct energy_unit){"J", 1};
}

static void add_change(struct text *line, const char *what, double change_pct, double ci95_pct)
{
    if (isnan(change_pct))
        return;
    text_format(line, "%s%s %+.1f", line->length ? ", " : "", what,
                fabs(change_pct) < 0.05 ? 0 : change_pct);
    if (!isnan(ci95_pct))
        text_format(line, " ± %.1f", ci95_pct);
    text_add(line, " %");
}

static char *describe_gain(const json_t *best)
{
    struct text line = {0};
    add_change(&line, "work per joule", json_get_number(best, "gain_pct"), NAN);
    add_change(&line, "throughput", -json_get_number(best, "perf_loss_pct"), NAN);
    add_change(&line, "speed of each job", -json_get_number(best, "job_slowdown_pct"), NAN);
    return text_take(&line);
}

static bool has_choice(const json_t *target)
{
    return json_array_size(json_object_get(target, "points")) > 1;
}

static void print_lead(const json_t *answer, const json_t *target)
{
    const json_t *best = json_object_get(target, "recommendation");
    const char *objective = json_get_text(best, "objective");
    double max_slowdown_pct = json_get_number(answer, "max_slowdown_pct");
    const char *name = json_get_text(target, "target");
    const char *boundary = json_get_text(target, "boundary");
    struct energy_unit unit = choose_unit(target);
    AUTO(drop_memory) char *setting = packing_setting_name(json_object_get(best, "setting"));
    cli_print(stdout, "%s%s", name ? name : "", name ? ": " : "");
    if (str_equal(objective, "perf")) {
        const char *reason = json_get_text(target, "reason");
        cli_print(stdout, "Most throughput: %s\n  No energy: %s\n", setting,
                  reason ? reason : "too few runs have it");
    } else {
        cli_print(stdout, "%s packing", has_choice(target) ? "Best" : "The only");
        if (!str_equal(objective, objective_names[OBJECTIVE_EFFICIENCY]))
            cli_print(stdout, " by %s", objective);
        if (!isnan(max_slowdown_pct))
            cli_print(stdout, " within %g %% slowdown", max_slowdown_pct);
        cli_print(
            stdout, ": %s, at %s a job (%s%s)\n", setting,
            format_amount(json_get_number(best, "energy_per_job_j") / unit.joules, unit.name).text,
            boundary, json_is_true(json_object_get(answer, "estimated")) ? ", estimated" : "");
    }
    const json_t *reference = json_object_get(target, "reference");
    AUTO(drop_memory) char *against = packing_setting_name(reference);
    AUTO(drop_memory) char *gain = describe_gain(best);
    if (!json_equal(reference, json_object_get(best, "setting")))
        cli_print(stdout, "  Against %s%s: %s\n", against,
                  json_object_size(reference) ? " (the fastest job)" : "", gain);
    const json_t *ties = json_object_get(best, "ties");
    for (size_t i = 0; i < json_array_size(ties); i++) {
        AUTO(drop_memory) char *tie = packing_setting_name(json_array_get(ties, i));
        cli_print(stdout, "%s%s%s", i ? "; " : "  Within the noise of: ", tie,
                  i + 1 == json_array_size(ties) ? "\n" : "");
    }
}

static void print_if_other(const char *label, const json_t *best, const json_t *lead)
{
    const json_t *setting = json_object_get(best, "setting");
    if (!setting || json_equal(setting, json_object_get(lead, "setting")))
        return;
    AUTO(drop_memory) char *name = packing_setting_name(setting);
    cli_print(stdout, "  %s: %s\n", label, name);
}

static void print_other_choices(const json_t *target)
{
    static const char *const others[][2] = {
        {"best_efficiency", "Least energy"},
        {"best_edp", "Best EDP"},
        {"best_window", "Best over the window, of those that fit in it"},
        {"best_perf", "Most throughput"},
    };
    const char *key = "recommendation";
    const json_t *lead = json_object_get(target, key);
    const json_t *boundaries = json_object_get(target, "boundaries");
    for (size_t i = 0; i < COUNT_OF(others); i++)
        print_if_other(others[i][1], json_object_get(target, others[i][0]), lead);
    for (size_t i = 0; i < json_array_size(boundaries); i++) {
        const json_t *boundary = json_array_get(boundaries, i);
        AUTO(drop_memory) char *label =
            xformat("At the %s boundary", json_get_text(boundary, "boundary"));
        print_if_other(label, json_object_get(boundary, key), lead);
    }
}

static bool any_point_has(const json_t *points, const char *key, bool interval)
{
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        if (!isnan(json_get_number(interval ? json_object_get(point, "intervals") : point, key)))
            return true;
    }
    return false;
}

static void print_points(const json_t *target)
{
    struct energy_unit unit = choose_unit(target);
    const char *perf_unit = json_get_text(target, "perf_unit");
    AUTO(drop_memory) char *per_job = xformat("%s/job", unit.name);
    const struct {
        const char *header;
        enum packing_figure figure;
        bool interval;
        double divisor;
    } columns[] = {
        {perf_unit ? perf_unit : "perf", PACKING_PERF, false, 1},
        {"job s", PACKING_JOB_TIME_S, false, 1},
        {"W", PACKING_POWER_W, false, 1},
        {per_job, PACKING_ENERGY_PER_JOB_J, false, unit.joules},
        {"ci95", PACKING_ENERGY_PER_JOB_J, true, unit.joules},
        {"above idle", PACKING_ACTIVE_ENERGY_PER_JOB_J, false, unit.joules},
        {"in window", PACKING_WINDOW_ENERGY_PER_JOB_J, false, unit.joules},
        {"per core", PACKING_ENERGY_PER_CORE_J, false, unit.joules},
    };
    const json_t *points = json_object_get(target, "points");
    bool shown[COUNT_OF(columns)];
    AUTO(drop_table) struct table table = {0};
    table_column(&table, "packing");
    for (size_t c = 0; c < COUNT_OF(columns); c++) {
        shown[c] =
            any_point_has(points, packing_figure_names[columns[c].figure], columns[c].interval);
        if (shown[c])
            table_column(&table, columns[c].header);
    }
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        AUTO(drop_memory) char *name = packing_setting_name(json_object_get(point, "setting"));
        table_text(&table, name);
        for (size_t c = 0; c < COUNT_OF(columns); c++) {
            const json_t *from = columns[c].interval ? json_object_get(point, "intervals") : point;
            if (shown[c])
                table_number(&table,
                             json_get_number(from, packing_figure_names[columns[c].figure]) /
                                 columns[c].divisor);
        }
    }
    table_print_text(&table, "  ", stdout);
}

static void print_regression(const json_t *target, const char *key, const char *label)
{
    const json_t *line = json_object_get(json_object_get(target, "regression"), key);
    struct energy_unit unit = choose_unit(target);
    double slope_w = json_get_number(line, "slope_w");
    if (json_is_object(line))
        cli_print(stdout, "  %s = %s %s %s W × time per job (R² %.3f)\n", label,
                  format_amount(json_get_number(line, "intercept_j") / unit.joules, unit.name).text,
                  slope_w < 0 ? "-" : "+", format_number(fabs(slope_w)).text,
                  json_get_number(line, "r2"));
}

static void print_models(const json_t *target)
{
    const json_t *model = json_object_get(target, "baseline_active");
    if (json_is_object(model)) {
        cli_print(stdout, "  Power = %s W %s + %s W × cores × jobs",
                  format_number(json_get_number(model, "baseline_w")).text,
                  json_is_true(json_object_get(model, "baseline_measured")) ? "idle" : "(fitted)",
                  format_number(json_get_number(model, "unit_w")).text);
        if (!isnan(json_get_number(model, "rmse_pct")))
            cli_print(stdout, " (RMSE %.1f %%)", json_get_number(model, "rmse_pct"));
        cli_print(stdout, "\n");
    }
    print_regression(target, "with_baseline", "Energy per job");
    print_regression(target, "without_baseline", "Above idle");
    if (any_point_has(json_object_get(target, "points"), "window_power_w", false))
        cli_print(stdout, "  The window is %s s: the run, then idling\n",
                  format_number(json_get_number(target, "window_s")).text);
    const json_t *effects = json_object_get(target, "effects");
    for (size_t i = 0; i < json_array_size(effects); i++) {
        const json_t *effect = json_array_get(effects, i);
        const char *key = json_get_text(effect, "key");
        AUTO(drop_memory) char *from = packing_value_name(key, json_object_get(effect, "from"));
        AUTO(drop_memory) char *to = packing_value_name(key, json_object_get(effect, "to"));
        AUTO(drop_text) struct text changes = {0};
        add_change(&changes, "energy", json_get_number(effect, "energy_pct"),
                   json_get_number(effect, "energy_ci95_pct"));
        add_change(&changes, "throughput", json_get_number(effect, "perf_pct"),
                   json_get_number(effect, "perf_ci95_pct"));
        cli_print(stdout, "  %s %s, against %s: %s\n", key, to, from, text_str(&changes));
    }
}

static void print_command(const json_t *best)
{
    const char *command = json_get_text(best, "command");
    if (command)
        cli_print(stdout, "Apply it%s with:\n  %s\n",
                  setting_has_knobs(json_object_get(best, "setting")) ? ", on that node," : "",
                  command);
    else
        cli_print(stdout, "There is nothing to change.\n");
}

static void print_mix(const json_t *target, bool named)
{
    const json_t *mix = json_object_get(target, "mix");
    const json_t *parts = json_object_get(mix, "parts");
    struct energy_unit unit = choose_unit(target);
    if (parts)
        cli_print(stdout, "  The mix takes %s%s%s\n",
                  format_amount(json_get_number(mix, "energy_j") / unit.joules, unit.name).text,
                  named ? " on " : "", named ? json_get_text(target, "target") : "");
    for (size_t i = 0; !named && i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        AUTO(drop_memory) char *name = packing_setting_name(json_object_get(part, "setting"));
        cli_print(stdout, "    %s for %.0f run as %s\n",
                  format_amount(json_get_number(part, "energy_j") / unit.joules, unit.name).text,
                  json_get_number(part, "job_count"), name);
    }
}

static void print_target(const json_t *answer, const json_t *target)
{
    print_lead(answer, target);
    print_other_choices(target);
    cli_print(stdout, "\n");
    print_points(target);
    cli_print(stdout, "\n");
    print_models(target);
    print_mix(target, false);
    if (has_choice(target))
        print_command(json_object_get(target, "recommendation"));
    else
        cli_print(stdout, "There is nothing to compare it with: measure more packings.\n");
}

static void print_fleet(const json_t *answer, const json_t *targets)
{
    AUTO(drop_table) struct table table = {0};
    AUTO(drop_strlist) struct strlist commands = {0};
    table_columns(&table, "target|best packing|boundary|Wh/job|gain %|throughput loss %");
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *target = json_array_get(targets, i);
        const json_t *best = json_object_get(target, "recommendation");
        const char *command = json_get_text(best, "command");
        const char *boundary = json_get_text(target, "boundary");
        AUTO(drop_memory) char *name = packing_setting_name(json_object_get(best, "setting"));
        AUTO(drop_memory) char *line = command ? xformat("%s:\n  %s", name, command) : NULL;
        table_text(&table, json_get_text(target, "target"));
        table_text(&table, name);
        table_text(&table, boundary ? boundary : "no energy");
        table_number(&table, json_get_number(best, "energy_per_job_j") / 3600);
        table_number(&table, json_get_number(best, "gain_pct"));
        table_number(&table, json_get_number(best, "perf_loss_pct"));
        if (line)
            strlist_add_new(&commands, line);
    }
    table_print_text(&table, "", stdout);
    for (size_t i = 0; i < json_array_size(targets); i++)
        print_mix(json_array_get(targets, i), true);
    cli_print(stdout, "%sEach target's points and models are in --format json or csv.\n",
              json_is_true(json_object_get(answer, "estimated")) ? "The energy is estimated. "
                                                                 : "");
    for (size_t i = 0; i < commands.count; i++)
        cli_print(stdout, "To apply %s\n", commands.items[i]);
}

static void list_setting_keys(const json_t *targets, struct strlist *keys)
{
    for (size_t t = 0; t < json_array_size(targets); t++) {
        const json_t *points = json_object_get(json_array_get(targets, t), "points");
        for (size_t i = 0; i < json_array_size(points); i++) {
            const char *key;
            json_t *value;
            json_object_foreach (json_object_get(json_array_get(points, i), "setting"), key, value)
                if (!str_equal(key, "jobs") && !str_equal(key, "cores") &&
                    !str_equal(key, "threads"))
                    strlist_add_new(keys, key);
        }
    }
    strlist_sort_unique(keys);
}

static void add_csv_row(const json_t *answer, const json_t *target, const json_t *point,
                        const struct strlist *keys, struct table *table)
{
    static const char *const counts[] = {"jobs", "cores", "threads", "repeats"};
    const json_t *intervals = json_object_get(point, "intervals");
    const json_t *pareto = json_object_get(point, "pareto");
    table_text(table, json_get_text(target, "target"));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        table_number(table, json_get_number(point, counts[i]));
    for (size_t i = 0; i < keys->count; i++) {
        const json_t *value = json_object_get(json_object_get(point, "setting"), keys->items[i]);
        if (json_is_number(value))
            table_number(table, json_number_value(value));
        else
            table_text(table, json_string_value(value));
    }
    for (size_t f = 0; f < PACKING_NAMED_COUNT; f++)
        table_number(table, json_get_number(point, packing_figure_names[f]));
    table_number(table, json_get_number(intervals, "perf"));
    table_number(table, json_get_number(intervals, "energy_per_job_j"));
    table_number(table, json_get_number(target, "idle_power_w"));
    table_number(table, json_get_number(target, "window_s"));
    table_text(table, json_get_text(target, "perf_unit"));
    table_text(table, json_get_text(target, "boundary"));
    table_text(table, json_is_true(json_object_get(answer, "estimated")) ? "true" : "false");
    table_text(table, json_is_null(pareto) ? NULL : json_is_true(pareto) ? "true" : "false");
}

static void print_csv(const json_t *answer, const json_t *targets)
{
    AUTO(drop_table) struct table table = {0};
    AUTO(drop_strlist) struct strlist keys = {0};
    list_setting_keys(targets, &keys);
    table_columns(&table, "target|jobs|cores|threads|repeats");
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        AUTO(drop_memory) char *header =
            xformat("%s%s", pack_is_key(key) || knob_named(key) ? "" : "param_", key);
        table_column(&table, header);
    }
    for (size_t f = 0; f < PACKING_NAMED_COUNT; f++)
        table_column(&table, packing_figure_names[f]);
    table_columns(&table, "ci95|energy_per_job_ci95_j|idle_power_w|window_s|perf_unit|"
                          "boundary|estimated|pareto");
    for (size_t t = 0; t < json_array_size(targets); t++) {
        const json_t *target = json_array_get(targets, t);
        const json_t *points = json_object_get(target, "points");
        for (size_t i = 0; i < json_array_size(points); i++)
            add_csv_row(answer, target, json_array_get(points, i), &keys, &table);
    }
    table_print_csv(&table, stdout);
}

static void report(const json_t *answer, const char *key, const char *label)
{
    AUTO(drop_strlist) struct strlist sentences = {0};
    json_get_strlist(answer, key, &sentences);
    cli_report_each(label, &sentences);
}

void packing_print(json_t *answer, enum format format)
{
    const json_t *targets = json_object_get(answer, "targets");
    if (format == FORMAT_JSON) {
        AUTO(drop_json) json_t *document = json_document();
        json_object_update(document, answer);
        cli_print_json(document, stdout);
        return;
    }
    report(answer, "notes", "note");
    report(answer, "warnings", "warning");
    if (format == FORMAT_CSV) {
        print_csv(answer, targets);
    } else if (json_array_size(targets) > MOST_TARGETS_IN_FULL) {
        print_fleet(answer, targets);
    } else {
        for (size_t i = 0; i < json_array_size(targets); i++) {
            cli_print(stdout, "%s", i ? "\n" : "");
            print_target(answer, json_array_get(targets, i));
        }
    }
}
