#include "report/serve_view.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "site/wall_db.h"
#include "store/simulated.h"

static int open_copy(const struct workspace *workspace, struct live_view *out, struct error *err)
{
    const char *parent = getenv("TMPDIR");
    AUTO(drop_memory) char *folder =
        path_join(parent && parent[0] ? parent : "/tmp", "rackdyno-serve-XXXXXX");
    if (!mkdtemp(folder)) {
        error_from_errno(err, errno, "cannot make '%s'", folder);
        return error_hint(err, "set TMPDIR to a folder with room for a copy of " RESULTS_FILE);
    }
    out->scratch = TAKE(folder);
    AUTO(drop_memory) char *original = path_join(workspace->db_folder, RESULTS_FILE);
    AUTO(drop_memory) char *copy = path_join(out->scratch, RESULTS_FILE);
    AUTO(drop_results_update) struct results_update update = {0};
    struct workspace ours = *workspace;
    bool stale = false;
    ours.db_folder = out->scratch;
    if ((file_exists(original) && file_copy(original, copy, err) < 0) ||
        wall_db_update(&ours, false, &update, err) < 0)
        return -1;
    return results_db_open(&ours, &out->duck, &stale, err);
}

int live_view_open(const struct workspace *workspace, struct live_view *out, struct error *err)
{
    bool stale = true;
    if (results_db_open(workspace, &out->duck, &stale, err) < 0 && err->kind != ERR_UNAVAILABLE)
        return -1;
    if (!stale && wall_db_check(workspace, &out->duck, &stale, err) < 0)
        return -1;
    if (!stale)
        return 0;
    drop_duck(&out->duck);
    return open_copy(workspace, out, err);
}

void drop_live_view(struct live_view *view)
{
    drop_duck(&view->duck);
    if (view->scratch)
        file_remove(view->scratch);
    free(TAKE(view->scratch));
}

static uint64_t stamp_file(uint64_t stamp, const char *folder, const char *name)
{
    AUTO(drop_memory) char *path = path_join(folder, name);
    struct stat info;
    if (stat(path, &info) < 0)
        return stamp;
    int64_t facts[] = {(int64_t)info.st_ino, info.st_size, info.st_mtim.tv_sec,
                       info.st_mtim.tv_nsec};
    return hash_bytes(hash_string(stamp, name), facts, sizeof facts);
}

/* Files are committed by a rename, which shows in their folder's time. */
static uint64_t stamp_entries(uint64_t stamp, const char *root, const char *name)
{
    AUTO(drop_memory) char *folder = path_join(root, name);
    AUTO(drop_strlist) struct strlist names = {0};
    struct error absent;
    if (folder_list(folder, &names, &absent) < 0)
        return stamp;
    for (size_t i = 0; i < names.count; i++)
        stamp = stamp_file(stamp, folder, names.items[i]);
    return stamp;
}

/* Jobs go on when nobody follows their campaign, and each renews its status after every run. */
static uint64_t stamp_open_campaigns(uint64_t stamp, const struct workspace *workspace)
{
    AUTO(drop_strlist) struct strlist ids = {0};
    struct error absent;
    if (folder_list(workspace->campaigns_folder, &ids, &absent) < 0)
        return stamp;
    for (size_t i = 0; i < ids.count; i++) {
        if (workspace_has_finished(workspace, ids.items[i]))
            continue;
        AUTO(drop_memory) char *folder = path_join(workspace->campaigns_folder, ids.items[i]);
        stamp = stamp_entries(stamp_file(stamp, folder, "journal.jsonl"), folder, "jobs");
    }
    return stamp;
}

uint64_t live_view_stamp(const struct workspace *workspace)
{
    static const char *const folders[] = {"campaigns", "imports",  "acks",    "trials",
                                          "fits",      "accounts", "green500"};
    uint64_t stamp = stamp_file(HASH_START, workspace->db_folder, RESULTS_FILE);
    stamp = stamp_file(stamp, workspace->root, MARKER_FILE);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        stamp = stamp_entries(stamp, workspace->root, folders[i]);
    return stamp_open_campaigns(stamp, workspace);
}
