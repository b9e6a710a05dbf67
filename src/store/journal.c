#include "store/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

#define JOURNAL_FILE "journal.jsonl"

int journal_open(const char *campaign_folder, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(campaign_folder, JOURNAL_FILE);
    int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    return fd < 0 ? error_from_errno(err, errno, "cannot open '%s'", path) : fd;
}

/* A crash or a full disk can cut a line short, and the next must not be lost by joining it. */
static bool ends_mid_line(int fd)
{
    struct stat about;
    char last;
    return fstat(fd, &about) == 0 && about.st_size > 0 &&
           pread(fd, &last, 1, about.st_size - 1) == 1 && last != '\n';
}

int journal_append(int fd, const json_t *event, bool durable, struct error *err)
{
    AUTO(drop_memory) char *json = json_canonical(event);
    AUTO(drop_memory) char *line = xformat("%s%s\n", ends_mid_line(fd) ? "\n" : "", json);
    if (fd_write_all(fd, line, strlen(line), err) < 0)
        return error_wrap(err, "the campaign's journal");
    return durable ? journal_flush(fd, err) : 0;
}

int journal_flush(int fd, struct error *err)
{
    if (fdatasync(fd) < 0 && errno != EINVAL)
        return error_from_errno(err, errno, "cannot write the campaign's journal");
    return 0;
}

int journal_read(const char *campaign_folder, int64_t *offset, json_t *events, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(campaign_folder, JOURNAL_FILE);
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO(drop_text) struct text rest = {0};
    if (fd < 0 && errno == ENOENT)
        return 0;
    if (fd < 0 || lseek(fd, *offset, SEEK_SET) < 0)
        return error_from_errno(err, errno, "cannot read '%s'", path);
    if (fd_read_all(fd, 1024 * MIB, &rest, err) < 0)
        return error_wrap(err, "'%s'", path);
    const char *line = text_str(&rest);
    const char *limit = line + rest.length;
    for (const char *end; (end = memchr(line, '\n', (size_t)(limit - line))); line = end + 1) {
        AUTO(drop_json) json_t *event = json_loadb(line, (size_t)(end - line), 0, NULL);
        if (format_version_check(json_get_integer(event, "format_version"), err) < 0)
            return error_wrap(err, "%s", path);
        if (json_is_object(event))
            json_array_append(events, event);
        *offset += end + 1 - line;
    }
    return 0;
}
