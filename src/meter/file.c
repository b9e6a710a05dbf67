/* The node's power from a file that something else keeps up to date. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/quantity.h"
#include "meter/watts.h"

#define STALE_NS (10 * NS_PER_S)

static int file_open(const struct meter_request *request, struct meters *out, struct error *err)
{
    (void)err;
    watts_add_meter(out, &file_meter, request->ordinal, path_absolute(request->argument),
                    10 * NS_PER_MS);
    return 0;
}

/* The kernel makes these files' contents as they are read, and leaves their times alone. */
static bool is_live(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == SYSFS_MAGIC || system.f_type == PROC_SUPER_MAGIC);
}

/* Opened afresh each time, since the writer may rename a new file into place. */
static int read_fresh(const char *path, char *text, size_t size, struct error *err)
{
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat facts;
    if (fd < 0 || fstat(fd, &facts) < 0)
        return error_from_errno(err, errno, "cannot open it");
    if (!S_ISREG(facts.st_mode))
        return error_set(err, ERR_INPUT, "it is not a plain file");
    int64_t age_ns = clock_utc_ns() - facts.st_mtim.tv_sec * NS_PER_S - facts.st_mtim.tv_nsec;
    if (age_ns > STALE_NS && !is_live(fd)) {
        error_set(err, ERR_SYSTEM, "it is stale, last written %s ago",
                  format_duration(age_ns).text);
        return error_hint(err, "have it rewritten at least every %s",
                          format_duration(STALE_NS).text);
    }
    ssize_t length = read(fd, text, size - 1);
    if (length < 0)
        return error_from_errno(err, errno, "cannot read it");
    text[length] = '\0';
    return 0;
}

static int file_sample(struct meter *meter, int64_t now_mono_ns, struct reading *out,
                       struct error *err)
{
    (void)now_mono_ns;
    const char *path = meter->state;
    char text[128] = "";
    /* A shell's ">" leaves the file empty for a moment. */
    for (int attempt = 0; attempt < 4 && !text[0]; attempt++) {
        clock_sleep_ns(attempt * NS_PER_MS);
        if (read_fresh(path, text, sizeof text, err) < 0)
            return error_wrap(err, "'%s'", path);
    }
    return watts_parse(text, &out->power_w, err) < 0 ? error_wrap(err, "'%s'", path) : 0;
}

const struct meter_ops file_meter = {
    .name = "file",
    .metered = true,
    .whole_node = true,
    .argument_name = "PATH",
    .open = file_open,
    .read = file_sample,
    .close = watts_close,
};
