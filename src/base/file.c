#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"

enum { DEEPEST_FOLDER = 32 };

static int too_large(size_t limit_bytes, struct error *err)
{
    bool whole_mib = limit_bytes >= MIB && limit_bytes % MIB == 0;
    error_set(err, ERR_INPUT, "larger than the limit of %zu %s",
              whole_mib ? limit_bytes / MIB : limit_bytes, whole_mib ? "MiB" : "bytes");
    return error_hint(err, "check that it is the right file, or make it smaller");
}

int fd_read_all(int fd, size_t limit_bytes, struct text *out, struct error *err)
{
    char buffer[16384];
    for (size_t total = 0;;) {
        ssize_t count = read(fd, buffer, sizeof buffer);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return error_from_errno(err, errno, "cannot read");
        total += (size_t)count;
        if (total > limit_bytes)
            return too_large(limit_bytes, err);
        text_add_bytes(out, buffer, (size_t)count);
        if (count == 0)
            return 0;
    }
}

int fd_write_all(int fd, const void *bytes, size_t length, struct error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, (const char *)bytes + done, length - done);
        if (count < 0 && errno != EINTR)
            return error_from_errno(err, errno, "cannot write");
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

int file_read(const char *path, size_t limit_bytes, struct text *out, struct error *err)
{
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot open '%s'", path);
    struct stat info;
    /* Files in /sys and /proc claim up to a page, whatever they hold. */
    bool hopeless = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && (size_t)info.st_size > MIB &&
                    (size_t)info.st_size > limit_bytes;
    int status = hopeless ? too_large(limit_bytes, err) : fd_read_all(fd, limit_bytes, out, err);
    return status < 0 ? error_wrap(err, "'%s'", path) : 0;
}

static int write_new(const char *path, const char *bytes, size_t length, struct error *err)
{
    AUTO(drop_fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot create");
    if (fd_write_all(fd, bytes, length, err) < 0)
        return -1;
    /* NFS reports a full disk only here. */
    return fdatasync(fd) < 0 && errno != EINVAL ? error_from_errno(err, errno, "cannot write") : 0;
}

static int commit(const char *path, const char *bytes, size_t length, bool replace,
                  struct error *err)
{
    AUTO(drop_memory) char *draft = xformat("%s.%s.tmp", path, hash_hex(random_fresh(), 8).text);
    int status = write_new(draft, bytes, length, err);
    /* link() is the one step that refuses to replace on NFS too. A few file systems lack it. */
    if (status == 0 && !replace &&
        (link(draft, path) == 0 || errno == EEXIST || file_exists(path))) {
        unlink(draft);
        return 0;
    }
    if (status == 0 && rename(draft, path) < 0)
        status = error_from_errno(err, errno, "cannot replace");
    if (status == 0)
        return 0;
    unlink(draft);
    return error_wrap(err, "'%s'", path);
}

int file_commit(const char *path, const char *bytes, size_t length, struct error *err)
{
    return commit(path, bytes, length, true, err);
}

int file_commit_new(const char *path, const char *bytes, size_t length, struct error *err)
{
    return commit(path, bytes, length, false, err);
}

void file_tail(const char *path, size_t lines, struct text *out)
{
    char buffer[4096];
    struct stat info;
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &info) < 0)
        return;
    off_t offset = info.st_size - (off_t)sizeof buffer;
    ssize_t count = pread(fd, buffer, sizeof buffer, offset > 0 ? offset : 0);
    size_t end = count > 0 ? (size_t)count : 0;
    while (end && (buffer[end - 1] == '\n' || buffer[end - 1] == '\r'))
        end--;
    size_t start = end;
    while (start && (buffer[start - 1] != '\n' || --lines))
        start--;
    text_add_printable(out, buffer + start, end - start);
}

static int copy_contents(const char *from, const char *to, mode_t mode, struct error *err)
{
    AUTO(drop_fd) int in = open(from, O_RDONLY | O_CLOEXEC);
    if (in < 0)
        return error_from_errno(err, errno, "cannot open '%s'", from);
    AUTO(drop_fd) int out = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    if (out < 0)
        return error_from_errno(err, errno, "cannot create '%s'", to);
    AUTO(drop_memory) char *buffer = xcalloc(MIB / 4, 1);
    for (ssize_t count; (count = read(in, buffer, MIB / 4)) != 0;) {
        if (count < 0 && errno != EINTR)
            return error_from_errno(err, errno, "cannot read '%s'", from);
        if (count > 0 && fd_write_all(out, buffer, (size_t)count, err) < 0)
            return error_wrap(err, "'%s'", to);
    }
    int closed = close(out);
    out = -1;
    return closed < 0 ? error_from_errno(err, errno, "cannot write '%s'", to) : 0;
}

static int copy_tree(const char *from, const char *to, int depth, struct error *err)
{
    struct stat info;
    if (stat(from, &info) < 0)
        return error_from_errno(err, errno, "cannot open '%s'", from);
    if (S_ISREG(info.st_mode))
        return copy_contents(from, to, (info.st_mode & 0777) | S_IWUSR, err);
    if (!S_ISDIR(info.st_mode))
        return error_set(err, ERR_INPUT, "'%s' is neither a file nor a folder", from);
    if (depth > DEEPEST_FOLDER)
        return error_set(err, ERR_INPUT, "'%s' is nested more than %d deep", from, DEEPEST_FOLDER);
    AUTO(drop_strlist) struct strlist names = {0};
    if (folder_list(from, &names, err) < 0 || folder_make(to, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO(drop_memory) char *source = path_join(from, names.items[i]);
        AUTO(drop_memory) char *copy = path_join(to, names.items[i]);
        if (copy_tree(source, copy, depth + 1, err) < 0)
            return -1;
    }
    return 0;
}

int file_copy(const char *from, const char *to, struct error *err)
{
    return copy_tree(from, to, 0, err);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    remove(path);
    return 0;
}

void file_remove(const char *path)
{
    nftw(path, remove_entry, DEEPEST_FOLDER, FTW_DEPTH | FTW_PHYS);
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool folder_exists(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

int folder_make(const char *path, struct error *err)
{
    int code = mkdir(path, 0777) < 0 ? errno : 0;
    if (code == ENOENT) {
        AUTO(drop_memory) char *parent = path_parent(path);
        if (strcmp(parent, path) != 0 && folder_make(parent, err) < 0)
            return -1;
        code = mkdir(path, 0777) < 0 ? errno : 0;
    }
    if (code && !folder_exists(path))
        return error_from_errno(err, code, "cannot make the folder '%s'", path);
    return 0;
}

int folder_list(const char *path, struct strlist *names, struct error *err)
{
    return folder_list_from(path, "", names, err);
}

int folder_list_from(const char *path, const char *least, struct strlist *names, struct error *err)
{
    DIR *folder = opendir(path);
    if (!folder)
        return error_from_errno(err, errno, "cannot list '%s'", path);
    for (struct dirent *entry; errno = 0, entry = readdir(folder);)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            strcmp(entry->d_name, least) >= 0)
            strlist_add(names, entry->d_name);
    int code = errno;
    closedir(folder);
    strlist_sort_unique(names);
    return code ? error_from_errno(err, code, "cannot list '%s'", path) : 0;
}

char *path_join(const char *folder, const char *name)
{
    if (name[0] == '/')
        return xformat("%s", name);
    return xformat("%s%s%s", folder, str_ends(folder, "/") ? "" : "/", name);
}

char *path_absolute(const char *path)
{
    AUTO(drop_memory) char *here = get_current_dir_name();
    while (str_starts(path, "./"))
        path += 1 + strspn(path + 1, "/");
    if (!path[0] || strcmp(path, ".") == 0)
        return xformat("%s", here ? here : ".");
    return path_join(here ? here : ".", path);
}

char *path_parent(const char *path)
{
    AUTO(drop_memory) char *copy = xstrdup(path);
    return xformat("%s", dirname(copy));
}

char *path_last(const char *path)
{
    AUTO(drop_memory) char *copy = xstrdup(path);
    return xformat("%s", basename(copy));
}

char *path_beside_program(const char *name)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return xformat("%s", name);
    return path_join(dirname(program), name);
}
