/* The verdict for people: a table for each benchmark, notes, then the findings. */
#include <math.h>
#include <string.h>

#include "analysis/stats.h"
#include "archive/run_files.h"
#include "base/quantity.h"
#include "cli/command.h"
#include "cli/findings_view.h"
#include "cli/verdict_view.h"
#include "cli/wall_view.h"
#include "output/table.h"

enum { LISTED_RUNS = 16, LISTED_RETESTS = 48, MOST_NOTES = 12, NOTE_WIDTH = 94 };

static void add_telemetry(struct table *table, struct telemetry telemetry)
{
    table_number(table, telemetry.power_w);
    table_number(table, telemetry.clock_mhz);
    table_number(table, round(telemetry.temp_c));
}

/* The groups of one benchmark on one kind of hardware. */
static void print_distributions(const struct group *groups, size_t count)
{
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "metric|unit|better|targets|median|P5|P95|power W|clock MHz|temp C");
    for (const struct group *group = groups; group < groups + count; group++) {
        table_text(&table, group->metric->name);
        table_text(&table, group->metric->unit);
        table_text(&table, better_names[group->metric->better]);
        table_count(&table, group->member_count);
        table_number(&table, group->median);
        table_number(&table, group->p5);
        table_number(&table, group->p95);
        add_telemetry(&table, group->telemetry);
    }
    const char *hardware = groups->example->hardware_class;
    cli_print(stdout, "  on %s\n", hardware ? hardware : "unknown hardware");
    table_print_text(&table, "    ", stdout);
}

static void add_verdict(struct table *table, const struct run *run,
                        const struct judgement *judgement)
{
    const char *word =
        run->status == RUN_OK ? health_names[judgement->health] : run_status_names[run->status];
    AUTO(drop_memory) char *words =
        judgement->blamed ? xformat("%s, due to %s", word, judgement->blamed) : xstrdup(word);
    table_text(table, words);
}

static bool has_wall_power(const struct verdict_view *view, const char *benchmark)
{
    for (size_t i = 0; i < view->runs->count; i++)
        if (!view->walls->items[i].reason && str_equal(view->runs->items[i].benchmark, benchmark))
            return true;
    return false;
}

/* Those of the first round, or else those of all later ones. */
static void print_runs(const struct verdict_view *view, const char *benchmark, bool retests)
{
    AUTO(drop_table) struct table table = {0};
    const struct metric *headline = NULL;
    bool walled = has_wall_power(view, benchmark);
    size_t count = 0;
    for (size_t i = 0; i < view->runs->count; i++) {
        const struct run *run = &view->runs->items[i];
        const struct judgement *judgement = &view->verdict->judgements[i];
        if (run->superseded || !str_equal(run->benchmark, benchmark) || (run->round > 1) != retests)
            continue;
        headline = headline ? headline : run->metrics.items;
        AUTO(drop_memory) char *deviation = isfinite(judgement->deviation_pct)
                                                ? xformat("%+.1f %%", judgement->deviation_pct)
                                                : NULL;
        AUTO(drop_memory) char *target = target_brief(run->target);
        table_text(&table, target);
        if (retests)
            table_count(&table, (size_t)run->round);
        table_number(&table, run->metrics.count ? run->metrics.items[0].value : NAN);
        table_digits(&table, deviation);
        add_telemetry(&table, run->telemetry);
        if (walled)
            table_number(&table, view->walls->items[i].mean_power_w);
        add_verdict(&table, run, judgement);
        count++;
    }
    table_columns(&table, retests ? "target|round" : "target");
    table_column(&table, headline ? headline->name : "result");
    table_columns(&table, "vs peers|power W|clock MHz|temp C");
    table_columns(&table, walled ? "wall W|verdict" : "verdict");
    if (retests && count > LISTED_RETESTS && !view->list_all) {
        printf("  tested again in %zu runs, which --list shows\n", count);
    } else if (retests) {
        if (count) {
            printf("  tested again\n");
            table_print_text(&table, "    ", stdout);
        }
    } else if (!headline) {
        printf("  no results\n");
    } else if (view->list_all || (count > 1 && count <= LISTED_RUNS)) {
        printf("  each run\n");
        table_print_text(&table, "    ", stdout);
    }
}

static void print_benchmark(const struct verdict_view *view, const struct benchmark *benchmark)
{
    const struct groups *groups = &view->verdict->groups;
    bool has_runs = false;
    for (size_t i = 0; !has_runs && i < view->runs->count; i++)
        has_runs = str_equal(view->runs->items[i].benchmark, benchmark->name) &&
                   !view->runs->items[i].unavailable;
    if (!has_runs)
        return;
    cli_print(stdout, "\n%s (%s%sper %s)\n", benchmark->name,
              benchmark->probe ? benchmark->probe->name : "", benchmark->probe ? ", " : "",
              per_names[benchmark->per]);
    for (size_t first = 0, end; first < groups->count; first = end) {
        const struct run *example = groups->items[first].example;
        for (end = first + 1; end < groups->count; end++) {
            const struct run *next = groups->items[end].example;
            if (!str_equal(next->benchmark, example->benchmark) ||
                !str_equal(next->hardware_class, example->hardware_class))
                break;
        }
        if (str_equal(example->benchmark, benchmark->name))
            print_distributions(groups->items + first, end - first);
    }
    print_runs(view, benchmark->name, false);
    print_runs(view, benchmark->name, true);
}

static void print_idle_ratios(const struct verdict_view *view)
{
    const struct idle_ratios *ratios = &view->verdict->idle_ratios;
    AUTO(drop_memory) double *shares_pct = xcalloc(ratios->count, sizeof *shares_pct);
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "node|idle W|loaded W|idle/peak %|under|of");
    for (size_t i = 0; i < ratios->count; i++) {
        const struct idle_ratio *ratio = &ratios->items[i];
        shares_pct[i] = 100 * ratio->idle_w / ratio->loaded_w;
        table_text(&table, ratio->idle->target);
        table_number(&table, ratio->idle_w);
        table_number(&table, ratio->loaded_w);
        table_number(&table, round(shares_pct[i]));
        table_text(&table, ratio->loaded_by);
        table_text(&table, ratio->idle->estimated ? "an estimate" : ratio->idle->scopes);
    }
    if (ratios->count == 0)
        return;
    double median_pct = stats_median(shares_pct, ratios->count);
    printf("\nIdle power is %.0f %% of that under the heaviest load", median_pct);
    if (ratios->count > 1)
        printf(" (median of %zu nodes; %.0f to %.0f %%)", ratios->count, shares_pct[0],
               shares_pct[ratios->count - 1]);
    printf("\n");
    if (view->list_all || ratios->count <= LISTED_RUNS)
        table_print_text(&table, "    ", stdout);
}

/* `notes` maps each sentence to the targets that it is true of. */
static void add_note(json_t *notes, const char *lead, const char *sentence, const char *target)
{
    AUTO(drop_memory) char *key = xformat("%s%s", lead, sentence);
    json_t *targets = json_object_get(notes, key);
    json_array_append_new(targets ? targets : json_put_array(notes, key), json_text(target));
}

/* Each meter that is absent has its own sentence, which starts a line. The caller frees it. */
static char *break_sentences(const char *reason)
{
    AUTO(drop_strlist) struct strlist words = {0};
    struct text lines = {0};
    size_t column = 0;
    strlist_split(&words, reason, " ");
    for (size_t i = 0; i < words.count; i++) {
        size_t length = strlen(words.items[i]) + 1;
        bool starts = i && str_ends(words.items[i - 1], ".");
        bool full = i && column + length > NOTE_WIDTH;
        text_add(&lines, starts ? "\n      " : full ? "\n        " : i ? " " : "");
        text_add(&lines, words.items[i]);
        column = (starts ? 0 : full ? 2 : column) + length;
    }
    return text_take(&lines);
}

/* The reason of a run on several nodes starts with the node at fault, whose note it joins. */
static void add_energy_note(json_t *notes, const struct run *run)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    AUTO(drop_memory) char *node = xstrndup(run->energy_reason, strcspn(run->energy_reason, ":"));
    strlist_split(&nodes, run->target, "+");
    bool named = strlist_has(&nodes, node) && run->energy_reason[strlen(node)];
    AUTO(drop_memory) char *reason =
        break_sentences(run->energy_reason + (named ? strlen(node) + 1 : 0));
    add_note(notes, "no energy: ", reason, named ? node : run->target);
}

static void print_notes(const struct verdict_view *view)
{
    AUTO(drop_json) json_t *notes = json_object();
    for (size_t i = 0; i < view->runs->count; i++) {
        const struct run *run = &view->runs->items[i];
        AUTO(drop_memory) char *lead = xformat("%s was ", run->benchmark);
        if (view->verdict->judgements[i].note)
            add_note(notes, lead, view->verdict->judgements[i].note, run->target);
    }
    for (size_t i = 0; i < view->runs->count; i++) {
        const struct run *run = &view->runs->items[i];
        const struct judgement *judgement = &view->verdict->judgements[i];
        if (run->superseded || run->status != RUN_OK)
            continue;
        AUTO(drop_memory) char *lead = xformat("%s is unjudged: ", run->benchmark);
        if (judgement->health == HEALTH_UNJUDGED && judgement->why_unjudged && !judgement->note)
            add_note(notes, lead, judgement->why_unjudged, run->target);
        if (run->energy_reason)
            add_energy_note(notes, run);
        const struct wall_power *wall = &view->walls->items[i];
        if (view->walls->recorded && isnan(wall->node_power_w))
            add_note(notes, "no wall power: ", wall->reason, run->target);
        if (wall->rest_reason)
            add_note(notes, "the rest of the wall power is unknown: ", wall->rest_reason,
                     run->target);
        if (run->estimated)
            add_note(notes, "", "power and energy are estimates", run->target);
        for (size_t j = 0; j < run->warnings.count; j++)
            add_note(notes, "", run->warnings.items[j], run->target);
    }
    size_t shown = 0;
    const char *sentence;
    json_t *unused;
    json_object_foreach (notes, sentence, unused) {
        AUTO(drop_strlist) struct strlist targets = {0};
        json_get_strlist(notes, sentence, &targets);
        AUTO(drop_memory) char *names = name_targets(&targets);
        if (shown++ == MOST_NOTES && !view->list_all) {
            printf("  and %zu more, which --list shows\n", json_object_size(notes) - MOST_NOTES);
            break;
        }
        cli_print(stdout, "%s  %s: %s\n", shown == 1 ? "\nNotes\n" : "", names, sentence);
    }
}

static void print_tally(const struct verdict_view *view)
{
    static const enum health order[] = {HEALTH_HEALTHY, HEALTH_SUSPECT, HEALTH_UNJUDGED,
                                        HEALTH_UNTESTED};
    size_t counts[HEALTH_KINDS] = {0};
    size_t total = 0;
    for (size_t i = 0; i < view->runs->count; i++) {
        counts[view->verdict->judgements[i].health] += !view->runs->items[i].superseded;
        total += !view->runs->items[i].superseded;
    }
    printf("\nVerdict on %zu run%s:", total, plural(total));
    for (size_t i = 0; i < COUNT_OF(order); i++)
        printf("%s %zu %s", i ? "," : "", counts[order[i]], health_names[order[i]]);
    printf(".\n");
}

/* Until its last run ended: a campaign may be resumed days after that. */
static int64_t duration_ns(const struct verdict_view *view)
{
    int64_t start_ns = view->campaign->started_utc_ns;
    int64_t end_ns = start_ns;
    for (size_t i = 0; i < view->runs->count; i++) {
        const struct run *run = &view->runs->items[i];
        int64_t own_ns = run->time_utc_ns + (int64_t)(fmin(fmax(run->elapsed_s, 0), 1e9) * 1e9);
        end_ns = own_ns > end_ns ? own_ns : end_ns;
    }
    int64_t now_ns = clock_utc_ns(); /* a node's clock may be off */
    return (end_ns > start_ns && end_ns < now_ns ? end_ns : now_ns) - start_ns;
}

void verdict_print_text(const struct verdict_view *view)
{
    const struct campaign *campaign = view->campaign;
    cli_print(stdout, "Campaign %s on %s took %s.\n", campaign->id, campaign->cluster,
              format_duration(duration_ns(view)).text);
    AUTO(drop_memory) char *earlier = strlist_join(&campaign->retry_of, ", ");
    if (campaign->retry_of.count)
        cli_print(stdout, "It is a retry: this verdict takes in the other runs of %s.\n", earlier);
    for (size_t i = 0; i < campaign->plan->entry_count; i++)
        print_benchmark(view, &campaign->plan->entries[i].benchmark);
    print_idle_ratios(view);
    wall_print_summary(view->runs, view->walls);
    print_notes(view);
    findings_print(campaign->workspace, &view->verdict->findings, &view->verdict->acknowledged);
    for (size_t i = 0; i < campaign->plan->fault_count; i++)
        cli_print(stdout, "Skipped: %s\n", campaign->plan->faults[i].error.message);
    for (size_t i = 0; i < view->runs->damaged.count; i++)
        cli_print(stdout, "Left out: %s\n", view->runs->damaged.items[i]);
    print_tally(view);
    AUTO(drop_memory) char *folder = path_join(campaign->workspace->runs_folder, campaign->id);
    AUTO(drop_memory) char *archive =
        run_archive_path(campaign->workspace->runs_folder, campaign->id);
    cli_print(stdout, "The runs are in %s.\n", file_exists(archive) ? archive : folder);
}
