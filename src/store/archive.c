#include "store/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "archive/bundle_write.h"
#include "archive/run_files.h"
#include "base/file.h"
#include "base/hash.h"
#include "store/publish.h"

/* Starts as {0}. Names are relative to runs/. */
struct contents {
    struct strlist sections[2];
    size_t files; /* all but folders, also those in no section */
};

static void drop_contents(struct contents *contents)
{
    drop_strlist(&contents->sections[BUNDLE_FRONT]);
    drop_strlist(&contents->sections[BUNDLE_BACK]);
}

static int list_tree(const char *runs_folder, const char *name, int depth, struct contents *out,
                     struct error *err)
{
    AUTO(drop_memory) char *path = path_join(runs_folder, name);
    AUTO(drop_strlist) struct strlist names = {0};
    struct stat info;
    if (lstat(path, &info) < 0)
        return errno == ENOENT ? 0 : error_from_errno(err, errno, "cannot read '%s'", path);
    bool is_result =
        S_ISREG(info.st_mode) && depth == RUN_FILE_DEPTH && str_ends(name, "/" RESULT_FILE);
    /* A link above work/ stays, because runs are read through it. */
    if (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode) ||
        (S_ISLNK(info.st_mode) && depth > RUN_FILE_DEPTH))
        strlist_add(&out->sections[is_result ? BUNDLE_FRONT : BUNDLE_BACK], name);
    if (!S_ISDIR(info.st_mode)) {
        out->files++;
        return 0;
    }
    if (folder_list(path, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO(drop_memory) char *inner = path_join(name, names.items[i]);
        if (list_tree(runs_folder, inner, depth + 1, out, err) < 0)
            return -1;
    }
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* A file that equals its member. */
struct twin {
    char *name;
    uint64_t stamp; /* of the file when it was compared */
    bool is_folder;
};

/* Starts as {0}, but for the first two. */
struct twins {
    const char *runs_folder, *campaign;
    struct twin *items;
    size_t count;
};

static void drop_twins(struct twins *twins)
{
    for (size_t i = 0; i < twins->count; i++)
        free(twins->items[i].name);
    free(twins->items);
}

static uint64_t stamp_of(const struct stat *info)
{
    const int64_t facts[] = {(int64_t)info->st_ino, info->st_size, info->st_mtim.tv_sec,
                             info->st_mtim.tv_nsec};
    return hash_bytes(HASH_START, facts, sizeof facts);
}

/* Gives 1 if they are equal, 0 if not, or -1. */
static int compare_bytes(const struct bundle_member *member, const char *path, struct error *err)
{
    char packed[32768];
    char loose[sizeof packed];
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return 0;
    for (ssize_t count; (count = bundle_read(member, packed, sizeof packed, err)) != 0;) {
        if (count < 0)
            return -1;
        if (read(fd, loose, (size_t)count) != count || memcmp(packed, loose, (size_t)count) != 0)
            return 0;
    }
    return read(fd, loose, 1) == 0;
}

static bool is_inside(const char *name, const char *campaign)
{
    AUTO(drop_memory) char *closed = xformat("%s/", name);
    return str_starts(name, campaign) && closed[strlen(campaign)] == '/' && !strstr(closed, "/../");
}

static int find_twin(const struct bundle_member *member, void *context, struct error *err)
{
    struct twins *twins = context;
    AUTO(drop_memory) char *path = path_join(twins->runs_folder, member->name);
    char link[PATH_MAX] = "";
    struct stat info;
    if (!is_inside(member->name, twins->campaign) || lstat(path, &info) < 0)
        return 0;
    int equal;
    if (member->is_folder)
        equal = S_ISDIR(info.st_mode);
    else if (member->link)
        equal = readlink(path, link, sizeof link - 1) > 0 && str_equal(link, member->link);
    else
        equal = S_ISREG(info.st_mode) ? compare_bytes(member, path, err) : 0;
    if (equal > 0)
        *APPEND(twins->items, twins->count) =
            (struct twin){xstrdup(member->name), stamp_of(&info), member->is_folder};
    return equal < 0 ? -1 : 0;
}

/* Reads the archive as its readers will: frame by frame, through its index. */
static int find_twins(const char *path, struct twins *out, struct error *err)
{
    AUTO(drop_bundle) struct bundle bundle = {0};
    if (bundle_open(path, &bundle, err) < 0)
        return -1;
    for (size_t i = 0; i < bundle.count; i++)
        if (bundle_visit(&bundle, i, find_twin, out, err) < 0)
            return -1;
    return 0;
}

static void remove_twins(const struct twins *twins, struct archive_report *report)
{
    for (size_t i = 0; i < twins->count; i++) {
        const struct twin *twin = &twins->items[i];
        AUTO(drop_memory) char *path = path_join(twins->runs_folder, twin->name);
        struct stat info;
        if (!twin->is_folder && lstat(path, &info) == 0 && stamp_of(&info) == twin->stamp &&
            unlink(path) == 0) {
            report->files++;
            report->file_bytes += info.st_size;
        }
    }
    /* A folder sorts before what it holds, and stays unless it is empty. */
    for (size_t i = twins->count; i-- > 0;) {
        AUTO(drop_memory) char *path = path_join(twins->runs_folder, twins->items[i].name);
        if (twins->items[i].is_folder)
            rmdir(path);
    }
}

static int write_draft(const char *draft, struct twins *twins, struct error *err)
{
    AUTO(drop_contents) struct contents contents = {0};
    if (list_tree(twins->runs_folder, twins->campaign, 0, &contents, err) < 0)
        return -1;
    size_t members = 0;
    for (size_t i = 0; i < COUNT_OF(contents.sections); i++) {
        struct strlist *names = &contents.sections[i];
        array_sort(names->items, names->count, sizeof *names->items, compare_names);
        members += names->count;
    }
    AUTO(drop_fd) int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot write in '%s'", twins->runs_folder);
    if (bundle_write(fd, twins->runs_folder, contents.sections, err) < 0)
        return -1;
    if (fsync(fd) < 0 && errno != EINVAL)
        return error_from_errno(err, errno, "cannot write");
    /* What is verified should come from the disk, and not from memory. */
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    if (find_twins(draft, twins, err) < 0)
        return -1;
    if (twins->count == members)
        return 0;
    error_set(err, ERR_SYSTEM, "%zu of its files changed meanwhile", members - twins->count);
    return error_hint(err, "try again when nothing writes to them");
}

static int make_archive(const struct workspace *workspace, const char *path, struct twins *twins,
                        struct error *err)
{
    AUTO(drop_memory) char *draft = publish_draft_path(path);
    bool made = write_draft(draft, twins, err) == 0 &&
                workspace_allow_archives(workspace, err) == 0 &&
                publish_draft(draft, path, false, err) == 0;
    unlink(draft);
    return made ? 0 : -1;
}

static int archive_folder(const struct workspace *workspace, const char *campaign, const char *path,
                          struct archive_report *report, struct error *err)
{
    AUTO(drop_twins) struct twins twins = {workspace->runs_folder, campaign, NULL, 0};
    AUTO(drop_contents) struct contents rest = {0};
    AUTO(drop_memory) char *folder = path_join(workspace->runs_folder, campaign);
    struct stat info;
    /* Not the databases' lock, for which a campaign would have to wait. */
    AUTO(drop_fd) int lock =
        workspace_lock_file(workspace, "archive.lock", "runs are being archived", err);
    if (lock < 0)
        return -1;
    publish_clear_drafts(path, 0);
    if (lstat(folder, &info) < 0)
        return 0;
    if (!S_ISDIR(info.st_mode))
        return error_set(err, ERR_INPUT, "'%s' is a link, and not a folder", folder);
    report->made = !file_exists(path);
    if (report->made
            ? make_archive(workspace, path, &twins, err) < 0
            : find_twins(path, &twins, err) < 0 || workspace_allow_archives(workspace, err) < 0 ||
                  publish_flush(workspace->runs_folder, err) < 0)
        return -1;
    remove_twins(&twins, report);
    if (list_tree(workspace->runs_folder, campaign, 0, &rest, err) < 0)
        return -1;
    report->left = rest.files;
    return 0;
}

int archive_campaign(const struct workspace *workspace, const char *campaign,
                     struct archive_report *out, struct error *err)
{
    AUTO(drop_memory) char *path = run_archive_path(workspace->runs_folder, campaign);
    AUTO(drop_memory) char *folder = path_join(workspace->runs_folder, campaign);
    struct archive_report report = {0};
    struct stat info;
    if (!workspace_has_finished(workspace, campaign)) {
        error_set(err, ERR_INPUT, "cannot archive %s: it has not finished", campaign);
        return error_hint(err, campaign_is_sweep(campaign) ? "resume it to its end first"
                                                           : "resume it or cancel it first");
    }
    if (file_exists(folder) && archive_folder(workspace, campaign, path, &report, err) < 0)
        return error_wrap(err, "cannot archive %s, whose runs are all kept", campaign);
    report.bytes = stat(path, &info) == 0 ? info.st_size : 0;
    if (out)
        *out = report;
    return 0;
}
