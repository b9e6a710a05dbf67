#include "store/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "device/host.h"
#include "store/publish.h"
#include "store/simulated.h"

/* A marker of this version lists under "needs" what a program must know to read the workspace. */
enum { VERSION_WITH_NEEDS = 2 };
#define NEED_ARCHIVES "archives"

int workspace_locate(const char *root, const char *db_folder, struct workspace *out,
                     struct error *err)
{
    out->root = path_absolute(root);
    out->runs_folder = path_join(out->root, "runs");
    out->campaigns_folder = path_join(out->root, "campaigns");
    out->db_folder = path_absolute(db_folder ? db_folder : root);
    /* Job files, which are JSON, carry the path to the nodes. */
    AUTO(drop_json) json_t *as_json = json_string(out->root);
    if (as_json)
        return 0;
    error_set(err, ERR_INPUT, "the workspace's path '%s' is not UTF-8", out->root);
    return error_hint(err, "choose another with --dir");
}

static int create_marker(const struct workspace *workspace, const char *path, struct error *err)
{
    AUTO(drop_json) json_t *marker = json_document();
    json_put_text(marker, "id", hash_hex(random_fresh(), 16).text);
    AUTO(drop_memory) char *text = json_pretty(marker);
    if (folder_make(workspace->root, err) == 0 &&
        file_commit_new(path, text, strlen(text), err) == 0)
        return 0;
    return err->hint[0] ? -1 : error_hint(err, "choose a workspace that you can write with --dir");
}

static int load_marker(const char *path, json_t **out, struct error *err)
{
    if (json_load_document(path, MIB, out, err) == 0)
        return 0;
    if (err->kind != ERR_NEWER)
        return -1;
    AUTO(drop_json) json_t *marker = json_load_file(path, 0, NULL);
    AUTO(drop_strlist) struct strlist needs = {0};
    json_get_strlist(marker, "needs", &needs);
    if (json_get_integer(marker, "format_version") != VERSION_WITH_NEEDS || !needs.count)
        return -1;
    for (size_t i = 0; i < needs.count; i++)
        if (!str_equal(needs.items[i], NEED_ARCHIVES)) {
            error_set(err, ERR_NEWER,
                      "%s: the workspace needs '%s', which is newer than this program", path,
                      needs.items[i]);
            return error_hint(err, "upgrade rackdyno");
        }
    *out = TAKE(marker);
    return 0;
}

int workspace_allow_archives(const struct workspace *workspace, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(workspace->root, MARKER_FILE);
    AUTO(drop_json) json_t *marker = NULL;
    if (load_marker(path, &marker, err) < 0)
        return -1;
    if (json_get_integer(marker, "format_version") == VERSION_WITH_NEEDS)
        return 0;
    json_put_integer(marker, "format_version", VERSION_WITH_NEEDS);
    json_array_append_new(json_put_array(marker, "needs"), json_text(NEED_ARCHIVES));
    return json_save(path, marker, err) < 0 ? -1 : publish_flush(workspace->root, err);
}

bool workspace_has_finished(const struct workspace *workspace, const char *campaign)
{
    AUTO(drop_memory) char *path =
        xformat("%s/%s/%s", workspace->campaigns_folder, campaign, FINISHED_FILE);
    return file_exists(path);
}

int workspace_open(struct workspace *workspace, bool create, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(workspace->root, MARKER_FILE);
    AUTO(drop_json) json_t *marker = NULL;
    if (create && !file_exists(path) && create_marker(workspace, path, err) < 0)
        return -1;
    if (load_marker(path, &marker, err) < 0) {
        if (err->kind != ERR_UNAVAILABLE)
            return -1;
        error_set(err, ERR_INPUT, "there is no workspace at '%s'", workspace->root);
        return error_hint(err, "name it with --dir, or make one with 'rackdyno check'");
    }
    if (create && simulated_refuse(workspace, err) < 0)
        return -1;
    workspace->id = xstrdup(json_get_text(marker, "id"));
    return workspace->id ? 0 : error_set(err, ERR_INPUT, "%s: has no \"id\"", path);
}

void drop_workspace(struct workspace *workspace)
{
    free(workspace->id);
    free(workspace->root);
    free(workspace->runs_folder);
    free(workspace->campaigns_folder);
    free(workspace->db_folder);
    *workspace = (struct workspace){0};
}

static int await_lock(int fd, const char *path, const char *work, struct error *err)
{
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    int64_t deadline_ns = clock_mono_ns() + NS_PER_MIN;
    while (fcntl(fd, F_OFD_SETLK, &whole) < 0) {
        if (errno != EAGAIN && errno != EACCES) {
            error_from_errno(err, errno, "cannot lock '%s'", path);
            return error_hint(
                err,
                "this file system has no locks: put the databases on a local disk with --db-dir");
        }
        if (clock_mono_ns() > deadline_ns) {
            AUTO(drop_text) struct text holder = {0};
            file_tail(path, 1, &holder);
            error_set(err, ERR_SYSTEM, "%s by %s", work, text_str(&holder));
            return error_hint(err, "try again when it has finished");
        }
        clock_sleep_ns(50 * NS_PER_MS);
    }
    AUTO(drop_memory) char *host = host_node_name();
    AUTO(drop_memory) char *holder = xformat("process %d on %s\n", (int)getpid(), host);
    if (ftruncate(fd, 0) < 0)
        return error_from_errno(err, errno, "cannot write '%s'", path);
    return fd_write_all(fd, holder, strlen(holder), err) < 0 ? error_wrap(err, "'%s'", path) : 0;
}

void workspace_hand_over(const struct workspace *workspace, const char *path)
{
    struct stat folder, file;
    if (geteuid() != 0 || stat(workspace->db_folder, &folder) < 0 || folder.st_uid == 0)
        return;
    /* The owner may have put a link there, to a file that is not ours to give. */
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &file) < 0 || !S_ISREG(file.st_mode) || file.st_nlink != 1 ||
        file.st_uid != 0)
        return;
    int ignored __attribute__((unused)) = fchown(fd, folder.st_uid, folder.st_gid);
}

int workspace_lock(const struct workspace *workspace, struct error *err)
{
    return workspace_lock_file(workspace, "writer.lock", "the databases are being written", err);
}

int workspace_lock_file(const struct workspace *workspace, const char *name, const char *work,
                        struct error *err)
{
    AUTO(drop_memory) char *path = path_join(workspace->db_folder, name);
    if (folder_make(workspace->db_folder, err) < 0)
        return -1;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0) {
        error_from_errno(err, errno, "cannot open '%s'", path);
        if (err->kind == ERR_DENIED)
            error_hint(err, "run this as the file's owner, or name a --db-dir of your own");
        return -1;
    }
    workspace_hand_over(workspace, path);
    if (await_lock(fd, path, work, err) < 0)
        drop_fd(&fd);
    return fd;
}

int workspace_check_database(const struct workspace *workspace, const char *path, int64_t version,
                             const char *owner_id, struct error *err)
{
    if (format_version_check(version, err) < 0)
        return error_wrap(err, "%s", path);
    if (str_equal(owner_id, workspace->id))
        return 0;
    error_set(err, ERR_INPUT, "'%s' belongs to another workspace", path);
    return error_hint(err, "give each workspace its own --db-dir, or delete the file");
}
