#include "knob/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "knob/journal.h"

#define PREFIX "owner-"
/* A file that is younger may still be waiting for its owner's lock. */
#define STALE_NS (10 * NS_PER_MIN)

static int open_owner(const struct host *host, const char *token, int flags)
{
    AUTO(drop_memory) char *path = xformat(JOURNAL_FOLDER "/" PREFIX "%s", token);
    return openat(host->root_fd, path, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
}

int owner_create(const struct host *host, uid_t uid, struct hex_text *token, struct error *err)
{
    *token = hash_hex(random_fresh(), 16);
    int fd = open_owner(host, token->text, O_RDWR | O_CREAT | O_EXCL);
    if (fd >= 0 && (uid == geteuid() || fchown(fd, uid, (gid_t)-1) == 0))
        return fd;
    error_from_errno(err, errno, "cannot make a file in '%s/" JOURNAL_FOLDER "'", host->root);
    drop_fd(&fd);
    return -1;
}

int owner_become(const struct host *host, const char *token, struct error *err)
{
    int fd = open_owner(host, token, O_RDWR);
    /* Others may read it only now, so that no read lock of theirs can get in first. */
    if (fd >= 0 && fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 &&
        fchmod(fd, 0644) == 0)
        return fd;
    error_from_errno(err, errno, "cannot lock '%s/" JOURNAL_FOLDER "/" PREFIX "%s'", host->root,
                     token);
    drop_fd(&fd);
    return -1;
}

bool owner_holds(int fd, pid_t *pid)
{
    struct flock lock = {.l_type = F_RDLCK};
    /* In doubt, a setting is left alone. */
    bool held = fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
    *pid = lock.l_pid > 0 ? lock.l_pid : 0;
    return held;
}

bool owner_alive(const struct host *host, const char *token)
{
    AUTO(drop_fd) int fd = open_owner(host, token, O_RDONLY | O_NONBLOCK);
    pid_t pid;
    return fd < 0 ? errno != ENOENT : owner_holds(fd, &pid);
}

void owner_remove(const struct host *host, const char *token)
{
    AUTO(drop_memory) char *path = xformat(JOURNAL_FOLDER "/" PREFIX "%s", token);
    unlinkat(host->root_fd, path, 0);
}

void owners_tidy(const struct host *host)
{
    AUTO(drop_strlist) struct strlist names = {0};
    host_list(host, JOURNAL_FOLDER, PREFIX, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *token = names.items[i] + strlen(PREFIX);
        AUTO(drop_memory) char *path = xformat(JOURNAL_FOLDER "/%s", names.items[i]);
        struct stat info;
        if (fstatat(host->root_fd, path, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
            clock_utc_ns() - info.st_ctime * NS_PER_S > STALE_NS && !owner_alive(host, token))
            owner_remove(host, token);
    }
}
