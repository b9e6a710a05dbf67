#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/interrupt.h"
#include "base/suggest.h"
#include "cli/commands.h"
#include "store/import_review.h"
#include "store/imports.h"
#include "store/results_db.h"
#include "table/unit.h"

struct import_args {
    const char *benchmark, *cluster, *metric, *unit, *target, *remove;
    const char *target_column, *value_column, *time_column, *hardware_column, *uuid_column;
    struct strlist telemetry;
    bool lower_is_better, replace, dry_run;
    struct sheet_options sheet;
};

#define TEXT_OPTION(option, value, field, words)                                                   \
    {                                                                                              \
        .name = (option), .value_name = (value), .help = (words),                                  \
        OPT_TEXT(struct import_args, field)                                                        \
    }

static const struct option_spec import_options[] = {
    TEXT_OPTION("benchmark", "NAME", benchmark, "The benchmark that the results are of"),
    TEXT_OPTION("target-column", "COL", target_column,
                "The node or part (else target, node or host)"),
    TEXT_OPTION("value-column", "COL", value_column, "The result (else value or score)"),
    TEXT_OPTION("time-column", "COL", time_column,
                "When it ran, or 'none' (else timestamp, date or time)"),
    TEXT_OPTION("hardware-column", "COL", hardware_column,
                "The kind of hardware; only like is compared with like"),
    TEXT_OPTION("uuid-column", "COL", uuid_column, "The part's serial number or UUID"),
    {.name = "telemetry",
     .value_name = "KEY=COL,...",
     .help = "Columns for power_w, clock_mhz, temp_c and memory_power_w",
     OPT_LIST(struct import_args, telemetry)},
    TEXT_OPTION("target", "NAME", target, "The target of every row, if no column has it"),
    TEXT_OPTION("metric", "NAME", metric, "What the value is (else its column's name)"),
    TEXT_OPTION("unit", "UNIT", unit, "The value's unit; one that the file names is converted"),
    {.name = "lower-is-better",
     .help = "The value is a time or a cost",
     OPT_FLAG(struct import_args, lower_is_better)},
    {.name = "cluster",
     .value_name = "NAME",
     .fallback = "imported",
     .help = "The cluster that the targets belong to",
     OPT_TEXT(struct import_args, cluster)},
    {.name = "dry-run",
     .help = "Read the file and say what would be imported",
     OPT_FLAG(struct import_args, dry_run)},
    {.name = "replace",
     .help = "Replace an import of the same file that had other options",
     OPT_FLAG(struct import_args, replace)},
    TEXT_OPTION("remove", "ID", remove, "Take an import back, and read no file"),
    SHEET_OPTIONS(struct import_args),
    {0},
};

/* `pairs` keeps the text that the request points into. */
static int read_telemetry(const struct import_args *args, struct strlist *pairs,
                          struct import_request *request, struct error *err)
{
    for (size_t i = 0; i < args->telemetry.count; i++)
        strlist_split(pairs, args->telemetry.items[i], ",");
    for (size_t i = 0; i < pairs->count; i++) {
        char *column = strchr(pairs->items[i], '=');
        if (!column) {
            error_set(err, ERR_INPUT, "--telemetry: '%s' is not KEY=COLUMN", pairs->items[i]);
            return error_hint(err, "for example, --telemetry power_w=pwr,clock_mhz=freq");
        }
        *column++ = '\0';
        int key = choice_find("telemetry", str_trim(pairs->items[i]), role_names + ROLE_POWER, err);
        if (key < 0)
            return -1;
        request->columns[ROLE_POWER + key] = column;
    }
    return 0;
}

static int check_name(const char *option, const char *name, size_t size, struct error *err)
{
    AUTO(drop_text) struct text clean = {0};
    if (!name)
        return 0;
    text_add_printable(&clean, name, strlen(name));
    if (*name && strlen(name) < size && str_equal(name, text_str(&clean)) && !strpbrk(name, "\t\n"))
        return 0;
    return error_set(err, ERR_INPUT, "--%s takes 1 to %zu bytes of plain text", option, size - 1);
}

static int check_args(const struct invocation *call, struct error *err)
{
    const struct import_args *args = call->args;
    if (!call->operands.count || !args->benchmark) {
        error_set(err, ERR_INPUT, "import needs a file, and --benchmark to say what it holds");
        return error_hint(err, "for example, 'rackdyno import results.csv --benchmark hpl'");
    }
    if (args->target && args->target_column)
        return error_set(err, ERR_INPUT, "give --target or --target-column, not both");
    return check_name("benchmark", args->benchmark, 128, err) < 0 ||
                   check_name("cluster", args->cluster, 128, err) < 0 ||
                   check_name("metric", args->metric, 128, err) < 0 ||
                   check_name("target", args->target, 128, err) < 0
               ? -1
               : check_name("unit", args->unit, UNIT_SIZE, err);
}

/* The files are the truth, and the next reader catches up with them, so this cannot fail. */
static void update_database(const struct workspace *workspace)
{
    AUTO(drop_results_update) struct results_update update = {0};
    struct error problem = {0};
    if (results_db_update(workspace, false, &update, &problem) < 0)
        cli_report("warning: the database is not up to date", &problem);
}

static void print_count(const json_t *answer, const char *key, const char *words)
{
    if (json_get_integer(answer, key))
        cli_print(stdout, "  %" PRId64 " %s\n", json_get_integer(answer, key), words);
}

static void print_list(const json_t *answer, const char *key, const char *before,
                       const char *between)
{
    AUTO(drop_strlist) struct strlist items = {0};
    json_get_strlist(answer, key, &items);
    AUTO(drop_memory) char *joined = strlist_join(&items, between);
    if (items.count)
        cli_print(stdout, "%s%s\n", before, joined);
}

static void print_text(const json_t *answer, const struct import_review *review, bool dry_run)
{
    size_t runs = (size_t)review->new_runs;
    size_t targets = (size_t)json_get_integer(answer, "targets");
    const char *unit = json_get_text(answer, "unit");
    if (review->adds)
        cli_print(stdout, "%s %zu run%s of %s as %s.\n", dry_run ? "Would import" : "Imported",
                  runs, plural(runs), json_get_text(answer, "benchmark"),
                  json_get_text(answer, "id"));
    else
        cli_print(stdout, "Nothing new: the workspace has all of this file's runs.\n");
    if (json_get_text(answer, "replaces"))
        cli_print(stdout, "It replaces %s.\n", json_get_text(answer, "replaces"));
    cli_print(stdout, "Rows: %" PRId64 ", of %zu target%s\n", json_get_integer(answer, "rows"),
              targets, plural(targets));
    print_count(answer, "duplicates", "left out as exact duplicates");
    print_count(answer, "without_value", "left out for lack of a value");
    print_count(answer, "without_target", "left out for lack of a target");
    print_count(answer, "already_imported", "imported before");
    print_count(answer, "without_time", "kept without a time");
    cli_print(stdout, "Metric: %s%s%s; %s is better\n", json_get_text(answer, "metric"),
              unit ? ", in " : "", unit ? unit : "", json_get_text(answer, "better"));
    if (json_get_text(answer, "first_time"))
        cli_print(stdout, "Times: %s to %s\n", json_get_text(answer, "first_time"),
                  json_get_text(answer, "last_time"));
    const char *separator = "Columns: ";
    for (int role = 0; role < ROLE_COUNT; role++) {
        const char *column = json_get_text(json_object_get(answer, "columns"), role_names[role]);
        if (column) {
            cli_print(stdout, "%s%s = '%s'", separator, role_names[role], column);
            separator = ", ";
        }
    }
    cli_print(stdout, "\n");
    print_list(answer, "label_keys", "Labels: ", ", ");
    print_list(answer, "notes", "", "\n");
}

/* If a time is taken for a score, the slowest part passes for the best. */
static void doubt_direction(const struct import_args *args, json_t *answer)
{
    const char *metric = json_get_text(answer, "metric");
    if (args->lower_is_better || !unit_suggests_time(metric, json_get_text(answer, "unit")))
        return;
    AUTO(drop_memory) char *note =
        xformat("'%s' looks like a time, but more of it counts as better; if it is one, import it "
                "with --lower-is-better%s.",
                metric, args->dry_run ? "" : " --replace");
    json_array_append_new(json_object_get(answer, "notes"), json_text(note));
}

static void print_answer(const struct invocation *call, json_t *answer,
                         const struct import_review *review)
{
    const struct import_args *args = call->args;
    doubt_direction(args, answer);
    json_object_del(answer, "labels");
    json_object_del(answer, "started");
    json_put_integer(answer, "new_runs", review->new_runs);
    json_put_integer(answer, "already_imported",
                     json_get_integer(answer, "runs") - review->new_runs);
    json_put_bool(answer, "dry_run", args->dry_run);
    if (!review->adds)
        json_put_text(answer, "id", NULL);
    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    else
        print_text(answer, review, args->dry_run);
}

/* The first that writes to the workspace. A signal now waits until the import is whole. */
static int commit(struct workspace *workspace, struct import_draft *draft, bool replace,
                  struct import_review *review, struct error *err)
{
    bool is_new = !file_exists(workspace->root) && !folder_exists(workspace->root);
    interrupt_watch();
    if (workspace_open(workspace, true, err) < 0)
        return -1;
    AUTO(drop_fd) int lock = workspace_lock(workspace, err);
    if (lock >= 0 && import_review(workspace, draft, replace, review, err) == 0 &&
        (!review->adds ||
         imports_commit(workspace, draft->description, draft->rows_path, err) == 0))
        return 0;
    /* Unless another process has begun to use it meanwhile. */
    AUTO(drop_strlist) struct strlist ids = {0};
    struct error ignored = {0};
    if (is_new && !folder_exists(workspace->campaigns_folder) &&
        imports_list(workspace, &ids, &ignored) == 0 && ids.count == 0)
        file_remove(workspace->root);
    return -1;
}

static int import_file(const struct invocation *call, struct workspace *workspace,
                       struct error *err)
{
    const struct import_args *args = call->args;
    if (check_args(call, err) < 0)
        return -1;
    struct import_request request = {
        .path = call->operands.items[0],
        .benchmark = args->benchmark,
        .cluster = args->cluster,
        .metric = args->metric,
        .unit = args->unit,
        .target = args->target,
        .columns = {[ROLE_TARGET] = args->target_column,
                    [ROLE_UUID] = args->uuid_column,
                    [ROLE_HARDWARE] = args->hardware_column,
                    [ROLE_TIME] = args->time_column,
                    [ROLE_VALUE] = args->value_column},
        .lower_is_better = args->lower_is_better,
        .sheet = args->sheet,
    };
    AUTO(drop_strlist) struct strlist pairs = {0};
    AUTO(drop_import_draft) struct import_draft draft = {0};
    AUTO(drop_import_review) struct import_review review = {0};
    if (read_telemetry(args, &pairs, &request, err) < 0 ||
        import_draft_make(&request, &draft, err) < 0 ||
        (args->dry_run ? import_review(workspace, &draft, args->replace, &review, err)
                       : commit(workspace, &draft, args->replace, &review, err)) < 0)
        return -1;
    cli_report_each("warning: left out", &review.damaged);
    if (review.adds && !args->dry_run && !interrupt_signal())
        update_database(workspace);
    print_answer(call, draft.description, &review);
    return EXIT_FINE;
}

static int remove_import(const struct invocation *call, struct workspace *workspace,
                         struct error *err)
{
    const struct import_args *args = call->args;
    if (call->operands.count || args->dry_run)
        return error_set(err, ERR_INPUT, "--remove takes neither a file nor --dry-run");
    if (workspace_open(workspace, false, err) < 0)
        return -1;
    AUTO(drop_fd) int lock = workspace_lock(workspace, err);
    if (lock < 0 || imports_remove(workspace, args->remove, err) < 0)
        return -1;
    drop_fd(&lock);
    update_database(workspace);
    AUTO(drop_json) json_t *answer = json_document();
    json_put_text(answer, "removed", args->remove);
    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    else
        cli_print(stdout, "Removed %s.\n", args->remove);
    return EXIT_FINE;
}

static int import_main(const struct invocation *call, struct error *err)
{
    const struct import_args *args = call->args;
    AUTO(drop_workspace) struct workspace workspace = {0};
    if (workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0)
        return -1;
    return args->remove ? remove_import(call, &workspace, err) : import_file(call, &workspace, err);
}

const struct command import_command = {
    .name = "import",
    .summary = "Take in results from a CSV, TSV, JSON Lines or Parquet file",
    .operands = "[FILE]",
    .details = "Each row is a run. Exact duplicates, and runs that were imported before, are left "
               "out.\nOther columns with at most 1,000 different values become labels.\n",
    .example = "import sgemm.csv --benchmark sgemm --value-column ms --lower-is-better",
    .options = import_options,
    .args_size = sizeof(struct import_args),
    .max_operands = 1,
    .workspace = true,
    .run = import_main,
};
