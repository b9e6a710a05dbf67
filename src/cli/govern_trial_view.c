#include "cli/govern_trial_view.h"

#include <math.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/command.h"
#include "output/table.h"
#include "serving/trial_verdict.h"

static void print_command(const json_t *settings)
{
    AUTO(drop_strlist) struct strlist words = {0};
    AUTO(drop_text) struct text line = {0};
    json_get_strlist(settings, "governor_command", &words);
    for (size_t i = 0; i < words.count; i++) {
        text_add(&line, " ");
        text_add_shell_word(&line, words.items[i]);
    }
    cli_print(stdout, "%s\n", text_str(&line));
}

static const char *arm_name(const json_t *arms, size_t arm)
{
    return json_string_value(json_array_get(arms, arm));
}

void trial_print_plan(const json_t *answer)
{
    const json_t *settings = json_object_get(answer, "settings");
    const json_t *steps = json_object_get(settings, "steps");
    const json_t *clocks = json_object_get(settings, "clocks_mhz");
    const json_t *order = json_object_get(answer, "order");
    cli_print(stdout, "A dry run: nothing is started or set.\n\nGPUs: %zu x %s\nLoad: %s, at %s",
              json_array_size(json_object_get(settings, "gpus")), json_get_text(settings, "card"),
              json_get_text(settings, "url"), json_get_text(json_array_get(steps, 0), "kind"));
    for (size_t i = 0; i < json_array_size(steps); i++)
        printf("%s %g", i ? "," : "", json_get_number(json_array_get(steps, i), "level"));
    printf("\nFixed clock:%s", json_array_size(clocks) ? " the best of" : "");
    for (size_t i = 0; i < json_array_size(clocks); i++)
        printf("%s %g", i ? "," : "", json_number_value(json_array_get(clocks, i)));
    if (!json_array_size(clocks))
        printf(" %g", json_get_number(settings, "fixed_clock_mhz"));
    printf(" MHz\nGovernor:");
    print_command(settings);
    for (size_t i = 0; i < json_array_size(order); i++) {
        const json_t *arms = json_array_get(order, i);
        printf("Round %zu: %s, %s, %s\n", i + 1, arm_name(arms, 0), arm_name(arms, 1),
               arm_name(arms, 2));
    }
    printf("\nIt would start the engine %d times, and load it for about %s in all.\n",
           (int)json_get_integer(answer, "engine_starts"),
           format_duration((int64_t)(json_get_number(answer, "load_s") * NS_PER_S)).text);
}

static double mean_of(const json_t *object, const char *key)
{
    return json_get_number(json_object_get(object, key), "mean");
}

static void add_interval(struct table *table, const json_t *object, const char *key)
{
    const json_t *interval = json_object_get(object, key);
    double mean = json_get_number(interval, "mean");
    double half = json_get_number(interval, "high") - mean;
    mean = fabs(mean) < 0.05 ? 0 : mean; /* not "-0.0" */
    AUTO(drop_memory)
    char *text = isnan(half) ? xformat("%.1f", mean) : xformat("%.1f +/- %.1f", mean, half);
    if (isnan(mean))
        table_number(table, NAN);
    else
        table_digits(table, text);
}

static void print_arms(const json_t *answer)
{
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "arm|W|tokens/J|capacity, tokens/s|late %|saving %|capacity change %|"
                          "late change, points");
    for (size_t i = 0; i < ARM_COUNT; i++) {
        const json_t *arm = json_array_get(json_object_get(answer, "arms"), i);
        table_text(&table, trial_arm_names[i]);
        table_number(&table, mean_of(arm, "mean_power_w"));
        table_number(&table, mean_of(arm, "output_tokens_per_j"));
        table_number(&table, mean_of(arm, "output_tokens_per_s"));
        table_number(&table, mean_of(arm, "late_pct"));
        add_interval(&table, arm, "saving_pct");
        add_interval(&table, arm, "throughput_change_pct");
        add_interval(&table, arm, "late_change_points");
    }
    table_print_text(&table, "  ", stdout);
}

static void print_steps(const json_t *answer)
{
    const json_t *steps = json_object_get(json_object_get(answer, "settings"), "steps");
    AUTO(drop_table) struct table table = {0};
    table_column(&table, "step");
    table_column(&table, json_get_text(json_array_get(steps, 0), "kind"));
    table_columns(&table, "arm|W|tokens/s|late %|TTFT P99 s|TPOT P50 ms|saving %|counted");
    for (size_t i = 0; i < json_array_size(steps) * ARM_COUNT; i++) {
        const json_t *arm = json_array_get(json_object_get(answer, "arms"), i % ARM_COUNT);
        const json_t *step = json_array_get(json_object_get(arm, "steps"), i / ARM_COUNT);
        AUTO(drop_memory) char *number = xformat("%zu", i / ARM_COUNT + 1);
        table_digits(&table, number);
        table_number(&table, json_get_number(json_array_get(steps, i / ARM_COUNT), "level"));
        table_text(&table, json_get_text(arm, "name"));
        table_number(&table, mean_of(step, "mean_power_w"));
        table_number(&table, mean_of(step, "output_tokens_per_s"));
        table_number(&table, mean_of(step, "late_pct"));
        table_number(&table, mean_of(step, "ttft_p99_s"));
        table_number(&table, 1e3 * mean_of(step, "tpot_p50_s"));
        add_interval(&table, step, "saving_pct");
        table_text(&table, json_is_true(json_object_get(step, "counted")) ? "yes" : "no");
    }
    printf("\n");
    table_print_text(&table, "  ", stdout);
}

static const char *spoken(const json_t *object)
{
    const char *verdict = json_get_text(object, "verdict");
    return str_equal(verdict, "no-gain") ? "no gain" : verdict;
}

static void print_advice(const json_t *answer)
{
    const json_t *settings = json_object_get(answer, "settings");
    const json_t *gpus = json_object_get(settings, "gpus");
    const char *best = json_get_text(answer, "recommended");
    if (str_equal(best, "default")) {
        printf("Keep the default clocks.\n");
    } else if (str_equal(best, "governor")) {
        printf("To use the governor:\n ");
        print_command(settings);
    } else {
        printf("At this load the fixed clock is the better choice:\n"
               "  rackdyno knob set gpu-clock %g",
               json_get_number(answer, "fixed_clock_mhz"));
        for (size_t i = 0; i < json_array_size(gpus); i++)
            cli_print(stdout, " --gpu %s", json_string_value(json_array_get(gpus, i)));
        printf("\n");
    }
}

static bool has_steps(const json_t *runs)
{
    for (size_t i = 0; i < json_array_size(runs); i++)
        if (json_array_size(json_object_get(json_array_get(runs, i), "steps")))
            return true;
    return false;
}

void trial_print_result(const json_t *answer)
{
    const json_t *settings = json_object_get(answer, "settings");
    const json_t *fixed = json_array_get(json_object_get(answer, "arms"), ARM_FIXED);
    size_t rounds = (size_t)json_get_integer(answer, "rounds");
    bool finished = str_equal(json_get_text(answer, "status"), "finished");
    AUTO(drop_strlist) struct strlist warnings = {0};
    json_get_strlist(answer, "warnings", &warnings);
    cli_report_each("warning", &warnings);
    if (rounds) {
        cli_print(stdout, "Governor (%s)%s: %s: %s.\nFixed clock (%g MHz): %s: %s.\n\n",
                  json_get_text(settings, "mode"), finished ? "" : ", so far", spoken(answer),
                  json_get_text(answer, "reason"), json_get_number(answer, "fixed_clock_mhz"),
                  spoken(fixed), json_get_text(fixed, "reason"));
        print_arms(answer);
        print_steps(answer);
        printf(
            "\nMeans of %zu round%s, with 95 %% confidence intervals. Energy is the GPUs' own.\n",
            rounds, plural(rounds));
    }
    if (finished)
        print_advice(answer);
    else if (has_steps(json_object_get(answer, "runs")))
        printf("The trial is not finished. To go on, run the same command with --resume.\n");
    cli_print(stdout, "Results and logs: %s\n", json_get_text(answer, "folder"));
}
