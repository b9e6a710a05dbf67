/* The clock of an Intel CPU's cache and mesh. */
#include <math.h>

#include "knob/backend.h"
#include "knob/sysfs.h"

#define UNCORE "sys/devices/system/cpu/intel_uncore_frequency"
#define STEP_KHZ 100000

static const struct limit_names limit_names = {"min_freq_khz", "max_freq_khz"};

/* With TPMI a write to a package overwrites all its clusters, so the clusters come last. */
static void list_domains(const struct host *host, struct strlist *folders)
{
    AUTO(drop_strlist) struct strlist names = {0};
    host_list(host, UNCORE, "package_", &names);
    host_list(host, UNCORE, "uncore", &names);
    for (size_t i = 0; i < names.count; i++)
        strlist_adopt(folders, xformat(UNCORE "/%s", names.items[i]));
}

static int uncore_range(const struct knob_device *device, struct knob_range *out, struct error *err)
{
    const struct host *host = device->host;
    AUTO(drop_strlist) struct strlist folders = {0};
    list_domains(host, &folders);
    if (!folders.count) {
        error_set(err, ERR_UNAVAILABLE, "the kernel offers no such control");
        return error_hint(err, "on an Intel server, modprobe intel_uncore_frequency");
    }
    int64_t low_khz = STEP_KHZ;
    int64_t high_khz = 127 * STEP_KHZ; /* the register has seven bits */
    for (size_t i = 0; i < folders.count; i++) {
        int64_t min_khz;
        int64_t max_khz;
        if (sysfs_read(host, folders.items[i], "initial_min_freq_khz", &min_khz, err) < 0 ||
            sysfs_read(host, folders.items[i], "initial_max_freq_khz", &max_khz, err) < 0)
            return -1;
        low_khz = min_khz > low_khz ? min_khz : low_khz;
        high_khz = max_khz < high_khz ? max_khz : high_khz;
    }
    for (int64_t clock_khz = low_khz; clock_khz <= high_khz; clock_khz += STEP_KHZ)
        *APPEND(out->steps.items, out->steps.count) = (double)clock_khz / KHZ_PER_MHZ;
    out->current = limits_pinned_mhz(host, limit_names, &folders);
    return 0;
}

static int uncore_save(const struct knob_device *device, json_t *saved, struct error *err)
{
    AUTO(drop_strlist) struct strlist folders = {0};
    list_domains(device->host, &folders);
    return limits_save(device->host, limit_names, &folders, json_put_array(saved, "domains"), err);
}

static int uncore_set(const struct knob_device *device, const json_t *saved, double clock_mhz,
                      struct error *err)
{
    return limits_pin(device->host, limit_names, json_object_get(saved, "domains"),
                      llround(clock_mhz * KHZ_PER_MHZ), err);
}

static int uncore_restore(const struct knob_device *device, const json_t *saved, struct error *err)
{
    return limits_restore(device->host, limit_names, json_object_get(saved, "domains"), err);
}

const struct knob_ops cpu_uncore_knob = {uncore_range, uncore_save, uncore_set, uncore_restore};
