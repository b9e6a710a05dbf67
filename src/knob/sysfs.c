#include "knob/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"

/* cpufreq applies a limit by deferred work, so at first it can show the old one. */
#define PIN_PATIENCE_NS (500 * NS_PER_MS)
#define RESTORE_PATIENCE_NS (100 * NS_PER_MS)
/* Drivers round a limit to their own steps, of at most 100 MHz. */
#define LIMIT_SLACK_KHZ 50000

static int write_line(const struct host *host, const char *folder, const char *name,
                      const char *line, int flags, struct error *err)
{
    AUTO(drop_memory) char *path = xformat("%s/%s", folder, name);
    AUTO(drop_memory) char *bytes = xformat("%s\n", line);
    AUTO(drop_fd) int fd = openat(host->root_fd, path, O_WRONLY | O_CLOEXEC | flags);
    if (fd >= 0 && write(fd, bytes, strlen(bytes)) >= 0)
        return 0;
    int code = errno;
    error_from_errno(err, code, "cannot write '%s' to '%s/%s'", line, host->root, path);
    if (code == EROFS)
        return error_hint(err, "/sys is mounted read-only, as in a container: work on the host");
    if (fd >= 0)
        return error_hint(err, "the driver refused it: look in the kernel log, and for a lock in "
                               "the firmware's settings");
    return -1;
}

int sysfs_write(const struct host *host, const char *folder, const char *name, const char *line,
                struct error *err)
{
    return write_line(host, folder, name, line, O_TRUNC, err);
}

int sysfs_command(const struct host *host, const char *folder, const char *name, const char *line,
                  struct error *err)
{
    return write_line(host, folder, name, line, O_APPEND, err);
}

int sysfs_write_number(const struct host *host, const char *folder, const char *name, int64_t value,
                       struct error *err)
{
    AUTO(drop_memory) char *digits = xformat("%" PRId64, value);
    struct error refusal;
    if (sysfs_write(host, folder, name, digits, &refusal) == 0 ||
        host_integer(host, -1, "%s/%s", folder, name) == value)
        return 0;
    *err = refusal;
    return -1;
}

int sysfs_read(const struct host *host, const char *folder, const char *name, int64_t *out,
               struct error *err)
{
    AUTO(drop_memory) char *path = xformat("%s/%s", folder, name);
    AUTO(drop_fd) int fd = host_open_file(host, path, err);
    uint64_t value;
    if (fd < 0)
        return -1;
    if (fd_read_u64(fd, &value, err) < 0)
        return error_wrap(err, "'%s/%s'", host->root, path);
    *out = (int64_t)(value & INT64_MAX);
    return 0;
}

static int await_value(const struct host *host, const char *folder, const char *name, int64_t value,
                       int64_t slack, int64_t deadline_mono_ns, struct error *err)
{
    for (;;) {
        int64_t shown;
        if (sysfs_read(host, folder, name, &shown, err) < 0)
            return -1;
        if (llabs(shown - value) <= slack)
            return 0;
        if (clock_mono_ns() >= deadline_mono_ns) {
            error_set(err, ERR_SYSTEM, "'%s/%s/%s' reads %" PRId64 " after %" PRId64 " was written",
                      host->root, folder, name, shown, value);
            return error_hint(err, "something else limits it: boost that is off, the firmware, "
                                   "or a daemon such as tuned or thermald");
        }
        clock_sleep_ns(2 * NS_PER_MS);
    }
}

int sysfs_set(const struct host *host, const char *folder, const char *name, int64_t value,
              int64_t slack, struct error *err)
{
    if (host_integer(host, -1, "%s/%s", folder, name) == value)
        return 0;
    if (sysfs_write_number(host, folder, name, value, err) < 0)
        return -1;
    return await_value(host, folder, name, value, slack, 0, err);
}

int sysfs_save(const struct host *host, const char *folder, const char *name, json_t *files,
               struct error *err)
{
    int64_t value;
    if (sysfs_read(host, folder, name, &value, err) < 0)
        return -1;
    json_t *file = json_append_object(files);
    json_put_text(file, "folder", folder);
    json_put_text(file, "name", name);
    json_put_integer(file, "value", value);
    return 0;
}

int sysfs_restore(const struct host *host, const json_t *files, struct error *err)
{
    int result = 0;
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        int64_t value = json_get_integer(file, "value");
        /* A power is rounded to the hardware's unit each time that it is written. */
        result |= sysfs_set(host, json_get_text(file, "folder"), json_get_text(file, "name"), value,
                            value / 100, err);
    }
    return result;
}

int limits_save(const struct host *host, struct limit_names names, const struct strlist *folders,
                json_t *limits, struct error *err)
{
    for (size_t i = 0; i < folders->count; i++) {
        int64_t min_khz;
        int64_t max_khz;
        if (sysfs_read(host, folders->items[i], names.min, &min_khz, err) < 0 ||
            sysfs_read(host, folders->items[i], names.max, &max_khz, err) < 0)
            return -1;
        json_t *pair = json_append_object(limits);
        json_put_text(pair, "folder", folders->items[i]);
        json_put_integer(pair, "min_khz", min_khz);
        json_put_integer(pair, "max_khz", max_khz);
    }
    return 0;
}

/* Tries both writes, in the order that keeps the lower limit below the upper. */
static int write_limits(const struct host *host, struct limit_names names, const char *folder,
                        int64_t min_khz, int64_t max_khz, struct error *err)
{
    bool rising = min_khz > host_integer(host, 0, "%s/%s", folder, names.max);
    int result = rising ? sysfs_write_number(host, folder, names.max, max_khz, err) : 0;
    result |= sysfs_write_number(host, folder, names.min, min_khz, err);
    return result | (rising ? 0 : sysfs_write_number(host, folder, names.max, max_khz, err));
}

int limits_pin(const struct host *host, struct limit_names names, const json_t *limits,
               int64_t clock_khz, struct error *err)
{
    for (size_t i = 0; i < json_array_size(limits); i++)
        if (write_limits(host, names, json_get_text(json_array_get(limits, i), "folder"), clock_khz,
                         clock_khz, err) < 0)
            return -1;
    int64_t deadline_ns = clock_mono_ns() + PIN_PATIENCE_NS;
    for (size_t i = 0; i < json_array_size(limits); i++) {
        const char *folder = json_get_text(json_array_get(limits, i), "folder");
        if (await_value(host, folder, names.max, clock_khz, LIMIT_SLACK_KHZ, deadline_ns, err) < 0)
            return -1;
        if (await_value(host, folder, names.min, clock_khz, LIMIT_SLACK_KHZ, deadline_ns, err) < 0)
            return -1;
    }
    return 0;
}

int limits_restore(const struct host *host, struct limit_names names, const json_t *limits,
                   struct error *err)
{
    int result = 0;
    for (size_t i = 0; i < json_array_size(limits); i++) {
        const json_t *pair = json_array_get(limits, i);
        result |=
            write_limits(host, names, json_get_text(pair, "folder"),
                         json_get_integer(pair, "min_khz"), json_get_integer(pair, "max_khz"), err);
    }
    /* The next owner must not save a limit that is about to change. */
    int64_t deadline_ns = clock_mono_ns() + RESTORE_PATIENCE_NS;
    for (size_t i = 0; result == 0 && i < json_array_size(limits); i++) {
        const json_t *pair = json_array_get(limits, i);
        const char *folder = json_get_text(pair, "folder");
        struct error clamped;
        await_value(host, folder, names.max, json_get_integer(pair, "max_khz"), 0, deadline_ns,
                    &clamped);
        await_value(host, folder, names.min, json_get_integer(pair, "min_khz"), 0, deadline_ns,
                    &clamped);
    }
    return result;
}

double limits_pinned_mhz(const struct host *host, struct limit_names names,
                         const struct strlist *folders)
{
    int64_t clock_khz = 0;
    for (size_t i = 0; i < folders->count; i++) {
        int64_t max_khz = host_integer(host, 0, "%s/%s", folders->items[i], names.max);
        if (max_khz != host_integer(host, -1, "%s/%s", folders->items[i], names.min) ||
            (i && max_khz != clock_khz))
            return NAN;
        clock_khz = max_khz;
    }
    return clock_khz ? (double)clock_khz / KHZ_PER_MHZ : NAN;
}
