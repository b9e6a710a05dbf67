#include "site/gauge_trace.h"

#include <string.h>

#include "base/text.h"
#include "table/cell.h"

bool channel_names_device(const char *channel)
{
    static const char *const sensors[] = {"rapl", "nvml", "dcgm", "amdgpu"};
    static const char *const traced[] = {"perf/", "estimate/", "cray/cpu", "cray/memory"};
    AUTO(drop_memory) char *key = cell_key(channel);
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, key, "_");
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(sensors); i++)
        found = found || strlist_has(&words, sensors[i]);
    for (size_t i = 0; i < COUNT_OF(traced); i++)
        found = found || str_starts(channel, traced[i]);
    return found;
}

bool file_is_trace(const char *path)
{
    char header[64] = "";
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    bool has_line = fgets(header, sizeof header, file);
    fclose(file);
    return has_line && str_starts(header, "format_version,time_utc,elapsed_s,meter,energy_j,");
}

bool trace_is_telemetry(const char *meter)
{
    return str_starts(meter, "cpu-clock/") || str_starts(meter, "cpu-temp/") ||
           str_starts(meter, "cpu-util/");
}

/* Whether no other such channel of a trace holds the same watts. */
static bool stands_apart(const char *channel)
{
    static const char *const parts[] = {"rapl/package", "rapl/dram", "perf/package",
                                        "perf/dram",    "nvml/",     "amdgpu/"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        found = found || str_starts(channel, parts[i]);
    /* A further die may show its socket's counter again, which a trace does not mark. */
    bool further_die =
        str_starts(channel, "rapl/") &&
        (strchr(channel, ':') || (strstr(channel, "-die-") && !str_ends(channel, "-die-0")));
    return found && !further_die;
}

int trace_check_apart(const struct strlist *channels, struct error *err)
{
    for (size_t i = 0; i < channels->count && channels->count > 1; i++) {
        const char *channel = channels->items[i];
        if (stands_apart(channel))
            continue;
        error_set(err, ERR_INPUT, "%s and %s may measure the same load", channel,
                  channels->items[!i]);
        return error_hint(err, "read one at a time, with --where meter=%s", channel);
    }
    return 0;
}
