#include "device/host.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/env.h"
#include "base/file.h"
#include "base/quantity.h"

int host_open(struct host **out, struct error *err)
{
    const char *root = env_get("RACKDYNO_SYSROOT");
    int fd = open(root ? root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        error_from_errno(err, errno, "RACKDYNO_SYSROOT: cannot open '%s'", root ? root : "/");
        err->kind = ERR_INPUT;
        return error_hint(err, "unset it, or point it at a folder that holds sys/ and proc/");
    }
    *out = xcalloc(1, sizeof **out);
    **out = (struct host){fd, root ? path_absolute(root) : xstrdup(""), root != NULL};
    return 0;
}

void drop_host(struct host **host)
{
    if (!*host)
        return;
    close((*host)->root_fd);
    free((*host)->root);
    free(*host);
    *host = NULL;
}

char *host_node_name(void)
{
    const char *given = env_get("SLURMD_NODENAME");
    char name[256] = "";
    if (given)
        return xformat("%s", given);
    if (gethostname(name, sizeof name - 1) < 0 || !isalnum((unsigned char)name[0]))
        return xformat("localhost");
    return xstrndup(name, strcspn(name, "."));
}

int host_open_file(const struct host *host, const char *path, struct error *err)
{
    int fd = openat(host->root_fd, path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_from_errno(err, errno, "cannot open '%s/%s'", host->root, path) : fd;
}

int host_read(const struct host *host, const char *path, struct text *out, struct error *err)
{
    AUTO(drop_fd) int fd = host_open_file(host, path, err);
    if (fd < 0)
        return -1;
    return fd_read_all(fd, 16 * MIB, out, err) < 0 ? error_wrap(err, "'%s/%s'", host->root, path)
                                                   : 0;
}

int fd_read_u64(int fd, uint64_t *out, struct error *err)
{
    char digits[32];
    ssize_t length = pread(fd, digits, sizeof digits - 1, 0);
    if (length < 0)
        return error_from_errno(err, errno, "cannot read");
    digits[length] = '\0';
    char *end;
    errno = 0;
    uint64_t value = strtoull(digits, &end, 10);
    if (!isdigit((unsigned char)digits[0]) || errno || (*end && !isspace((unsigned char)*end)))
        return error_set(err, ERR_SYSTEM, "'%s' is not a whole number", str_trim(digits));
    *out = value;
    return 0;
}

PRINTF(2, 0) static char *read_line(const struct host *host, const char *path_format, va_list args)
{
    AUTO(drop_text) struct text path = {0};
    AUTO(drop_text) struct text contents = {0};
    struct error ignored;
    text_vformat(&path, path_format, args);
    if (host_read(host, text_str(&path), &contents, &ignored) < 0)
        return NULL;
    return xstrdup(str_trim(contents.data));
}

char *host_line(const struct host *host, const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    char *line = read_line(host, path_format, args);
    va_end(args);
    return line;
}

int64_t host_integer(const struct host *host, int64_t fallback, const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    AUTO(drop_memory) char *line = read_line(host, path_format, args);
    va_end(args);
    struct error ignored;
    int64_t value;
    return line && parse_integer(line, &value, &ignored) == 0 ? value : fallback;
}

void host_list(const struct host *host, const char *path, const char *prefix, struct strlist *names)
{
    AUTO(drop_memory) char *folder = xformat("%s/%s", host->root, path);
    AUTO(drop_strlist) struct strlist all = {0};
    struct error ignored;
    if (folder_list(folder, &all, &ignored) < 0)
        return;
    for (size_t i = 0; i < all.count; i++)
        if (str_starts(all.items[i], prefix))
            strlist_add(names, all.items[i]);
}
