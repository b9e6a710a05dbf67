#include "site/wall_files.h"

#include <string.h>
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

uint64_t wall_hash_sites(uint64_t hash, const char *workspace_folder, int64_t utc_ns)
{
    AUTO(drop_memory) char *folder = path_join(workspace_folder, READINGS_FOLDER "/sites");
    AUTO(drop_strlist) struct strlist names = {0};
    struct time_text time = time_format(utc_ns);
    AUTO(drop_memory) char *last =
        xformat("%.13s%.2s%s.json", time.text, time.text + 14, time.text + 17);
    struct error ignored;
    if (folder_list(folder, &names, &ignored) < 0)
        return hash;
    size_t taken = 0;
    for (size_t i = 0; i < names.count; i++) {
        AUTO(drop_memory) char *path = path_join(folder, names.items[i]);
        /* The first also holds for the time before it. */
        if (strlen(names.items[i]) == strlen(last) &&
            (taken++ == 0 || strcmp(names.items[i], last) <= 0))
            hash = hash_file(hash_string(hash, names.items[i]), path);
    }
    return hash;
}

int64_t wall_written_utc_ns(const char *workspace_folder, int64_t utc_ns)
{
    AUTO(drop_memory) char *path = hour_path(workspace_folder, hour_start_ns(utc_ns));
    struct stat status;
    return stat(path, &status) < 0 ? 0 : written_utc_ns(&status);
}
