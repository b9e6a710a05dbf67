/* The cores' clock, through cpufreq's limits, which every driver and governor obeys. */
#include <math.h>

#include "knob/backend.h"
#include "knob/sysfs.h"

#define CPUFREQ "sys/devices/system/cpu/cpufreq"

static const struct limit_names limit_names = {"scaling_min_freq", "scaling_max_freq"};

/* A policy whose CPUs are all offline keeps its folder, but its files cannot be read. */
static void list_policies(const struct host *host, struct strlist *folders)
{
    AUTO(drop_strlist) struct strlist names = {0};
    host_list(host, CPUFREQ, "policy", &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO(drop_memory) char *limit =
            host_line(host, CPUFREQ "/%s/scaling_max_freq", names.items[i]);
        if (limit)
            strlist_adopt(folders, xformat(CPUFREQ "/%s", names.items[i]));
    }
}

static void read_steps(const struct host *host, const char *folder, struct knob_range *range)
{
    AUTO(drop_memory) char *line = host_line(host, "%s/scaling_available_frequencies", folder);
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, line ? line : "", " ");
    for (size_t i = 0; i < words.count; i++) {
        double clock_mhz = strtod(words.items[i], NULL) / KHZ_PER_MHZ;
        if (clock_mhz >= range->min && clock_mhz <= range->max)
            *APPEND(range->steps.items, range->steps.count) = clock_mhz;
    }
}

static int clock_range(const struct knob_device *device, struct knob_range *out, struct error *err)
{
    const struct host *host = device->host;
    AUTO(drop_strlist) struct strlist folders = {0};
    list_policies(host, &folders);
    if (!folders.count) {
        error_set(err, ERR_UNAVAILABLE, "no policy in '%s/" CPUFREQ "'", host->root);
        return error_hint(err, "let the operating system control P-states in the BIOS, so that a "
                               "cpufreq driver loads");
    }
    out->max = INFINITY;
    for (size_t i = 0; i < folders.count; i++) {
        int64_t min_khz;
        int64_t max_khz;
        if (sysfs_read(host, folders.items[i], "cpuinfo_min_freq", &min_khz, err) < 0 ||
            sysfs_read(host, folders.items[i], "cpuinfo_max_freq", &max_khz, err) < 0)
            return -1;
        out->min = fmax(out->min, (double)min_khz / KHZ_PER_MHZ);
        out->max = fmin(out->max, (double)max_khz / KHZ_PER_MHZ);
    }
    read_steps(host, folders.items[0], out);
    out->current = limits_pinned_mhz(host, limit_names, &folders);
    return 0;
}

int cpu_clock_save(const struct knob_device *device, json_t *saved, struct error *err)
{
    AUTO(drop_strlist) struct strlist folders = {0};
    list_policies(device->host, &folders);
    return limits_save(device->host, limit_names, &folders, json_put_array(saved, SAVED_POLICIES),
                       err);
}

static int clock_set(const struct knob_device *device, const json_t *saved, double clock_mhz,
                     struct error *err)
{
    return limits_pin(device->host, limit_names, json_object_get(saved, SAVED_POLICIES),
                      llround(clock_mhz * KHZ_PER_MHZ), err);
}

static int clock_restore(const struct knob_device *device, const json_t *saved, struct error *err)
{
    return limits_restore(device->host, limit_names, json_object_get(saved, SAVED_POLICIES), err);
}

const struct knob_ops cpu_clock_knob = {clock_range, cpu_clock_save, clock_set, clock_restore};
