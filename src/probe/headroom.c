#include "probe/headroom.h"

#include <string.h>

struct cgroup_layout {
    const char *mount;
    const char *limits[2];
    const char *usage;
    const char *file_pages[2]; /* keys in memory.stat: part of the usage, but reclaimable */
};

static const struct cgroup_layout version_1 = {
    "sys/fs/cgroup/memory",
    {"memory.limit_in_bytes"},
    "memory.usage_in_bytes",
    {"total_inactive_file ", "total_active_file "},
};
/* Past memory.high the kernel throttles, which would pass for slow memory. */
static const struct cgroup_layout version_2 = {
    "sys/fs/cgroup",
    {"memory.max", "memory.high"},
    "memory.current",
    {"inactive_file ", "active_file "},
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The number on the line that starts with `key`, or `fallback`. `text` may be NULL. */
static uint64_t keyed_number(const char *text, const char *key, uint64_t fallback)
{
    AUTO(drop_strlist) struct strlist lines = {0};
    strlist_split(&lines, text ? text : "", "\n");
    for (size_t i = 0; i < lines.count; i++)
        if (str_starts(lines.items[i], key))
            return strtoull(lines.items[i] + strlen(key), NULL, 10);
    return fallback;
}

static uint64_t group_headroom(const struct host *host, const struct cgroup_layout *layout,
                               const char *group)
{
    AUTO(drop_memory) char *folder = xformat("%s%s", layout->mount, group);
    uint64_t limit = UINT64_MAX; /* which is also what the fallback of -1 becomes, for "max" */
    for (size_t i = 0; i < COUNT_OF(layout->limits) && layout->limits[i]; i++)
        limit =
            smaller(limit, (uint64_t)host_integer(host, -1, "%s/%s", folder, layout->limits[i]));
    if (limit == UINT64_MAX)
        return limit;
    AUTO(drop_memory) char *stat = host_line(host, "%s/memory.stat", folder);
    uint64_t used = (uint64_t)host_integer(host, 0, "%s/%s", folder, layout->usage);
    for (size_t i = 0; i < COUNT_OF(layout->file_pages); i++)
        used -= smaller(used, keyed_number(stat, layout->file_pages[i], 0));
    return limit - smaller(limit, used);
}

/* `line` is "ID:CONTROLLERS:/GROUP" from /proc/self/cgroup, and is cut up. The walk ends at the
 * mount itself, which is where a container finds its own group. */
static uint64_t hierarchy_headroom(const struct host *host, char *line)
{
    strsep(&line, ":");
    const char *names = strsep(&line, ":");
    if (!line)
        return UINT64_MAX;
    AUTO(drop_strlist) struct strlist controllers = {0};
    strlist_split(&controllers, names, ",");
    if (controllers.count && !strlist_has(&controllers, "memory"))
        return UINT64_MAX;
    const struct cgroup_layout *layout = controllers.count ? &version_1 : &version_2;
    uint64_t least = group_headroom(host, layout, line);
    for (char *slash; (slash = strrchr(line, '/'));) {
        *slash = '\0';
        least = smaller(least, group_headroom(host, layout, line));
    }
    return least;
}

uint64_t headroom_bytes(const struct host *host)
{
    AUTO(drop_memory) char *meminfo = host_line(host, "proc/meminfo");
    uint64_t available_kib = keyed_number(meminfo, "MemAvailable:", UINT64_MAX);
    uint64_t least = available_kib > UINT64_MAX / 1024 ? UINT64_MAX : available_kib * 1024;

    AUTO(drop_memory) char *groups = host_line(host, "proc/self/cgroup");
    AUTO(drop_strlist) struct strlist lines = {0};
    strlist_split(&lines, groups ? groups : "", "\n");
    for (size_t i = 0; i < lines.count; i++)
        least = smaller(least, hierarchy_headroom(host, lines.items[i]));
    return least;
}
