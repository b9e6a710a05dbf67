#include "site/recording.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "site/hour_file.h"

#define SITES_FOLDER READINGS_FOLDER "/sites"

/* In order. Starts as {0}. */
struct moments {
    int64_t *utc_ns;
    size_t count;
};

static void drop_moments(struct moments *moments)
{
    free(moments->utc_ns);
}

static int nothing_recorded(const char *workspace_folder, struct error *err)
{
    error_set(err, ERR_UNAVAILABLE, "nothing has been recorded in '%s'", workspace_folder);
    return error_hint(err, "run 'rackdyno record SITE', or name another workspace with --dir");
}

static int list_day(const char *folder, const char *day, struct period period,
                    struct moments *hours, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(folder, day);
    AUTO(drop_strlist) struct strlist names = {0};
    if (folder_list(path, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO(drop_memory) char *time = xformat("%sT%.2s:00:00Z", day, name);
        int64_t utc_ns;
        if (strlen(name) == strlen("00.txt") && str_ends(name, ".txt") &&
            time_parse(time, &utc_ns) && utc_ns <= period.to_utc_ns &&
            utc_ns + NS_PER_H > period.from_utc_ns)
            *APPEND(hours->utc_ns, hours->count) = utc_ns;
    }
    return 0;
}

static int list_hours(const char *workspace_folder, struct period period, struct moments *hours,
                      struct error *err)
{
    AUTO(drop_memory) char *folder = path_join(workspace_folder, READINGS_FOLDER);
    AUTO(drop_strlist) struct strlist days = {0};
    bool any = false;
    if (folder_exists(folder) && folder_list(folder, &days, err) < 0)
        return -1;
    for (size_t i = 0; i < days.count; i++) {
        AUTO(drop_memory) char *time = xformat("%sT00:00:00Z", days.items[i]);
        int64_t utc_ns;
        if (!time_parse(time, &utc_ns))
            continue;
        any = true;
        if (utc_ns <= period.to_utc_ns && utc_ns + 24 * NS_PER_H > period.from_utc_ns &&
            list_day(folder, days.items[i], period, hours, err) < 0)
            return -1;
    }
    return any ? 0 : nothing_recorded(workspace_folder, err);
}

int recording_scan(const char *workspace_folder, struct period period,
                   const struct recording_visitor *visitor, struct strlist *notes,
                   struct error *err)
{
    AUTO(drop_moments) struct moments hours = {0};
    if (list_hours(workspace_folder, period, &hours, err) < 0)
        return -1;
    AUTO(drop_hour_reader) struct hour_reader *reader = hour_reader_new(period, visitor);
    for (size_t i = 0; i < hours.count; i++)
        if (hour_read(reader, workspace_folder, hours.utc_ns[i], notes, err) < 0)
            return -1;
    return 0;
}

static void *begin_extent(void *context, const char *channel __attribute__((unused)),
                          enum reading_kind kind __attribute__((unused)))
{
    return context;
}

static void widen_extent(void *series, const struct site_reading *reading)
{
    struct period *extent = series;
    if (reading->utc_ns < extent->from_utc_ns)
        extent->from_utc_ns = reading->utc_ns;
    if (reading->utc_ns > extent->to_utc_ns)
        extent->to_utc_ns = reading->utc_ns;
}

static int widen_by_hour(const char *workspace_folder, int64_t hour_utc_ns, struct period *extent,
                         struct error *err)
{
    struct recording_visitor visitor = {begin_extent, widen_extent, extent};
    AUTO(drop_hour_reader) struct hour_reader *reader = hour_reader_new(ALL_TIME, &visitor);
    return hour_read(reader, workspace_folder, hour_utc_ns, NULL, err);
}

int recording_extent(const char *workspace_folder, struct period *out, struct error *err)
{
    AUTO(drop_moments) struct moments hours = {0};
    struct period extent = {INT64_MAX, INT64_MIN};
    if (list_hours(workspace_folder, ALL_TIME, &hours, err) < 0)
        return -1;
    for (size_t i = 0; i < hours.count && extent.from_utc_ns == INT64_MAX; i++)
        if (widen_by_hour(workspace_folder, hours.utc_ns[i], &extent, err) < 0)
            return -1;
    if (extent.from_utc_ns == INT64_MAX)
        return nothing_recorded(workspace_folder, err);
    for (size_t i = hours.count; i-- && hours.utc_ns[i] > extent.to_utc_ns;)
        if (widen_by_hour(workspace_folder, hours.utc_ns[i], &extent, err) < 0)
            return -1;
    *out = extent;
    return 0;
}

int recording_tail(const char *workspace_folder, int64_t longest_ns, size_t most_bytes,
                   struct period *out, struct error *err)
{
    AUTO(drop_moments) struct moments hours = {0};
    if (recording_extent(workspace_folder, out, err) < 0)
        return -1;
    if (out->to_utc_ns - out->from_utc_ns > longest_ns)
        out->from_utc_ns = out->to_utc_ns - longest_ns;
    if (list_hours(workspace_folder, *out, &hours, err) < 0)
        return -1;
    size_t bytes = 0;
    for (size_t i = hours.count; i--;) {
        AUTO(drop_memory) char *path = hour_path(workspace_folder, hours.utc_ns[i]);
        struct stat file;
        bytes += stat(path, &file) == 0 ? (size_t)file.st_size : 0;
        /* The last hour may only just have begun. */
        if (bytes > most_bytes && i + 2 < hours.count) {
            out->from_utc_ns = hours.utc_ns[i + 1];
            break;
        }
    }
    return 0;
}

/* Its name is the time without colons, which some file systems refuse. */
static char *site_path(const char *workspace_folder, int64_t utc_ns)
{
    struct time_text time = time_format(utc_ns);
    return xformat("%s/" SITES_FOLDER "/%.13s%.2s%s.json", workspace_folder, time.text,
                   time.text + 14, time.text + 17);
}

static int list_sites(const char *workspace_folder, struct moments *starts, struct error *err)
{
    AUTO(drop_memory) char *folder = path_join(workspace_folder, SITES_FOLDER);
    AUTO(drop_strlist) struct strlist names = {0};
    if (folder_exists(folder) && folder_list(folder, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (strlen(name) != strlen("2031-04-05T060708.123Z.json") || !str_ends(name, ".json"))
            continue;
        AUTO(drop_memory) char *time = xformat("%.13s:%.2s:%.7s", name, name + 13, name + 15);
        int64_t utc_ns;
        if (time_parse(time, &utc_ns))
            *APPEND(starts->utc_ns, starts->count) = utc_ns;
    }
    return 0;
}

int recording_site_files(const char *workspace_folder, int64_t utc_ns, struct strlist *paths,
                         struct error *err)
{
    AUTO(drop_moments) struct moments starts = {0};
    if (list_sites(workspace_folder, &starts, err) < 0)
        return -1;
    /* The first also holds for the time before it. */
    for (size_t i = 0; i < starts.count && (i == 0 || starts.utc_ns[i] <= utc_ns); i++)
        strlist_adopt(paths, site_path(workspace_folder, starts.utc_ns[i]));
    return 0;
}

/* The path of the copy that holds at that moment; NULL if there are none. */
static int find_site(const char *workspace_folder, int64_t utc_ns, char **path, struct error *err)
{
    AUTO(drop_strlist) struct strlist paths = {0};
    if (recording_site_files(workspace_folder, utc_ns, &paths, err) < 0)
        return -1;
    *path = paths.count ? xstrdup(paths.items[paths.count - 1]) : NULL;
    return 0;
}

int recording_site(const char *workspace_folder, int64_t utc_ns, struct site *out,
                   struct error *err)
{
    AUTO(drop_memory) char *path = NULL;
    AUTO(drop_json) json_t *copy = NULL;
    if (find_site(workspace_folder, utc_ns, &path, err) < 0)
        return -1;
    if (!path)
        return nothing_recorded(workspace_folder, err);
    if (json_load_document(path, 256 * MIB, &copy, err) < 0)
        return -1;
    const char *folder = json_get_text(copy, "folder");
    json_t *site = json_object_get(copy, "site");
    if (!folder || !site)
        return error_set(err, ERR_INPUT, "%s: has no \"folder\" and \"site\"", path);
    return site_from_json(site, folder, out, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

int recording_keep_site(const char *workspace_folder, int64_t utc_ns, const struct site *site,
                        struct error *err)
{
    AUTO(drop_memory) char *held_path = NULL;
    AUTO(drop_json) json_t *held = NULL;
    AUTO(drop_json) json_t *copy = json_document();
    json_put_text(copy, "folder", site->folder);
    json_object_set(copy, "site", site->json);
    if (find_site(workspace_folder, utc_ns, &held_path, err) < 0)
        return -1;
    if (held_path && json_load_document(held_path, 256 * MIB, &held, err) < 0 &&
        err->kind == ERR_NEWER)
        return -1;
    if (json_equal(held, copy))
        return 0;
    AUTO(drop_memory) char *path = site_path(workspace_folder, utc_ns);
    AUTO(drop_memory) char *folder = path_parent(path);
    return folder_make(folder, err) < 0 ? -1 : json_save(path, copy, err);
}

int recording_keep_past_site(const char *workspace_folder, struct period period,
                             const struct site *site, struct error *err)
{
    AUTO(drop_site) struct site later = {0};
    struct period extent;
    struct error nothing_to_keep;
    int64_t after_utc_ns = period.to_utc_ns + NS_PER_MS;
    bool goes_on = recording_extent(workspace_folder, &extent, &nothing_to_keep) == 0 &&
                   extent.to_utc_ns >= after_utc_ns &&
                   recording_site(workspace_folder, after_utc_ns, &later, &nothing_to_keep) == 0;
    if (recording_keep_site(workspace_folder, period.from_utc_ns, site, err) < 0)
        return -1;
    return goes_on ? recording_keep_site(workspace_folder, after_utc_ns, &later, err) : 0;
}
