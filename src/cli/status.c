#include "base/file.h"
#include "campaign/catalog.h"
#include "campaign/overview.h"
#include "cli/commands.h"
#include "cli/status_view.h"

enum { NEWEST_SHOWN = 10 };

struct status_args {
    bool all;
};

static const struct option_spec status_options[] = {
    {.name = "all",
     .help = "List every campaign, not only the unfinished ones and the newest 10",
     OPT_FLAG(struct status_args, all)},
    {0},
};

static int choose(const struct invocation *call, const struct workspace *workspace,
                  struct strlist *chosen, struct error *err)
{
    const struct status_args *args = call->args;
    AUTO(drop_strlist) struct strlist ids = {0};
    AUTO(drop_memory) char *id = NULL;
    if (call->operands.count) {
        if (catalog_find(workspace, call->operands.items[0], &id, err) < 0)
            return -1;
        strlist_add(chosen, id);
        return 0;
    }
    if (catalog_list(workspace, &ids, err) < 0)
        return -1;
    for (size_t i = 0; i < ids.count; i++)
        if (args->all || i + NEWEST_SHOWN >= ids.count ||
            !campaign_is_over(catalog_state(workspace, ids.items[i])))
            strlist_add(chosen, ids.items[i]);
    return 0;
}

static void print_text(const struct invocation *call, const struct workspace *workspace,
                       const json_t *overviews)
{
    if (json_array_size(overviews) == 0) {
        cli_print(stdout, "There is no campaign in %s.\n", workspace->root);
        return;
    }
    status_print_table(overviews, FORMAT_TEXT);
    for (size_t i = 0; i < json_array_size(overviews); i++) {
        const json_t *overview = json_array_get(overviews, i);
        const char *state = json_get_text(overview, "state");
        if (!call->operands.count && !str_equal(state, campaign_state_names[CAMPAIGN_RUNNING]) &&
            !str_equal(state, campaign_state_names[CAMPAIGN_UNATTENDED]))
            continue;
        cli_print(stdout, "\n");
        status_print_brief(call, workspace, overview, stdout);
        if (call->operands.count)
            status_print_jobs(overview);
    }
}

/* Programs ask before their first check has made the workspace, and count on an empty list. */
static int open_if_there(const struct invocation *call, struct workspace *workspace,
                         struct error *err)
{
    if (workspace_open(workspace, false, err) == 0)
        return 0;
    if (call->operands.count || folder_exists(workspace->campaigns_folder))
        return -1;
    cli_report("warning", err);
    return 0;
}

static int status_main(const struct invocation *call, struct error *err)
{
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_strlist) struct strlist ids = {0};
    AUTO(drop_queue_view) struct queue_view view = {0};
    AUTO(drop_json) json_t *answer = json_document();
    if (workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0 ||
        open_if_there(call, &workspace, err) < 0 || choose(call, &workspace, &ids, err) < 0)
        return -1;
    json_t *overviews = json_put_array(answer, "campaigns");
    for (size_t i = 0; i < ids.count; i++)
        json_array_append_new(overviews, overview_make(&workspace, ids.items[i], &view));
    if (view.asked && !view.answered)
        cli_report("warning: jobs that died may still show as queued or running", &view.failure);
    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    else if (call->format == FORMAT_CSV)
        status_print_table(overviews, FORMAT_CSV);
    else
        print_text(call, &workspace, overviews);
    return EXIT_FINE;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show how far checks and sweeps have come, and who follows them",
    .operands = "[CAMPAIGN]",
    .details = "CAMPAIGN is an id, the start of one, or 'last'. It changes nothing.\n",
    .example = "status last",
    .options = status_options,
    .args_size = sizeof(struct status_args),
    .max_operands = 1,
    .csv = true,
    .workspace = true,
    .run = status_main,
};
