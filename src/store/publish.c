#include "store/publish.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

static char *draft_prefix(const char *path)
{
    AUTO(drop_memory) char *name = path_last(path);
    return xformat(".%s.draft-", name);
}

char *publish_draft_path(const char *path)
{
    AUTO(drop_memory) char *folder = path_parent(path);
    AUTO(drop_memory) char *prefix = draft_prefix(path);
    return xformat("%s/%s%s", folder, prefix, hash_hex(random_fresh(), 8).text);
}

void publish_clear_drafts(const char *path, int64_t age_s)
{
    AUTO(drop_memory) char *folder = path_parent(path);
    AUTO(drop_memory) char *prefix = draft_prefix(path);
    AUTO(drop_strlist) struct strlist names = {0};
    struct error ignored;
    if (folder_list(folder, &names, &ignored) < 0)
        return;
    for (size_t i = 0; i < names.count; i++) {
        AUTO(drop_memory) char *draft = path_join(folder, names.items[i]);
        struct stat info;
        if (str_starts(names.items[i], prefix) && lstat(draft, &info) == 0 &&
            (!age_s || clock_utc_ns() / NS_PER_S - info.st_mtime >= age_s))
            unlink(draft);
    }
}

int publish_flush(const char *path, struct error *err)
{
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || (fsync(fd) < 0 && errno != EINVAL))
        return error_from_errno(err, errno, "cannot write '%s'", path);
    return 0;
}

/* Whoever could read the old file can read the new. */
static int keep_access(const char *path, const char *draft, struct error *err)
{
    struct stat info;
    if (stat(path, &info) < 0)
        return 0;
    if ((chown(draft, (uid_t)-1, info.st_gid) < 0 && errno != EPERM && errno != EINVAL) ||
        chmod(draft, info.st_mode & 0777) < 0)
        return error_from_errno(err, errno, "cannot keep its permissions");
    return 0;
}

int publish_draft(const char *draft, const char *path, bool replace, struct error *err)
{
    AUTO(drop_memory) char *folder = path_parent(path);
    if (publish_flush(draft, err) < 0 || (replace && keep_access(path, draft, err) < 0))
        return -1;
    /* link() is the one step that refuses to replace on NFS too. A few file systems lack it. */
    if (!replace && link(draft, path) == 0)
        unlink(draft);
    else if (!replace && (errno == EEXIST || file_exists(path)))
        return error_from_errno(err, EEXIST, "cannot make '%s'", path);
    else if (rename(draft, path) < 0)
        return error_from_errno(err, errno, "cannot replace '%s'", path);
    /* An export may go to a drop folder, which we may write to but cannot open. */
    return publish_flush(folder, err) == 0 || (replace && err->kind == ERR_DENIED) ? 0 : -1;
}

int publish_text(const char *path, const struct text *contents, struct error *err)
{
    AUTO(drop_memory) char *draft = publish_draft_path(path);
    publish_clear_drafts(path, ABANDONED_DRAFT_S);
    AUTO(drop_fd) int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot create '%s'", path);
    int status = fd_write_all(fd, text_str(contents), contents->length, err) < 0
                     ? error_wrap(err, "'%s'", path)
                     : publish_draft(draft, path, true, err);
    unlink(draft);
    return status;
}
