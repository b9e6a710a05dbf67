#include "cli/store_access.h"

#include "site/wall_db.h"

void store_report_update(const struct results_update *update)
{
    cli_report_each("warning: left out", &update->damaged);
    if (update->advice)
        cli_print(stderr, "warning: %s\n", update->advice);
}

/* Catches up with the run folders first: a check that was killed leaves runs that are not in yet.
 */
static int open_current(const struct workspace *workspace, struct duck *duck, struct error *err)
{
    bool stale = true;
    bool opened = results_db_open(workspace, duck, &stale, err) == 0;
    if (!opened && err->kind != ERR_UNAVAILABLE)
        return -1;
    bool lacks_runs = stale;
    if (!stale && wall_db_check(workspace, duck, &stale, err) < 0)
        return -1;
    if (!stale)
        return 0;
    AUTO(drop_results_update) struct results_update update = {0};
    if (wall_db_update(workspace, false, &update, err) < 0) {
        if (opened)
            cli_report(lacks_runs ? "warning: the newest runs are missing from this answer"
                                  : "warning: the wall power in this answer may be out of date",
                       err);
        return opened ? 0 : -1;
    }
    store_report_update(&update);
    drop_duck(duck);
    return results_db_open(workspace, duck, &stale, err);
}

int store_open(const struct invocation *call, struct workspace *workspace, struct duck *duck,
               struct error *err)
{
    if (workspace_locate(call->workspace, call->db_folder, workspace, err) < 0 ||
        workspace_open(workspace, false, err) < 0)
        return -1;
    return open_current(workspace, duck, err);
}
