#include "store/simulated.h"

#include "base/hash.h"

/* This process is the one that fills it, through the same calls as store real data. */
static bool simulating;

int simulated_refuse(const struct workspace *workspace, struct error *err)
{
    if (simulating || !simulated_workspace_at(workspace->root))
        return 0;
    error_set(err, ERR_INPUT, "'%s' holds a simulated cluster, which never mixes with a real one",
              workspace->root);
    return error_hint(err, "name another workspace with --dir or $RACKDYNO_DIR");
}

/* Only what a workspace is made of goes: a user may have saved other files beside it. */
static void remove_data(const struct workspace *workspace)
{
    static const char *const names[] = {"campaigns", "runs",       "readings",    "trials",
                                        "acks",      "fits",       "accounts",    "inputs",
                                        "green500",  RESULTS_FILE, SCHEDULER_FILE};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO(drop_memory) char *path = path_join(workspace->root, names[i]);
        file_remove(path);
    }
}

int simulated_create(struct workspace *workspace, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(workspace->root, MARKER_FILE);
    AUTO(drop_strlist) struct strlist names = {0};
    if (folder_make(workspace->root, err) < 0 || folder_list(workspace->root, &names, err) < 0)
        return error_hint(err, "choose a folder that you can write with --dir");
    if (names.count && !simulated_workspace_at(workspace->root)) {
        error_set(err, ERR_INPUT, "'%s' %s", workspace->root,
                  file_exists(path) ? "is a real workspace, which never mixes with a simulated one"
                                    : "holds other files");
        return error_hint(err, "name a new or empty folder with --dir");
    }
    simulating = true;
    remove_data(workspace);
    /* An earlier marker stays, so that databases in another folder are still this workspace's. */
    if (names.count)
        return workspace_open(workspace, false, err);
    AUTO(drop_json) json_t *marker = json_document();
    json_put_text(marker, "id", hash_hex(random_fresh(), 16).text);
    json_put_bool(marker, "simulated", true);
    return json_save(path, marker, err) < 0 ? -1 : workspace_open(workspace, false, err);
}
