#include "campaign/drain.h"
#include "campaign/notify.h"
#include "cli/commands.h"
#include "output/table.h"

struct actions_args {
    const char *notify;
    int64_t last;
};

static const struct option_spec actions_options[] = {
    {.name = "notify",
     .value_name = "PLAN",
     .help = "First give that plan's command the findings that wait for it",
     OPT_TEXT(struct actions_args, notify)},
    {.name = "last",
     .value_name = "N",
     .fallback = "20",
     .min = "0",
     .help = "Show this many lines of the journal",
     OPT_INTEGER(struct actions_args, last)},
    {0},
};

static int send_waiting(const struct workspace *workspace, const char *path, struct error *err)
{
    AUTO(drop_plan) struct plan plan = {0};
    AUTO(drop_strlist) struct strlist notes = {0};
    if (plan_load(path, &plan, err) < 0)
        return -1;
    if (!plan.on_finding.command) {
        error_set(err, ERR_INPUT, "%s has no command in \"on_finding\"", path);
        return error_hint(err, "name the plan whose command failed");
    }
    int sent = notify_send(workspace, &plan, NULL, &notes, err);
    cli_report_each("note", &notes);
    return sent;
}

/* `columns` are keys of each item, as "first|second". */
static void print_list(const json_t *items, const char *title, const char *none,
                       const char *columns)
{
    AUTO(drop_table) struct table table = {0};
    puts(json_array_size(items) ? title : none);
    table_columns(&table, columns);
    for (size_t i = 0; i < json_array_size(items); i++)
        for (size_t k = 0; k < table.headers.count; k++)
            table_text(&table, json_get_text(json_array_get(items, i), table.headers.items[k]));
    if (json_array_size(items))
        table_print_text(&table, "  ", stdout);
}

static int actions_main(const struct invocation *call, struct error *err)
{
    const struct actions_args *args = call->args;
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_json) json_t *answer = json_document();
    AUTO(drop_json) json_t *history = NULL;
    json_t *drained = json_put_array(answer, "drained");
    json_t *waiting = json_put_array(answer, "waiting");
    json_t *journal = json_put_array(answer, "journal");
    if (workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0 ||
        workspace_open(&workspace, false, err) < 0 ||
        (args->notify && send_waiting(&workspace, args->notify, err) < 0) ||
        drain_list(&workspace, drained, err) < 0 ||
        notify_list_waiting(&workspace, waiting, err) < 0 ||
        act_record_history(&workspace, &history, err) < 0)
        return -1;
    for (size_t i = 0, count = json_array_size(history); i < count; i++)
        if (count - i <= (size_t)args->last)
            json_array_append(journal, json_array_get(history, i));
    if (call->format == FORMAT_JSON) {
        cli_print_json(answer, stdout);
        return EXIT_FINE;
    }
    print_list(drained, "Drained by checks, as last seen:", "No node is drained by a check.",
               "node|state|time|reason");
    print_list(waiting, "Not sent yet:", "No finding waits to be sent.",
               "id|target|benchmark|summary");
    if (args->last)
        print_list(journal, "Journal:", "Nothing has been done yet.", "time|action|subject|detail");
    return EXIT_FINE;
}

const struct command actions_command = {
    .name = "actions",
    .summary = "Show what has been done about findings: drained nodes and notifications",
    .example = "actions --notify plan.json",
    .options = actions_options,
    .args_size = sizeof(struct actions_args),
    .workspace = true,
    .run = actions_main,
};
