/* Boost, which Linux spells in three ways. */
#include <math.h>

#include "knob/backend.h"
#include "knob/sysfs.h"

#define CPUFREQ "sys/devices/system/cpu/cpufreq"
#define INTEL_PSTATE "sys/devices/system/cpu/intel_pstate"
#define INVERTED "no_turbo"

static int add_if_there(const struct host *host, const char *folder, const char *name,
                        json_t *files, struct error *err)
{
    AUTO(drop_memory) char *line = host_line(host, "%s/%s", folder, name);
    return line ? sysfs_save(host, folder, name, files, err) : 0;
}

/* The global switch overwrites those of the policies, so it comes first. */
static int find_switches(const struct host *host, json_t *files, struct error *err)
{
    if (add_if_there(host, INTEL_PSTATE, INVERTED, files, err) < 0)
        return -1;
    if (json_array_size(files))
        return 0;
    if (add_if_there(host, CPUFREQ, "boost", files, err) < 0)
        return -1;
    AUTO(drop_strlist) struct strlist names = {0};
    host_list(host, CPUFREQ, "policy", &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO(drop_memory) char *folder = xformat(CPUFREQ "/%s", names.items[i]);
        if (add_if_there(host, folder, "boost", files, err) < 0)
            return -1;
    }
    if (json_array_size(files))
        return 0;
    error_set(err, ERR_UNAVAILABLE, "the kernel offers no such control");
    return error_hint(err, "enable boost, and the operating system's control of P-states, in the "
                           "BIOS");
}

static bool inverted(const json_t *file)
{
    return str_equal(json_get_text(file, "name"), INVERTED);
}

static int boost_range(const struct knob_device *device, struct knob_range *out, struct error *err)
{
    AUTO(drop_json) json_t *files = json_array();
    if (find_switches(device->host, files, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        double on = (json_get_integer(file, "value") != 0) != inverted(file);
        out->current = !i || on == out->current ? on : NAN;
    }
    *APPEND(out->steps.items, out->steps.count) = 0;
    *APPEND(out->steps.items, out->steps.count) = 1;
    return 0;
}

static int boost_save(const struct knob_device *device, json_t *saved, struct error *err)
{
    if (find_switches(device->host, json_put_array(saved, "files"), err) < 0)
        return -1;
    struct error boost_works_without;
    if (cpu_clock_save(device, saved, &boost_works_without) < 0)
        json_object_del(saved, SAVED_POLICIES);
    return 0;
}

/* Some drivers answer a change of boost by resetting scaling_max_freq, which intel_pstate does not.
 * These are the limits to put back: those that somebody has set, and with `usual`, the saved ones
 * of the other policies. */
static json_t *limits_to_keep(const struct host *host, const json_t *saved, bool usual)
{
    const json_t *policies = json_object_get(saved, SAVED_POLICIES);
    json_t *files = json_array();
    if (inverted(json_array_get(json_object_get(saved, "files"), 0)))
        return files;
    for (size_t i = 0; i < json_array_size(policies); i++) {
        const json_t *policy = json_array_get(policies, i);
        const char *folder = json_get_text(policy, "folder");
        int64_t max_khz = host_integer(host, 0, "%s/scaling_max_freq", folder);
        bool chosen = max_khz < host_integer(host, 0, "%s/cpuinfo_max_freq", folder) ||
                      max_khz == host_integer(host, 0, "%s/scaling_min_freq", folder);
        if (!max_khz || (!chosen && !usual))
            continue;
        json_t *file = json_append_object(files);
        json_put_text(file, "folder", folder);
        json_put_integer(file, "khz", chosen ? max_khz : json_get_integer(policy, "max_khz"));
    }
    return files;
}

static int keep_limits(const struct host *host, const json_t *files, struct error *err)
{
    int result = 0;
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        result |= sysfs_write_number(host, json_get_text(file, "folder"), "scaling_max_freq",
                                     json_get_integer(file, "khz"), err);
    }
    return result;
}

static int boost_set(const struct knob_device *device, const json_t *saved, double on,
                     struct error *err)
{
    AUTO(drop_json) json_t *limits = limits_to_keep(device->host, saved, false);
    const json_t *files = json_object_get(saved, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        if (sysfs_set(device->host, json_get_text(file, "folder"), json_get_text(file, "name"),
                      (on != 0) != inverted(file), 0, err) < 0)
            return -1;
    }
    return keep_limits(device->host, limits, err);
}

static int boost_restore(const struct knob_device *device, const json_t *saved, struct error *err)
{
    AUTO(drop_json) json_t *limits = limits_to_keep(device->host, saved, true);
    int result = sysfs_restore(device->host, json_object_get(saved, "files"), err);
    return result | keep_limits(device->host, limits, err);
}

const struct knob_ops cpu_boost_knob = {boost_range, boost_save, boost_set, boost_restore};
