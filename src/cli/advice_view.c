#include "cli/advice_view.h"

#include <math.h>

#include "base/quantity.h"
#include "cli/advice_csv.h"
#include "output/table.h"
#include "sweep/advice_setting.h"

/* Longer lists are left to CSV and JSON, so that the answer stays on the screen. */
enum { MOST_POINTS = 16, MOST_TARGETS = 32, MOST_SENTENCES = 8 };

static void add_setting(struct table *table, const json_t *holder)
{
    const json_t *setting = json_object_get(holder, "setting");
    AUTO(drop_memory) char *words = setting ? setting_words(setting) : NULL;
    table_text(table, words);
}

static void add_percent(struct table *table, double value)
{
    AUTO(drop_memory) char *digits = xformat("%+.1f", fabs(value) < 0.05 ? 0 : value);
    table_digits(table, isnan(value) ? NULL : digits);
}

static void add_trade(struct table *table, const json_t *choice)
{
    add_setting(table, choice);
    add_percent(table, json_get_number(choice, "gain_pct"));
    add_percent(table, -json_get_number(choice, "perf_loss_pct"));
    table_number(table, json_get_number(choice, "power_w"));
}

static void start_trades(struct table *table, const char *first)
{
    table_column(table, first);
    table_columns(table, "setting|work/J (%)|perf (%)|power (W)");
}

static void print_table(const struct table *table)
{
    if (table->cell_count == 0)
        return;
    putchar('\n');
    table_print_text(table, "  ", stdout);
}

static void print_headline(const json_t *answer)
{
    const char *summary = json_get_text(json_object_get(answer, "recommendation"), "summary");
    if (summary)
        cli_print(stdout, "%s\n", summary);
    else
        cli_print(stdout, "No setting can be recommended: %s.\n", json_get_text(answer, "reason"));
    bool estimated = json_is_true(json_object_get(answer, "estimated"));
    printf("Power is %s at the %s boundary", estimated ? "estimated" : "counted",
           json_get_text(answer, "boundary"));
    if (!isnan(json_get_number(answer, "overhead_w")))
        printf(", with %g W of overhead", json_get_number(answer, "overhead_w"));
    if (!isnan(json_get_number(answer, "pue")))
        printf(", at a PUE of %g", json_get_number(answer, "pue"));
    size_t targets = (size_t)json_get_integer(answer, "targets_in_mean");
    if (targets)
        printf(", for the mean of %zu target%s", targets, plural(targets));
    puts(".");
}

static void add_choice(struct table *table, const char *label, const json_t *choice)
{
    if (!json_is_object(choice))
        return;
    table_text(table, label);
    add_trade(table, choice);
}

static void print_choices(const json_t *answer)
{
    AUTO(drop_table) struct table table = {0};
    start_trades(&table, "best for");
    add_choice(&table, "efficiency", json_object_get(answer, "best_efficiency"));
    add_choice(&table, "EDP", json_object_get(answer, "best_edp"));
    add_choice(&table, "ED2P", json_object_get(answer, "best_ed2p"));
    AUTO(drop_memory) char *limit =
        xformat("%g %% slowdown", json_get_number(answer, "max_slowdown_pct"));
    add_choice(&table, limit, json_object_get(answer, "best_within_slowdown"));
    const json_t *each = json_object_get(answer, "knobs");
    for (size_t i = 0; json_array_size(each) > 1 && i < json_array_size(each); i++) {
        const json_t *knob = json_array_get(each, i);
        AUTO(drop_memory) char *label = xformat("%s alone", json_get_text(knob, "knob"));
        add_choice(&table, label, json_object_get(knob, "best_efficiency"));
    }
    const json_t *boundaries = json_object_get(answer, "boundaries");
    for (size_t i = 0; i + 1 < json_array_size(boundaries); i++) {
        const json_t *inner = json_array_get(boundaries, i);
        AUTO(drop_memory) char *label = xformat("the %s alone", json_get_text(inner, "boundary"));
        add_choice(&table, label, json_object_get(inner, "recommendation"));
    }
    const json_t *baseline = json_object_get(answer, "baseline");
    if (json_is_object(baseline)) {
        AUTO(drop_memory) char *label = xformat("(against: %s)", json_get_text(baseline, "kind"));
        add_choice(&table, label, baseline);
    }
    print_table(&table);
}

static bool any_has(const json_t *points, const char *key)
{
    for (size_t i = 0; i < json_array_size(points); i++)
        if (!isnan(json_get_number(json_array_get(points, i), key)))
            return true;
    return false;
}

static void add_remarks(struct table *table, const json_t *point)
{
    static const char *const marks[] = {"pareto", "plateau", "glitch"};
    AUTO(drop_strlist) struct strlist remarks = {0};
    if (json_get_text(point, "regime"))
        strlist_add(&remarks, json_get_text(point, "regime"));
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (json_is_true(json_object_get(point, marks[i])))
            strlist_add(&remarks, marks[i]);
    AUTO(drop_memory) char *words = strlist_join(&remarks, ", ");
    table_text(table, words);
}

/* Repeats that differ only by rounding have an interval of 0, not of 4e-14. */
static void add_interval(struct table *table, const json_t *point, const char *key, const char *of)
{
    double width = json_get_number(point, key);
    table_number(table, width < 1e-9 * json_get_number(point, of) ? 0 : width);
}

static void print_points(const json_t *answer)
{
    const json_t *points = json_object_get(answer, "points");
    bool clocks = any_has(points, "achieved_mhz");
    bool intervals = any_has(points, "ci95");
    const char *unit = json_get_text(answer, "perf_unit");
    AUTO(drop_memory) char *perf = unit ? xformat("perf (%s)", unit) : xformat("perf");
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, clocks ? "setting|ran at (MHz)" : "setting");
    table_column(&table, perf);
    table_columns(&table, intervals ? "+/-|power (W)|+/-" : "power (W)");
    table_columns(&table, "work/J (%)|regime");
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        add_setting(&table, point);
        if (clocks)
            table_number(&table, json_get_number(point, "achieved_mhz"));
        table_number(&table, json_get_number(point, "perf"));
        if (intervals)
            add_interval(&table, point, "ci95", "perf");
        table_number(&table, json_get_number(point, "power_w"));
        if (intervals)
            add_interval(&table, point, "power_ci95_w", "power_w");
        add_percent(&table, json_get_number(point, "gain_pct"));
        add_remarks(&table, point);
    }
    print_table(&table);
}

static void print_regimes(const json_t *points)
{
    size_t front = 0;
    size_t improving = 0;
    size_t balanced = 0;
    size_t inefficient = 0;
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        const char *regime = json_get_text(point, "regime");
        front += json_is_true(json_object_get(point, "pareto"));
        improving += str_equal(regime, "improving");
        balanced += str_equal(regime, "balanced");
        inefficient += str_equal(regime, "inefficient");
    }
    printf("Settings  %zu, which --format csv lists", json_array_size(points));
    if (front)
        printf(": %zu improving, %zu balanced, %zu inefficient; %zu on the Pareto front", improving,
               balanced, inefficient, front);
    putchar('\n');
}

static struct quantity_text figure(const json_t *object, const char *key)
{
    return format_number(json_get_number(object, key));
}

static void print_model(const json_t *answer)
{
    const json_t *model = json_object_get(answer, "model");
    if (!json_is_object(model)) {
        cli_print(stdout, "Model     none: %s\n", json_get_text(answer, "model_reason"));
        return;
    }
    printf("Model     W = %s %+.4g f", figure(model, "w0_w").text, json_get_number(model, "b1"));
    if (!isnan(json_get_number(model, "ft_mhz")))
        printf(" below ft = %s MHz, then %s %+.4g f %+.4g (f - ft)^2", figure(model, "ft_mhz").text,
               figure(model, "w0_w").text, json_get_number(model, "a1"),
               json_get_number(model, "a2"));
    if (!isnan(json_get_number(model, "uncore_step_w")))
        printf(", and an uncore step of %s W from %s MHz", figure(model, "uncore_step_w").text,
               figure(model, "uncore_step_mhz").text);
    printf("\n          RMSE %.2f W (%.1f %%) over %s clocks", json_get_number(model, "rmse_w"),
           json_get_number(model, "rmse_pct"), figure(model, "points").text);
    if (json_get_integer(model, "points_left_out"))
        printf(", leaving out %s", figure(model, "points_left_out").text);
    AUTO(drop_memory) char *others = setting_words(json_object_get(model, "at"));
    if (json_object_size(json_object_get(model, "at")))
        cli_print(stdout, ", at %s", others);
    putchar('\n');
    if (!isnan(json_get_number(model, "f_star_mhz")))
        printf("          for reference, if speed followed the clock: f* = %s MHz "
               "(%s by sqrt(W0/a2))\n",
               figure(model, "f_star_mhz").text, figure(model, "f_star_paper_mhz").text);
    if (!isnan(json_get_number(model, "plateau_mhz")))
        printf("Plateau   from %s MHz on, power stays at about %s W\n",
               figure(model, "plateau_mhz").text, figure(model, "plateau_w").text);
}

static void print_caps(const json_t *each)
{
    for (size_t i = 0; i < json_array_size(each); i++) {
        const json_t *knob = json_array_get(each, i);
        const json_t *free_from = json_object_get(knob, "stops_binding_w");
        if (json_is_number(free_from))
            printf("Cap       %s stops binding at %s W: uncapped, %s W are measured\n",
                   json_get_text(knob, "knob"), figure(knob, "stops_binding_w").text,
                   figure(knob, "demand_w").text);
        else if (free_from)
            printf("Cap       %s was not seen to stop binding\n", json_get_text(knob, "knob"));
    }
}

static void print_more(size_t count, size_t shown, const char *prefix, FILE *out)
{
    if (count > shown)
        fprintf(out, "%sand %zu more; --format json has them all\n", prefix, count - shown);
}

static void print_targets(const json_t *targets)
{
    AUTO(drop_table) struct table table = {0};
    start_trades(&table, "target");
    table_columns(&table, "on|command");
    for (size_t i = 0; i < json_array_size(targets) && i < MOST_TARGETS; i++) {
        const json_t *target = json_array_get(targets, i);
        const json_t *choice = json_object_get(target, "recommendation");
        table_text(&table, json_get_text(target, "target"));
        add_trade(&table, choice);
        table_text(&table, json_get_text(choice, "node"));
        table_text(&table, json_get_text(choice, "command"));
    }
    fputs("\nEach target's own sweet spot:", stdout);
    print_table(&table);
    print_more(json_array_size(targets), MOST_TARGETS, "  ", stdout);
}

static void print_sentences(const char *label, const struct strlist *sentences, FILE *out)
{
    for (size_t i = 0; i < sentences->count && i < MOST_SENTENCES; i++)
        cli_print(out, "%s%s\n", label, sentences->items[i]);
    print_more(sentences->count, MOST_SENTENCES, label, out);
}

static void print_warnings(const json_t *answer, FILE *out)
{
    AUTO(drop_strlist) struct strlist notes = {0};
    AUTO(drop_strlist) struct strlist warnings = {0};
    AUTO(drop_strlist) struct strlist of_targets = {0};
    json_get_strlist(answer, "notes", &notes);
    json_get_strlist(answer, "warnings", &warnings);
    const json_t *targets = json_object_get(answer, "targets");
    for (size_t i = 0; json_array_size(targets) > 1 && i < json_array_size(targets); i++) {
        const json_t *target = json_array_get(targets, i);
        const char *name = json_get_text(target, "target");
        AUTO(drop_strlist) struct strlist own = {0};
        json_get_strlist(target, "warnings", &own);
        for (size_t k = 0; k < own.count; k++)
            strlist_adopt(&of_targets, xformat("%s: %s", name ? name : "unnamed", own.items[k]));
    }
    if (out == stdout && notes.count + warnings.count + of_targets.count)
        putchar('\n');
    print_sentences("note: ", &notes, out);
    print_sentences("warning: ", &warnings, out);
    print_sentences("warning: ", &of_targets, out);
}

static void print_command(const json_t *choice)
{
    const char *command = json_get_text(choice, "command");
    const char *node = json_get_text(choice, "node");
    if (!command)
        return;
    bool fleet = json_object_get(choice, "apply") != NULL;
    bool change = str_equal(json_get_text(choice, "verdict"), "change");
    printf("\nTo %s %s", change ? "apply" : "return to", fleet ? "the common setting" : "it");
    if (node || fleet)
        cli_print(stdout, ", on %s", node ? node : "each node");
    cli_print(stdout, ":\n  %s\n", command);
}

static void print_budget(const json_t *answer, const json_t *budget)
{
    const char *unit = json_get_text(answer, "perf_unit");
    const json_t *uniform = json_object_get(budget, "uniform");
    if (!json_is_true(json_object_get(budget, "feasible"))) {
        printf("The budget of %s W cannot be met: the least that was measured is %s W.\n",
               figure(budget, "budget_w").text, figure(budget, "power_w").text);
        return;
    }
    cli_print(stdout, "Within %s W, the slowest target reaches %s, using %s W in all",
              figure(budget, "budget_w").text,
              format_amount(json_get_number(budget, "slowest_perf"), unit).text,
              figure(budget, "power_w").text);
    if (json_is_object(uniform) && json_array_size(json_object_get(budget, "targets")) > 1)
        printf("; one setting for all reaches %s", figure(uniform, "slowest_perf").text);
    puts(".");
}

static void print_shares(const json_t *budget)
{
    const json_t *targets = json_object_get(budget, "targets");
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "target|setting|perf|power (W)|on|command");
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *share = json_array_get(targets, i);
        table_text(&table, json_get_text(share, "target"));
        add_setting(&table, share);
        table_number(&table, json_get_number(share, "perf"));
        table_number(&table, json_get_number(share, "power_w"));
        table_text(&table, json_get_text(share, "node"));
        table_text(&table, json_get_text(share, "command"));
    }
    bool feasible = json_is_true(json_object_get(budget, "feasible"));
    fputs(feasible ? "\nTo keep to the budget:" : "\nTo come nearest to the budget:", stdout);
    print_table(&table);
}

static void print_text(const json_t *answer)
{
    const json_t *budget = json_object_get(answer, "budget");
    const json_t *points = json_object_get(answer, "points");
    const json_t *targets = json_object_get(answer, "targets");
    if (json_is_object(budget)) {
        print_budget(answer, budget);
        fputs("\nWith no budget: ", stdout);
    }
    print_headline(answer);
    print_choices(answer);
    if (json_array_size(points) <= MOST_POINTS)
        print_points(answer);
    putchar('\n');
    if (json_array_size(points) > MOST_POINTS)
        print_regimes(points);
    if (any_has(points, "perf") && !any_has(points, "ci95"))
        puts("Repeats   none, so there are no confidence intervals");
    print_model(answer);
    print_caps(json_object_get(answer, "knobs"));
    if (json_array_size(targets) > 1 && !json_is_object(budget))
        print_targets(targets);
    print_warnings(answer, stdout);
    if (json_is_object(budget))
        print_shares(budget);
    else
        print_command(json_object_get(answer, "recommendation"));
}

void advice_print(json_t *answer, enum format format)
{
    if (format == FORMAT_CSV) {
        print_warnings(answer, stderr);
        advice_print_csv(answer);
    } else if (format == FORMAT_JSON) {
        AUTO(drop_json) json_t *document = json_document();
        json_object_update(document, answer);
        cli_print_json(document, stdout);
    } else {
        print_text(answer);
    }
}
