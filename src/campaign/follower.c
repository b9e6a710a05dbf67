#include "campaign/follower.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "device/host.h"

#define LOCK_FILE "follower.lock"
#define CANCEL_FILE "cancel.json"
#define BEAT_NS (5 * NS_PER_S)
/* Longer than the scheduler's commands and the wait for late files can hold a follower up. */
#define SILENCE_NS (3 * NS_PER_MIN)

enum lock_state { LOCK_IS_FREE, LOCK_IS_HELD, LOCK_IS_UNKNOWN };

static json_t *read_holder(int fd)
{
    char bytes[1024];
    ssize_t count = pread(fd, bytes, sizeof bytes, 0);
    json_t *holder = count > 0 ? json_loadb(bytes, (size_t)count, 0, NULL) : NULL;
    json_object_del(holder, "format_version");
    return holder;
}

/* Some shared file systems have no locks, and some only within each host. */
static bool is_alive(int fd, const json_t *holder, enum lock_state lock)
{
    AUTO(drop_memory) char *host = host_node_name();
    struct stat info;
    if (lock == LOCK_IS_HELD)
        return true;
    if (!json_get_text(holder, "host") || fstat(fd, &info) < 0 ||
        clock_utc_ns() - info.st_mtim.tv_sec * NS_PER_S > SILENCE_NS)
        return false;
    if (!str_equal(json_get_text(holder, "host"), host))
        return true;
    pid_t pid = (pid_t)json_get_integer(holder, "pid");
    return lock == LOCK_IS_UNKNOWN && pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
}

/* A follower that was killed leaves its lock, for a moment, to a child that it had just forked. */
static enum lock_state try_lock(int fd)
{
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    for (int tries = 0; tries < 10; tries++) {
        if (fcntl(fd, F_OFD_SETLK, &whole) == 0)
            return LOCK_IS_FREE;
        if (errno != EAGAIN && errno != EACCES)
            return LOCK_IS_UNKNOWN;
        clock_sleep_ns(20 * NS_PER_MS);
    }
    return LOCK_IS_HELD;
}

static int refuse(const char *folder, const json_t *holder, enum lock_state lock, struct error *err)
{
    AUTO(drop_memory) char *id = path_last(folder);
    const char *host = json_get_text(holder, "host");
    if (host)
        error_set(err, ERR_UNAVAILABLE, "campaign %s is already followed by process %lld on %s", id,
                  (long long)json_get_integer(holder, "pid"), host);
    else
        error_set(err, ERR_UNAVAILABLE, "campaign %s is already followed by another process", id);
    if (lock == LOCK_IS_HELD)
        return error_hint(err, "wait for it, or see how far it is with 'rackdyno status %s'", id);
    return error_hint(err, "if that process is gone, try again in %d minutes",
                      (int)(SILENCE_NS / NS_PER_MIN));
}

int follower_take(const char *campaign_folder, struct follower *out, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(campaign_folder, LOCK_FILE);
    AUTO(drop_fd) int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot open '%s'", path);
    enum lock_state lock = try_lock(fd);
    AUTO(drop_json) json_t *holder = read_holder(fd);
    if (is_alive(fd, holder, lock))
        return refuse(campaign_folder, holder, lock, err);

    AUTO(drop_memory) char *host = host_node_name();
    AUTO(drop_json) json_t *self = json_document();
    json_put_text(self, "host", host);
    json_put_integer(self, "pid", getpid());
    json_put_time(self, "since", clock_utc_ns());
    AUTO(drop_memory) char *text = json_pretty(self);
    if (ftruncate(fd, 0) < 0)
        return error_from_errno(err, errno, "cannot write '%s'", path);
    if (fd_write_all(fd, text, strlen(text), err) < 0)
        return error_wrap(err, "'%s'", path);
    fdatasync(fd); /* so that other hosts see it now */
    *out = (struct follower){.held = true, .fd = fd};
    fd = -1;
    return 0;
}

void follower_beat(struct follower *follower)
{
    if (!follower->held || clock_mono_ns() < follower->next_beat_mono_ns)
        return;
    futimens(follower->fd, NULL);
    follower->next_beat_mono_ns = clock_mono_ns() + BEAT_NS;
}

void drop_follower(struct follower *follower)
{
    if (!follower->held)
        return;
    /* If the name stays, other hosts merely wait until it has gone stale. */
    if (ftruncate(follower->fd, 0) == 0)
        fdatasync(follower->fd);
    close(follower->fd);
    follower->held = false;
}

json_t *follower_find(const char *campaign_folder)
{
    AUTO(drop_memory) char *path = path_join(campaign_folder, LOCK_FILE);
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct flock whole = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (fd < 0)
        return NULL;
    enum lock_state lock = fcntl(fd, F_OFD_GETLK, &whole) < 0 ? LOCK_IS_UNKNOWN
                           : whole.l_type == F_UNLCK          ? LOCK_IS_FREE
                                                              : LOCK_IS_HELD;
    AUTO(drop_json) json_t *holder = read_holder(fd);
    if (!is_alive(fd, holder, lock))
        return NULL;
    return holder ? TAKE(holder) : json_pack("{snsnsn}", "host", "pid", "since");
}

int cancel_request(const char *campaign_folder, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(campaign_folder, CANCEL_FILE);
    AUTO(drop_json) json_t *request = json_document();
    json_put_time(request, "time", clock_utc_ns());
    return json_save(path, request, err);
}

bool cancel_is_requested(const char *campaign_folder)
{
    AUTO(drop_memory) char *path = path_join(campaign_folder, CANCEL_FILE);
    return file_exists(path);
}

void cancel_withdraw(const char *campaign_folder)
{
    AUTO(drop_memory) char *path = path_join(campaign_folder, CANCEL_FILE);
    file_remove(path);
}
