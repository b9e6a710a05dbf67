#include "device/state.h"

#include <string.h>

#include "archive/run_files.h"
#include "base/env.h"
#include "base/file.h"
#include "cli/commands.h"
#include "device/error_counters.h"
#include "device/state_diff.h"
#include "output/table.h"

static void add_cell(struct table *table, const json_t *value, enum format format)
{
    AUTO(drop_memory) char *text = state_value_text(value);
    if (format == FORMAT_CSV && json_is_number(value))
        table_digits(table, text);
    else
        table_text(table, text);
}

static void add_rows(struct table *table, json_t *values, const char *prefix, enum format format)
{
    AUTO(drop_strlist) struct strlist keys = {0};
    for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at))
        strlist_add(&keys, json_object_iter_key(at));
    strlist_sort_unique(&keys);
    for (size_t i = 0; i < keys.count; i++) {
        AUTO(drop_memory) char *key = xformat("%s%s", prefix, keys.items[i]);
        table_text(table, key);
        add_cell(table, json_object_get(values, keys.items[i]), format);
    }
}

static int show_state(enum format format, struct error *err)
{
    AUTO(drop_host) struct host *host = NULL;
    AUTO(drop_gpus) struct gpus gpus = {0};
    if (host_open(&host, err) < 0)
        return -1;
    if (gpus_list(host, &gpus, err) < 0 && err->kind != ERR_UNAVAILABLE) {
        if (err->kind == ERR_INPUT)
            return -1;
        cli_report("warning: the GPUs are left out", err);
    }
    cli_report_each("warning", &gpus.problems);
    AUTO(drop_json) json_t *state = state_capture(host, &gpus);
    AUTO(drop_json) json_t *errors = error_counters_read(host, &gpus, false);
    state_add_modules(state, env_get("LOADEDMODULES"));
    if (format == FORMAT_JSON) {
        AUTO(drop_json) json_t *answer = state_document(state);
        json_object_set(answer, "errors", errors);
        cli_print_json(answer, stdout);
        return EXIT_FINE;
    }
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "key|value");
    add_rows(&table, state, "", format);
    add_rows(&table, errors, "errors.", format);
    if (format == FORMAT_CSV)
        table_print_csv(&table, stdout);
    else
        table_print_text(&table, "", stdout);
    return EXIT_FINE;
}

/* A run that has no folder any more, by its id or by the path that its folder or its state had. */
static int load_archived_state(const char *workspace, const char *word, json_t **out,
                               struct error *err)
{
    AUTO(drop_memory) char *path = path_absolute(word);
    AUTO(drop_memory) char *runs_folder = path_join(workspace, "runs");
    AUTO(drop_memory) char *name =
        str_ends(word, ".json") ? path_last(word) : xstrdup("state.json");
    AUTO(drop_memory) char *folder = str_ends(word, ".json") ? path_parent(path) : xstrdup(path);
    AUTO(drop_strlist) struct strlist parts = {0};
    strlist_split(&parts, folder, "/");
    if (parts.count < RUN_FILE_DEPTH)
        return error_set(err, ERR_UNAVAILABLE, "no such run");
    char **last = parts.items + parts.count - RUN_FILE_DEPTH;
    AUTO(drop_memory) char *run = xformat("%s/%s/%s/%s", last[0], last[1], last[2], last[3]);
    AUTO(drop_memory) char *above = xstrndup(folder, strlen(folder) - strlen(run) - 1);
    return run_file_load(str_starts(word, run) ? runs_folder : above, run, name, out, err);
}

static int load_state(const char *workspace, const char *word, json_t **out, struct error *err)
{
    AUTO(drop_memory) char *run = xformat("%s/runs/%s", workspace, word);
    const char *place = file_exists(word) ? word : run;
    AUTO(drop_memory) char *path =
        folder_exists(place) ? path_join(place, "state.json") : xformat("%s", place);
    if (json_load_document(path, 16 * MIB, out, err) < 0 &&
        (err->kind != ERR_UNAVAILABLE || load_archived_state(workspace, word, out, err) < 0)) {
        if (err->kind == ERR_INPUT)
            return error_hint(err, "save a state with 'state --format json'");
        if (err->kind != ERR_UNAVAILABLE)
            return -1;
        if (word[0] && folder_exists(place)) {
            error_set(err, ERR_INPUT, "there is no '%s'", path);
            return error_hint(err, "only a run that started on its node has a state");
        }
        error_set(err, ERR_INPUT, "'%s' is no file, no folder and no run in '%s' that has a state",
                  word, workspace);
        return error_hint(
            err, "save a state with 'state --format json', or name the workspace with --dir");
    }
    if (json_is_object(json_object_get(*out, "state")))
        return 0;
    error_set(err, ERR_INPUT, "'%s' holds no machine state", path);
    return error_hint(err, "give a run's state.json, or what 'state --format json' printed");
}

static void put_origin(json_t *answer, const char *side, const json_t *document)
{
    json_t *origin = json_object();
    json_put_text(origin, "node", json_get_text(document, "node"));
    json_put_text(origin, "time", json_get_text(document, "time"));
    json_object_set_new(answer, side, origin);
}

static void print_differences_csv(const json_t *differences)
{
    static const char *const columns[] = {"key", "a", "b"};
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "key|a|b");
    for (size_t i = 0; i < json_array_size(differences); i++)
        for (size_t k = 0; k < COUNT_OF(columns); k++)
            add_cell(&table, json_object_get(json_array_get(differences, i), columns[k]),
                     FORMAT_CSV);
    table_print_csv(&table, stdout);
}

static void print_differences_text(const json_t *differences)
{
    if (!json_array_size(differences))
        puts("No differences.");
    for (size_t i = 0; i < json_array_size(differences); i++) {
        AUTO(drop_memory) char *phrase = state_difference_describe(json_array_get(differences, i));
        cli_print(stdout, "%s\n", phrase);
    }
}

static int show_differences(const struct invocation *call, struct error *err)
{
    AUTO(drop_json) json_t *a = NULL;
    AUTO(drop_json) json_t *b = NULL;
    if (load_state(call->workspace, call->operands.items[1], &a, err) < 0 ||
        load_state(call->workspace, call->operands.items[2], &b, err) < 0)
        return -1;
    AUTO(drop_json) json_t *differences =
        state_diff(json_object_get(a, "state"), json_object_get(b, "state"));
    if (call->format == FORMAT_JSON) {
        AUTO(drop_json) json_t *answer = json_document();
        put_origin(answer, "a", a);
        put_origin(answer, "b", b);
        json_object_set(answer, "differences", differences);
        cli_print_json(answer, stdout);
    } else if (call->format == FORMAT_CSV) {
        print_differences_csv(differences);
    } else {
        print_differences_text(differences);
    }
    return json_array_size(differences) ? EXIT_FINDING : EXIT_FINE;
}

static int state_main(const struct invocation *call, struct error *err)
{
    if (!call->operands.count)
        return show_state(call->format, err);
    if (call->operands.count == 3 && str_equal(call->operands.items[0], "diff"))
        return show_differences(call, err);
    error_set(err, ERR_INPUT, "state takes no operands, or 'diff' and two states");
    return error_hint(err, "write 'state diff A B', with saved answers, run folders or run ids");
}

const struct command state_command = {
    .name = "state",
    .summary = "Show this machine's firmware, drivers and settings, or compare two states",
    .operands = "[diff A B]",
    .details = "A and B are each a saved 'state --format json', a run's folder or a run's id.\n"
               "diff leaves out what differs between any two nodes, and exits with 1 if\n"
               "anything else does.\n",
    .example = "state diff node01.json node02.json",
    .max_operands = 3,
    .csv = true,
    .workspace = true,
    .run = state_main,
};
