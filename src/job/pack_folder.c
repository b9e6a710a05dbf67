#include "job/pack_folder.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

static int copy_link(const char *from, const char *to, struct error *err)
{
    char target[PATH_MAX] = "";
    if (readlink(from, target, sizeof target - 1) < 0)
        return error_from_errno(err, errno, "cannot read the link '%s'", from);
    /* The copy lies a folder deeper, where a link that climbs would lead elsewhere. */
    if (symlink(strstr(target, "..") ? from : target, to) < 0)
        return error_from_errno(err, errno, "cannot make the link '%s'", to);
    return 0;
}

int pack_folder_copy(const char *from, const char *to, struct error *err)
{
    struct stat info;
    if (lstat(from, &info) < 0)
        return error_from_errno(err, errno, "cannot read '%s'", from);
    if (S_ISLNK(info.st_mode))
        return copy_link(from, to, err);
    if (S_ISREG(info.st_mode))
        return file_copy(from, to, err);
    /* A pipe or a socket belongs to something that the set-up started. */
    if (!S_ISDIR(info.st_mode))
        return symlink(from, to) < 0 ? error_from_errno(err, errno, "cannot link '%s'", to) : 0;
    AUTO(drop_strlist) struct strlist names = {0};
    if (folder_make(to, err) < 0 || folder_list(from, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO(drop_memory) char *inner_from = path_join(from, names.items[i]);
        AUTO(drop_memory) char *inner_to = path_join(to, names.items[i]);
        if (pack_folder_copy(inner_from, inner_to, err) < 0)
            return -1;
    }
    return 0;
}

static int64_t changed_ns(const struct stat *info)
{
    return info->st_ctim.tv_sec * NS_PER_S + info->st_ctim.tv_nsec;
}

static void remove_older(const char *original, const char *copy, int64_t stamp_ns)
{
    struct stat info;
    if (lstat(original, &info) < 0 || lstat(copy, &info) < 0)
        return;
    if (!S_ISDIR(info.st_mode)) {
        if (changed_ns(&info) < stamp_ns)
            unlink(copy);
        return;
    }
    struct error ignored;
    AUTO(drop_strlist) struct strlist names = {0};
    bool listed = folder_list(copy, &names, &ignored) == 0;
    for (size_t i = 0; listed && i < names.count; i++) {
        AUTO(drop_memory) char *inner_original = path_join(original, names.items[i]);
        AUTO(drop_memory) char *inner_copy = path_join(copy, names.items[i]);
        remove_older(inner_original, inner_copy, stamp_ns);
    }
    rmdir(copy);
}

void pack_folder_tidy(const char *original, const char *copy, const char *stamp)
{
    struct stat info;
    if (stat(stamp, &info) == 0)
        remove_older(original, copy, changed_ns(&info));
}
