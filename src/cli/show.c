#include <string.h>

#include "archive/run_files.h"
#include "base/file.h"
#include "base/suggest.h"
#include "cli/commands.h"
#include "cli/dossier.h"
#include "cli/findings_view.h"
#include "cli/run_file_view.h"
#include "cli/store_access.h"
#include "diagnosis/lookup.h"
#include "output/table.h"

struct show_args {
    const char *file;
};

static const struct option_spec show_options[] = {
    {.name = "file",
     .value_name = "NAME",
     .help = "Print this file of a run, such as stdout.txt, archived or not",
     OPT_TEXT(struct show_args, file)},
    {0},
};

/* SQL: the row's target is the one named, or one of its GPUs or pairs. */
#define ABOUT_IT                                                                                   \
    " (target = $1 OR list_contains(string_split(split_part(target, '/', 1), '+'), $1)) "

static const char latest_runs[] =
    "SELECT time, benchmark, target, status, r.value, r.unit, a.mean_power_w, a.clock_mhz, "
    "a.temp_c, nullif(setting, '{}') AS setting, run, reason"
    " FROM (FROM runs WHERE" ABOUT_IT "ORDER BY time DESC, repeat DESC LIMIT 20) a"
    " LEFT JOIN (SELECT run, value, unit FROM results WHERE headline AND" ABOUT_IT
    ") r USING (run) ORDER BY time, repeat";
static const char its_wall_power[] =
    "FROM (SELECT time, benchmark, target, mean_power_w, energy_j, coverage, node_power_w,"
    " side_by_side, rest_pct, run FROM wall_power WHERE" ABOUT_IT
    "AND node_power_w NOTNULL ORDER BY time DESC LIMIT 20) ORDER BY time";
static const char wall_power_of_run[] =
    "SELECT * EXCLUDE (run, campaign, benchmark, target, setting, status, time, elapsed_s)"
    " FROM wall_power WHERE run = $1";
static const char its_parts[] =
    "SELECT target, hardware, part_uuid, min(time) AS first, max(time) AS last FROM runs"
    " WHERE" ABOUT_IT "AND target NOT LIKE '%+%' AND (hardware NOTNULL OR part_uuid NOTNULL) GROUP "
    "BY ALL ORDER BY target, first";
static const char its_labels[] = "SELECT cluster, key, value FROM labels WHERE target IN ($1, "
                                 "split_part($1, '/', 1)) ORDER BY ALL";
static const char its_last_run[] =
    "SELECT run FROM runs WHERE" ABOUT_IT "AND origin <> 'imported' AND status = 'ok' AND"
    " (target = $1 OR per = 'node') ORDER BY time DESC LIMIT 1";

static void add_levels(const struct dossier *dossier, const struct study *study)
{
    AUTO(drop_table) struct table table = {0};
    json_t *items = dossier->answer ? json_put_array(dossier->answer, "results") : NULL;
    table_columns(&table, "benchmark|target|metric|unit|runs|latest|level|peers|vs peers %");
    for (size_t i = 0; i < study->set.count; i++) {
        const struct part *part = &study->parts[i];
        const struct result_series *series = part->series;
        if (!study->shown[i] || !part->current || (!items && series->better == BETTER_NEITHER))
            continue;
        const char *texts[][2] = {{"benchmark", series->benchmark},
                                  {"target", series->target},
                                  {"metric", series->metric},
                                  {"unit", series->unit}};
        double deviation =
            series->better == BETTER_NEITHER
                ? NAN
                : deviation_pct(part->level, part->peer_level, series->better == BETTER_LOWER);
        const struct {
            const char *key;
            double value;
        } figures[] = {{"latest", series->values[series->count - 1]},
                       {"level", part->level},
                       {"peer_level", part->peer_level},
                       {"deviation_pct", items ? deviation : round(10 * deviation) / 10}};
        json_t *item = items ? json_append_object(items) : NULL;
        for (size_t j = 0; j < COUNT_OF(texts); j++) {
            table_text(&table, texts[j][1]);
            json_put_text(item, texts[j][0], texts[j][1]);
        }
        table_count(&table, series->count);
        json_put_integer(item, "runs", (int64_t)series->count);
        for (size_t j = 0; j < COUNT_OF(figures); j++) {
            table_number(&table, figures[j].value);
            json_put_number(item, figures[j].key, figures[j].value);
        }
    }
    if (!items && table.cell_count) {
        printf("\nResults (a level is the median since the last change)\n");
        table_print_text(&table, "  ", stdout);
    }
}

static void add_findings(const struct dossier *dossier, const struct findings *findings,
                         const struct acknowledged *acknowledged)
{
    if (dossier->answer)
        findings_put_json(dossier->answer, findings, acknowledged);
    else
        findings_print(dossier->workspace, findings, acknowledged);
}

static void add_state(const struct dossier *dossier, const char *run, const char *title)
{
    AUTO(drop_json) json_t *document = dossier_load(dossier, run, "state.json");
    dossier_add_facts(dossier, "state", title, json_object_get(document, "state"));
}

static void begin(const struct dossier *dossier, const char *kind, const char *name)
{
    json_put_text(dossier->answer, "kind", kind);
    json_put_text(dossier->answer, "name", name);
    if (!dossier->answer)
        cli_print(stdout, "The %s %s\n", kind, name);
}

static int show_target(const struct dossier *dossier, const char *target, struct error *err)
{
    AUTO(drop_study_request) struct study_request request = {.least_change_pct =
                                                                 STUDY_LEAST_CHANGE_PCT};
    AUTO(drop_study) struct study study = {0};
    AUTO(drop_json) json_t *last = NULL;
    strlist_add(&request.targets, target);
    if (study_make(dossier->workspace, dossier->duck, &request, &study, err) < 0 ||
        dossier_ask(dossier, its_last_run, target, &last, err) < 0)
        return -1;
    begin(dossier, "target", target);
    add_findings(dossier, &study.findings, &study.acknowledged);
    add_levels(dossier, &study);
    if (dossier_add_rows(dossier, "runs", "Latest runs", latest_runs, target, err) < 0 ||
        dossier_add_rows(dossier, "wall_power", "Latest wall power", its_wall_power, target, err) <
            0 ||
        dossier_add_rows(dossier, "parts", "Hardware", its_parts, target, err) < 0 ||
        dossier_add_rows(dossier, "labels", "Labels", its_labels, target, err) < 0)
        return -1;
    add_state(dossier, json_get_text(json_array_get(last, 0), "run"), "State in its latest run");
    return 0;
}

static int show_run(const struct dossier *dossier, json_t *run, struct error *err)
{
    const char *id = json_get_text(run, "run");
    AUTO(drop_json) json_t *result = NULL;
    if (run_file_load(dossier->workspace->runs_folder, id, RESULT_FILE, &result, err) < 0 &&
        err->kind != ERR_UNAVAILABLE)
        cli_report("warning", err);
    AUTO(drop_memory) char *folder = path_join(dossier->workspace->runs_folder, id);
    AUTO(drop_strlist) struct strlist files = {0};
    AUTO(drop_json) json_t *wall = NULL;
    if ((result && run_files_list(dossier->workspace->runs_folder, id, &files, err) < 0) ||
        dossier_ask(dossier, wall_power_of_run, id, &wall, err) < 0)
        return -1;
    AUTO(drop_memory) char *archive = run_archive_path(dossier->workspace->runs_folder, id);
    json_put_text(run, "folder", result && folder_exists(folder) ? folder : NULL);
    json_put_text(run, "archive", file_exists(archive) ? archive : NULL);
    json_object_set_new(run, "files", result ? json_from_strlist(&files) : json_null());
    json_put_text(run, "output_tail", json_get_text(result, "output_tail"));
    json_t *warnings = json_put_array(run, "warnings");
    json_array_extend(warnings, json_object_get(result, "warnings"));
    json_array_extend(warnings, json_object_get(json_object_get(result, "telemetry"), "warnings"));
    begin(dossier, "run", id);
    if (dossier_add_rows(dossier, "metrics", "Metrics",
                         "SELECT metric AS name, value, unit, better FROM results WHERE run = $1 "
                         "ORDER BY headline DESC, name",
                         id, err) < 0)
        return -1;
    dossier_add_facts(dossier, "run", "Facts", run);
    dossier_add_facts(dossier, "wall", "Wall power", json_array_get(wall, 0));
    dossier_add_facts(dossier, "details", "Details", json_object_get(result, "details"));
    if (dossier->answer)
        dossier_add_facts(dossier, "telemetry", "", json_object_get(result, "telemetry"));
    add_state(dossier, id, "State");
    return 0;
}

static int show_finding(const struct dossier *dossier, const char *id, struct error *err)
{
    AUTO(drop_found_finding) struct found_finding found = {0};
    AUTO(drop_findings) struct findings alone = {0};
    AUTO(drop_acknowledged) struct acknowledged acknowledged = {0};
    if (finding_look_up(dossier->workspace, dossier->duck, id, &found, err) < 0)
        return -1;
    const struct finding *finding = found.finding;
    AUTO(drop_json) json_t *json = finding_to_json(finding);
    findings_add_from_json(&alone, json);
    acks_apply(dossier->workspace, &alone, &acknowledged);
    begin(dossier, "finding", id);
    if (dossier->answer) {
        json_object_set(dossier->answer, "finding", json);
        json_put_bool(dossier->answer, "current", found.current);
        json_object_set(dossier->answer, "ack",
                        acknowledged.findings.count ? json_array_get(acknowledged.acks, 0)
                                                    : json_null());
    } else {
        printf("%s\n\n", found.current ? "It holds now." : "Later runs have overtaken it.");
        finding_print(dossier->workspace, finding);
        dossier_add_facts(dossier, "ack", "Acknowledged", json_array_get(acknowledged.acks, 0));
    }
    AUTO(drop_json) json_t *subject =
        json_pack("[ss?s?]", finding->benchmark, finding->target, finding->metric);
    AUTO(drop_memory) char *word = json_canonical(subject);
    /* For a whole group, each row is the median of a campaign's day. */
    int rows = dossier_add_rows(
        dossier, "history", "Latest results",
        "FROM (SELECT min(time) AS time, count(*) AS runs, median(value) AS value, any_value(unit) "
        "AS unit, median(mean_power_w) AS mean_power_w,"
        "  median(clock_mhz) AS clock_mhz, median(temp_c) AS temp_c, CASE WHEN count(*) = 1 THEN "
        "any_value(run) END AS run FROM results"
        " WHERE " SQL_NOT_OF_A_SWEEP
        " AND benchmark = ($1::JSON->>0) AND coalesce(metric = ($1::JSON->>2), headline) AND "
        "(($1::JSON->>1) ISNULL"
        "  OR target = ($1::JSON->>1) OR list_contains(string_split(target, '+'), $1::JSON->>1))"
        " GROUP BY CASE WHEN ($1::JSON->>1) ISNULL THEN campaign || coalesce(time::DATE::VARCHAR, "
        "repeat::VARCHAR) ELSE run END"
        " ORDER BY min(time) DESC, min(repeat) DESC LIMIT 20) ORDER BY time",
        word, err);
    return rows < 0 ? -1 : 0;
}

static int show_word(const struct dossier *dossier, const char *word, const char *file,
                     struct error *err)
{
    AUTO(drop_json) json_t *runs = NULL;
    AUTO(drop_json) json_t *targets = NULL;
    AUTO(drop_strlist) struct strlist known = {0};
    if (!file && is_finding_id(word))
        return show_finding(dossier, word, err);
    /* A run may be given by its folder, and a GPU by its UUID. */
    if (dossier_ask(dossier,
                    "FROM attempts WHERE run = $1 OR ends_with(rtrim($1, '/'), '/runs/' || run)",
                    word, &runs, err) < 0)
        return -1;
    if (file && json_array_size(runs))
        return run_file_show(dossier, json_get_text(json_array_get(runs, 0), "run"), file, err);
    if (file) {
        error_set(err, ERR_INPUT, "--file needs a run, and '%s' is none", word);
        return error_hint(err, "'rackdyno show TARGET' lists a target's latest runs");
    }
    if (json_array_size(runs))
        return show_run(dossier, json_array_get(runs, 0), err);
    if (dossier_ask(dossier,
                    "SELECT target, bool_or(" ABOUT_IT
                    ") AS named, bool_or(part_uuid = $1) AS part FROM runs GROUP BY 1 ORDER BY "
                    "max(time) DESC",
                    word, &targets, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *row = json_array_get(targets, i);
        if (json_is_true(json_object_get(row, "named")))
            return show_target(dossier, word, err);
        if (json_is_true(json_object_get(row, "part")))
            return show_target(dossier, json_get_text(row, "target"), err);
        strlist_add(&known, json_get_text(row, "target"));
    }
    strlist_sort_unique(&known);
    return error_unknown(err, "target, run or finding", word, &known);
}

static int show_main(const struct invocation *call, struct error *err)
{
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(drop_json) json_t *answer = call->format == FORMAT_JSON ? json_document() : NULL;
    const struct show_args *args = call->args;
    struct dossier dossier = {&workspace, &duck, answer};
    if (store_open(call, &workspace, &duck, err) < 0 ||
        show_word(&dossier, call->operands.items[0], args->file, err) < 0)
        return -1;
    if (answer)
        cli_print_json(answer, stdout);
    return EXIT_FINE;
}

const struct command show_command = {
    .name = "show",
    .summary = "Tell all that is known of a target, a run or a finding",
    .operands = "TARGET|RUN|FINDING",
    .details = "A node is shown with its GPUs and pairs. A GPU may be named by its UUID, and a run "
               "by its folder.\n",
    .example = "show n017/gpu2",
    .options = show_options,
    .args_size = sizeof(struct show_args),
    .min_operands = 1,
    .max_operands = 1,
    .workspace = true,
    .run = show_main,
};
