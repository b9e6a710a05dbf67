#include "store/results_db.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "archive/run_files.h"
#include "base/clock.h"
#include "base/file.h"
#include "store/imports_db.h"
#include "store/results_schema.h"
#include "store/shared_disk.h"

/* Another host of a shared file system can see that a campaign has finished before it sees all its
 * runs. So they are counted again until the database's time is this much past the finish. */
#define SETTLING_NS (10 * NS_PER_MIN)

void drop_results_update(struct results_update *update)
{
    drop_strlist(&update->damaged);
    free(update->advice);
}

static int unreadable(const char *path, struct error *err)
{
    error_wrap(err, "cannot use '%s'", path);
    return error_hint(err, "'rackdyno rebuild' makes it anew from the run folders");
}

static int check_owner(const struct workspace *workspace, const struct duck *duck, const char *path,
                       struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result owner = {0};
    if (duck_query(duck, "SELECT format_version, workspace FROM internal.owner", NULL, &owner,
                   err) < 0)
        return unreadable(path, err);
    AUTO(drop_memory) char *id = duck_text(&owner, 1, 0);
    return workspace_check_database(workspace, path, duckdb_value_int64(&owner, 0, 0), id, err);
}

/* Whether a campaign has changed since it had `result_files`. */
static int has_moved_on(const struct workspace *workspace, const char *campaign, bool had_finished,
                        int64_t result_files, bool *moved, struct error *err)
{
    AUTO(drop_strlist) struct strlist paths = {0};
    *moved = !had_finished && workspace_has_finished(workspace, campaign);
    if (!*moved && runs_find(workspace, campaign, &paths, err) < 0)
        return -1;
    *moved = *moved || (int64_t)paths.count > result_files ||
             (!had_finished && (int64_t)paths.count < result_files);
    return 0;
}

/* Adds the campaigns that the database has in full. `*settled` says that each finished one that was
 * counted again need not be from now on. */
static int find_current(const struct workspace *workspace, const struct duck *duck,
                        struct strlist *current, bool *settled, struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result known = {0};
    AUTO(drop_memory) char *path = path_join(workspace->db_folder, RESULTS_FILE);
    struct stat info;
    int64_t counted_utc_ns = stat(path, &info) == 0 ? info.st_mtime * NS_PER_S : 0;
    int64_t newest_utc_ns = 0;
    if (duck_query(
            duck,
            "SELECT campaign, finished NOTNULL, result_files, CASE WHEN scheduler <> 'import'"
            " THEN epoch_ms(finished) END FROM internal.campaign",
            NULL, &known, err) < 0)
        return -1;
    for (size_t row = 0; row < duckdb_row_count(&known); row++) {
        AUTO(drop_memory) char *campaign = duck_text(&known, 0, row);
        bool finished = duckdb_value_boolean(&known, 1, row);
        int64_t finished_utc_ns = duckdb_value_int64(&known, 3, row) * NS_PER_MS;
        bool settling = finished_utc_ns && finished_utc_ns > counted_utc_ns - SETTLING_NS;
        bool moved = false;
        if (settling && finished_utc_ns > newest_utc_ns)
            newest_utc_ns = finished_utc_ns;
        if ((!finished || settling) &&
            has_moved_on(workspace, campaign, finished, duckdb_value_int64(&known, 2, row), &moved,
                         err) < 0)
            return -1;
        if (!moved)
            strlist_adopt(current, TAKE(campaign));
    }
    strlist_sort_unique(current);
    *settled = newest_utc_ns && newest_utc_ns < clock_utc_ns() - SETTLING_NS;
    return 0;
}

static int find_stale(const struct workspace *workspace, const struct duck *duck,
                      struct strlist *stale, bool *settled, struct error *err)
{
    AUTO(drop_strlist) struct strlist current = {0};
    if (find_current(workspace, duck, &current, settled, err) < 0)
        return -1;
    const char *folders[] = {workspace->campaigns_folder, workspace->runs_folder};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO(drop_strlist) struct strlist names = {0};
        if (folder_exists(folders[i]) && folder_list(folders[i], &names, err) < 0)
            return -1;
        for (size_t j = 0; j < names.count; j++) {
            AUTO(drop_memory) char *folder = path_join(folders[i], names.items[j]);
            char *name = names.items[j];
            bool archived = name[0] != '.' && str_ends(name, ARCHIVE_SUFFIX);
            if (archived)
                name[strlen(name) - strlen(ARCHIVE_SUFFIX)] = '\0';
            if (!strlist_sorted_has(&current, name) && (archived || folder_exists(folder)))
                strlist_add(stale, name);
        }
    }
    strlist_sort_unique(stale);
    return 0;
}

/* Gives NULL for a file that is missing or damaged: the runs are worth having without it. */
static int load_optional(const struct workspace *workspace, const char *campaign, const char *name,
                         json_t **out, struct results_update *update, struct error *err)
{
    AUTO(drop_memory) char *path = xformat("%s/%s/%s", workspace->campaigns_folder, campaign, name);
    if (json_load_document(path, 64 * MIB, out, err) == 0 || err->kind == ERR_UNAVAILABLE)
        return 0;
    strlist_add(&update->damaged, err->message);
    return err->kind == ERR_NEWER ? -1 : 0;
}

/* Whether `runs` are the campaign's, and no result has come since they were loaded. */
static bool are_all_of(const struct workspace *workspace, const char *campaign,
                       const struct runs *runs)
{
    AUTO(drop_strlist) struct strlist paths = {0};
    struct error ignored;
    if (!runs || runs->damaged.count)
        return false;
    for (size_t i = 0; i < runs->count; i++)
        if (!str_equal(runs->items[i].campaign, campaign))
            return false;
    return runs_find(workspace, campaign, &paths, &ignored) == 0 && paths.count == runs->count;
}

const struct runs *results_update_runs(const struct results_update *update,
                                       const struct workspace *workspace, const char *campaign,
                                       struct runs *loaded, struct error *err)
{
    if (are_all_of(workspace, campaign, update->at_hand))
        return update->at_hand;
    return runs_load(workspace, campaign, loaded, err) < 0 ? NULL : loaded;
}

static int load_campaign(const struct workspace *workspace, const struct duck *duck,
                         const char *campaign, struct results_update *update, struct error *err)
{
    AUTO(drop_json) json_t *description = NULL;
    AUTO(drop_json) json_t *finished = NULL;
    AUTO(drop_runs) struct runs loaded = {0};
    /* The marker is read first: no run comes after it, so none can be missed. */
    if (load_optional(workspace, campaign, FINISHED_FILE, &finished, update, err) < 0 ||
        load_optional(workspace, campaign, CAMPAIGN_FILE, &description, update, err) < 0)
        return -1;
    const struct runs *runs = results_update_runs(update, workspace, campaign, &loaded, err);
    if (!runs)
        return -1;
    update->campaigns++;
    update->runs += runs->count;
    strlist_add_all(&update->damaged, &runs->damaged);
    return results_schema_put(duck, campaign, description, json_get_time_ns(finished, "time"), runs,
                              err);
}

static int write_draft(const struct workspace *workspace, const char *path, const char *draft,
                       bool from_scratch, results_supplement *supplement,
                       struct results_update *update, struct error *err)
{
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(drop_strlist) struct strlist stale = {0};
    if (!from_scratch && file_copy(path, draft, err) < 0)
        return -1;
    if (duck_open(draft, false, &duck, err) < 0)
        return from_scratch ? -1 : unreadable(path, err);
    /* Campaigns are appended row by row. With more threads, ours would spin while it waited. */
    if (duck_execute(&duck, "SET threads = 1; BEGIN", err) < 0 ||
        (from_scratch ? results_schema_create(&duck, workspace->id, err)
                      : check_owner(workspace, &duck, path, err)) < 0 ||
        results_schema_add_wall(&duck, false, err) < 0 ||
        find_stale(workspace, &duck, &stale, &(bool){false}, err) < 0)
        return -1;
    for (size_t i = 0; i < stale.count; i++)
        if (load_campaign(workspace, &duck, stale.items[i], update, err) < 0)
            return -1;
    if (imports_db_update(workspace, &duck, update, err) < 0 ||
        (supplement && supplement(workspace, &duck, update, err) < 0))
        return -1;
    return duck_execute(&duck, "COMMIT; CHECKPOINT", err);
}

/* A rebuild may replace a damaged file, but not a newer one or that of another workspace. */
static int check_replaceable(const struct workspace *workspace, const char *path, struct error *err)
{
    AUTO(drop_duck) struct duck duck = {0};
    if (!file_exists(path) || duck_open(path, true, &duck, err) < 0 ||
        check_owner(workspace, &duck, path, err) == 0)
        return 0;
    return err->kind == ERR_SYSTEM ? 0 : -1;
}

int results_db_update(const struct workspace *workspace, bool from_scratch,
                      struct results_update *out, struct error *err)
{
    return results_db_update_with(workspace, from_scratch, NULL, out, err);
}

int results_db_update_with(const struct workspace *workspace, bool from_scratch,
                           results_supplement *supplement, struct results_update *out,
                           struct error *err)
{
    AUTO(drop_memory) char *path = path_join(workspace->db_folder, RESULTS_FILE);
    AUTO(drop_memory) char *draft = xformat("%s.draft", path);
    AUTO(drop_memory) char *draft_log = xformat("%s.wal", draft);
    AUTO(drop_fd) int lock = workspace_lock(workspace, err);
    if (lock < 0 || (from_scratch && check_replaceable(workspace, path, err) < 0))
        return -1;
    unlink(draft_log);
    unlink(draft);
    bool is_new = from_scratch || !file_exists(path);
    int status = write_draft(workspace, path, draft, is_new, supplement, out, err);
    out->advice = is_new ? shared_disk_advice(workspace) : NULL;
    workspace_hand_over(workspace, draft);
    if (status == 0 && rename(draft, path) < 0)
        status = error_from_errno(err, errno, "cannot replace '%s'", path);
    if (status < 0 && err->kind == ERR_SYSTEM && !err->hint[0] && !from_scratch)
        error_hint(err, "'rackdyno rebuild' makes the database anew from the run folders");
    unlink(draft_log);
    unlink(draft);
    return status < 0 ? shared_disk_blame(workspace, err) : 0;
}

int results_db_open(const struct workspace *workspace, struct duck *out, bool *stale,
                    struct error *err)
{
    AUTO(drop_memory) char *path = path_join(workspace->db_folder, RESULTS_FILE);
    AUTO(drop_strlist) struct strlist campaigns = {0};
    bool settled = false;
    if (!file_exists(path))
        return error_set(err, ERR_UNAVAILABLE, "there is no '%s'", path);
    if (duck_open(path, true, out, err) < 0) {
        unreadable(path, err);
        return shared_disk_blame(workspace, err);
    }
    if (check_owner(workspace, out, path, err) < 0 || results_schema_add_wall(out, true, err) < 0 ||
        find_stale(workspace, out, &campaigns, &settled, err) < 0 ||
        imports_db_is_stale(workspace, out, stale, err) < 0)
        return -1;
    if (settled && !campaigns.count)
        utimensat(AT_FDCWD, path, NULL, 0);
    *stale = *stale || campaigns.count > 0;
    return 0;
}
