#include "site/wall_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "site/hour_file.h"

static int64_t written_utc_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec;
}

static uint64_t hash_file(uint64_t hash, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return hash;
    /* Whoever may not read it gets other results than whoever may. */
    const int64_t facts[] = {status.st_size, written_utc_ns(&status), status.st_mode};
    return hash_bytes(hash, facts, sizeof facts);
}

uint64_t wall_hash_readings(uint64_t hash, const char *workspace_folder, struct period period)
{
    for (int64_t hour = hour_start_ns(period.from_utc_ns); hour <= period.to_utc_ns;
         hour += NS_PER_H) {
        AUTO(drop_memory) char *path = hour_path(workspace_folder, hour);
        hash = hash_file(hash, path);
    }
    return hash;
}

/* The length of an hour's text without the seconds after `utc_ns` that end it. */
static size_t length_up_to(const char *text, size_t size, int64_t utc_ns)
{
    char last[24];
    size_t width = (size_t)snprintf(last, sizeof last, "@%lld\n", (long long)(utc_ns / NS_PER_S));
    size_t length = size;
    for (const char *at = text + size; (at = memrchr(text, '@', (size_t)(at - text)));) {
        size_t offset = (size_t)(at - text);
        if (offset && at[-1] != '\n')
            continue;
        /* The seconds of one hour have the same number of digits. */
        if (size - offset >= width && memcmp(at, last, width) <= 0)
            break;
        length = offset;
    }
    return length;
}

static uint64_t hash_growing_file(uint64_t hash, const char *path, int64_t utc_ns)
{
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return hash_file(hash, path);
    size_t size = (size_t)status.st_size;
    char *text = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (text == MAP_FAILED)
        return hash_file(hash, path);
    const uint64_t facts[] = {length_up_to(text, size, utc_ns), status.st_ino};
    munmap(text, size);
    return hash_bytes(hash, facts, sizeof facts);
}

uint64_t wall_hash_readings_at(uint64_t hash, const char *workspace_folder, struct period period,
                               int64_t now_utc_ns)
{
    int64_t hour = hour_start_ns(period.to_utc_ns);
    if (hour != hour_start_ns(now_utc_ns))
        return wall_hash_readings(hash, workspace_folder, period);
    AUTO(drop_memory) char *path = hour_path(workspace_folder, hour);
    hash =
        wall_hash_readings(hash, workspace_folder, (struct period){period.from_utc_ns, hour - 1});
    return hash_growing_file(hash, path, period.to_utc_ns);
}

uint64_t wall_hash_sites(uint64_t hash, const char *workspace_folder, int64_t utc_ns)
{
    AUTO(drop_strlist) struct strlist paths = {0};
    struct error ignored;
    if (recording_site_files(workspace_folder, utc_ns, &paths, &ignored) < 0)
        return hash;
    for (size_t i = 0; i < paths.count; i++) {
        AUTO(drop_memory) char *name = path_last(paths.items[i]);
        hash = hash_file(hash_string(hash, name), paths.items[i]);
    }
    return hash;
}

int64_t wall_written_utc_ns(const char *workspace_folder, int64_t utc_ns)
{
    AUTO(drop_memory) char *path = hour_path(workspace_folder, hour_start_ns(utc_ns));
    struct stat status;
    return stat(path, &status) < 0 ? 0 : written_utc_ns(&status);
}
