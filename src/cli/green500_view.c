#include "cli/green500_view.h"

#include <inttypes.h>
#include <math.h>

#include "cli/command.h"

static void print_sentences(const json_t *answer, const char *key, const char *label)
{
    AUTO(drop_strlist) struct strlist sentences = {0};
    json_get_strlist(answer, key, &sentences);
    for (size_t i = 0; i < sentences.count; i++)
        cli_print(stdout, "%s%s: %s\n", i ? "" : "\n", label, sentences.items[i]);
}

/* Each starts a line, and leaves it open. */
static void print_conditions(const json_t *object, const char *key, int indent)
{
    AUTO(drop_strlist) struct strlist conditions = {0};
    json_get_strlist(object, key, &conditions);
    for (size_t i = 0; i < conditions.count; i++)
        cli_print(stdout, "\n%*s%s %s", indent, "", i ? "and that" : "provided that",
                  conditions.items[i]);
}

static void print_headline(const json_t *answer)
{
    int64_t level = json_get_integer(answer, "level");
    int64_t claimed = json_get_integer(answer, "level_claimed");
    printf("%.3f GFLOPS/W%s, ", json_get_number(answer, "gflops_per_w"),
           json_is_true(json_object_get(answer, "partial")) ? " from partial metering" : "");
    if (level)
        printf("Level %" PRId64, level);
    else
        printf("no level");
    printf(" under rules %s", json_get_text(answer, "rules"));
    if (claimed > level)
        printf(", not the Level %" PRId64 " that is claimed", claimed);
    print_conditions(answer, "level_conditions", 2);
    printf("\n\nRmax        %16.3f GFLOPS\n", json_get_number(answer, "rmax_gflops"));
}

static void print_phase(const json_t *answer, const char *key, const char *label)
{
    const json_t *phase = json_object_get(answer, key), *window = json_object_get(phase, "window");
    if (json_get_text(phase, "reason")) {
        cli_print(stdout, "%-11s %16s    %s\n", label, "-", json_get_text(phase, "reason"));
        return;
    }
    printf("%-11s %16.3f W  %g s from %s; %" PRId64 " readings cover %g s\n", label,
           json_get_number(phase, "mean_power_w"), json_get_number(phase, "duration_s"),
           json_get_text(phase, "from"), json_get_integer(phase, "readings"),
           json_get_number(phase, "covered_s"));
    if (json_is_object(window))
        printf("%32sin a window of %g s from %s\n", "", json_get_number(window, "duration_s"),
               json_get_text(window, "from"));
}

static void print_shares(const json_t *core)
{
    static const char *const shares[][2] = {{"measured_w", "measured"},
                                            {"loss_w", "loss"},
                                            {"extrapolated_w", "scaled up"},
                                            {"estimated_w", "estimated"}};
    if (json_get_number(core, "measured_w") == json_get_number(core, "mean_power_w"))
        return;
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        if (json_get_number(core, shares[i][0]) > 0)
            printf("  %-9s %16.3f W\n", shares[i][1], json_get_number(core, shares[i][0]));
}

static void print_samples(const json_t *answer, const char *key)
{
    size_t index;
    const json_t *part;
    json_array_foreach (json_object_get(answer, key), index, part) {
        int64_t measured = json_get_integer(part, "measured");
        if (measured == json_get_integer(part, "total"))
            continue;
        cli_print(stdout, "'%s', scaled from %" PRId64 " of %" PRId64 ": %.0f W",
                  json_get_text(part, "name"), measured, json_get_integer(part, "total"),
                  json_get_number(part, "power_w"));
        if (json_get_text(part, "reason"))
            printf("; %s\n", json_get_text(part, "reason"));
        else
            printf(" +- %.0f W, with a spread of %.2g %%\n", json_get_number(part, "ci95_w"),
                   json_get_number(part, "cv_pct"));
    }
}

static void print_doubts(const json_t *answer)
{
    const json_t *window = json_object_get(answer, "best_2014_window");
    print_samples(answer, "node_sets");
    print_samples(answer, "subsystems");
    double high = json_get_number(answer, "gflops_per_w_high");
    if (json_get_number(json_object_get(answer, "core"), "ci95_w") > 0)
        printf("At 95 %% confidence, the sample gives %.3f to %.3f GFLOPS/W.\n",
               json_get_number(answer, "gflops_per_w_low"), isnan(high) ? INFINITY : high);
    if (!json_get_text(window, "reason"))
        printf("The kindest window of the 2014 Level 1 would give %.3f GFLOPS/W (%+.1f %%).\n",
               json_get_number(window, "gflops_per_w"), json_get_number(window, "gain_pct"));
}

static void print_aspects(const json_t *answer)
{
    int64_t level = json_get_integer(answer, "level");
    bool first = true;
    size_t index;
    const json_t *aspect;
    printf("\naspect       level  reason\n");
    json_array_foreach (json_object_get(answer, "aspects"), index, aspect) {
        int64_t own = json_get_integer(aspect, "level");
        char digit[] = {(char)('0' + own), 0};
        cli_print(stdout, "%-12s %5s  %s", json_get_text(aspect, "name"), own ? digit : "none",
                  json_get_text(aspect, "reason"));
        print_conditions(aspect, "conditions", 20);
        printf("\n");
    }
    json_array_foreach (json_object_get(answer, "aspects"), index, aspect) {
        if (json_get_integer(aspect, "level") > level || !json_get_text(aspect, "next"))
            continue;
        if (first)
            printf("\nFor Level %" PRId64 ":\n", level + 1);
        first = false;
        cli_print(stdout, "  %s: %s\n", json_get_text(aspect, "name"),
                  json_get_text(aspect, "next"));
    }
}

void green500_print(const json_t *answer)
{
    print_headline(answer);
    print_phase(answer, "core", "core phase");
    print_shares(json_object_get(answer, "core"));
    print_phase(answer, "run", "full run");
    print_phase(answer, "idle", "idle");
    printf("\n");
    print_doubts(answer);
    print_aspects(answer);
    print_sentences(answer, "warnings", "warning");
}

static void print_set(const json_t *set, double cv_pct)
{
    AUTO(drop_strlist) struct strlist racks = {0};
    int64_t measured = json_get_integer(set, "measured"), total = json_get_integer(set, "total");
    cli_print(stdout, "'%s': meter %" PRId64 " of %" PRId64 " nodes", json_get_text(set, "name"),
              measured, total);
    if (!isnan(json_get_number(set, "measured_w")))
        printf(", about %.1f kW", json_get_number(set, "measured_w") / 1e3);
    if (measured == total) {
        printf("\n");
        return;
    }
    printf(", drawn by %s; +- %.2g %% at 95 %% confidence if they vary by %g %%\n",
           json_get_text(set, "unit"), json_get_number(set, "margin_pct"), cv_pct);
    json_get_strlist(set, "racks", &racks);
    AUTO(drop_memory) char *list = strlist_join(&racks, ", ");
    if (racks.count)
        cli_print(stdout, "  racks: %s\n", list);
    if (json_get_text(set, "drawn"))
        cli_print(stdout, "  nodes%s: %s\n",
                  json_is_true(json_object_get(set, "numbered")) ? ", counted from 1" : "",
                  json_get_text(set, "drawn"));
}

void green500_print_plan(const json_t *answer)
{
    size_t index;
    const json_t *item;
    printf("Level %" PRId64 " under rules %s, drawn with --seed %" PRId64 "\n\n",
           json_get_integer(answer, "level"), json_get_text(answer, "rules"),
           json_get_integer(answer, "seed"));
    json_array_foreach (json_object_get(answer, "node_sets"), index, item)
        print_set(item, json_get_number(answer, "assumed_cv_pct"));
    printf("\n");
    json_array_foreach (json_object_get(answer, "steps"), index, item)
        printf("%-11s %s\n", json_get_text(item, "name"), json_get_text(item, "text"));
    print_sentences(answer, "notes", "note");
}
