#include "base/text.h"
#include "cli/commands.h"
#include "cli/store_access.h"
#include "site/wall_db.h"
#include "store/scheduler_db.h"

static int rebuild_main(const struct invocation *call, struct error *err)
{
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_results_update) struct results_update update = {0};
    if (workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0 ||
        workspace_open(&workspace, false, err) < 0 ||
        wall_db_update(&workspace, true, &update, err) < 0 ||
        scheduler_db_rebuild(&workspace, err) < 0)
        return -1;
    store_report_update(&update);
    if (call->format == FORMAT_JSON) {
        AUTO(drop_json) json_t *answer = json_document();
        json_put_integer(answer, "campaigns", (int64_t)update.campaigns);
        json_put_integer(answer, "imports", (int64_t)update.imports);
        json_put_integer(answer, "runs", (int64_t)update.runs);
        json_object_set_new(answer, "damaged", json_from_strlist(&update.damaged));
        cli_print_json(answer, stdout);
    } else {
        cli_print(stdout, "Rebuilt the databases in %s from %zu run%s of %zu campaign%s",
                  workspace.db_folder, update.runs, plural(update.runs), update.campaigns,
                  plural(update.campaigns));
        if (update.imports)
            cli_print(stdout, " and %zu import%s", update.imports, plural(update.imports));
        cli_print(stdout, ".\n");
    }
    return update.damaged.count ? EXIT_BAD_INPUT : EXIT_FINE;
}

const struct command rebuild_command = {
    .name = "rebuild",
    .summary = "Make both databases anew from the workspace's files",
    .details = "It runs no benchmark and no script. A damaged file is named and left out (exit "
               "status 2).\n",
    .example = "rebuild --db-dir /var/tmp/rackdyno",
    .workspace = true,
    .run = rebuild_main,
};
