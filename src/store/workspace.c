#include "store/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "device/host.h"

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

int workspace_open(struct workspace *workspace, bool create, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(workspace->root, "workspace.json");
    AUTO(drop_json) json_t *marker = NULL;
    if (create && !file_exists(path) && create_marker(workspace, path, err) < 0)
        return -1;
    if (json_load_document(path, MIB, &marker, err) < 0) {
        if (err->kind != ERR_UNAVAILABLE)
            return -1;
        error_set(err, ERR_INPUT, "there is no workspace at '%s'", workspace->root);
        return error_hint(err, "name it with --dir, or make one with 'rackdyno check'");
    }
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

static int await_lock(int fd, const char *path, struct error *err)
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
            error_set(err, ERR_SYSTEM, "the databases are being written by %s", text_str(&holder));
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

int workspace_lock(const struct workspace *workspace, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(workspace->db_folder, "writer.lock");
    if (folder_make(workspace->db_folder, err) < 0)
        return -1;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot open '%s'", path);
    if (await_lock(fd, path, err) < 0)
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
