/* RAPL's long-term power limit of each package. */
#include <math.h>
#include <string.h>

#include "knob/backend.h"
#include "knob/sysfs.h"

#define POWERCAP "sys/class/powercap"
#define CONSTRAINT_LIMIT 4
/* The driver gives no lower bound, and no package gets down to this share of its rating. */
#define LOWEST_SHARE 0.2

struct zone {
    char folder[80], limit_name[40];
    unsigned constraint;
    unsigned long package;
    unsigned dies; /* that share their package's cap, each with a zone of its own */
};

struct zones {
    struct zone *items;
    size_t count;
};

static void drop_zones(struct zones *zones)
{
    free(zones->items);
}

static bool find_constraint(const struct host *host, struct zone *zone)
{
    for (unsigned i = 0; i < CONSTRAINT_LIMIT; i++) {
        AUTO(drop_memory) char *name = host_line(host, "%s/constraint_%u_name", zone->folder, i);
        zone->constraint = i;
        snprintf(zone->limit_name, sizeof zone->limit_name, "constraint_%u_power_limit_uw", i);
        if (str_equal(name, "long_term") || (!name && !i))
            return host_integer(host, -1, "%s/%s", zone->folder, zone->limit_name) >= 0;
    }
    return false;
}

static int find_zones(const struct host *host, struct zones *zones, struct error *err)
{
    AUTO(drop_strlist) struct strlist names = {0};
    host_list(host, POWERCAP, "intel-rapl:", &names);
    bool lacking = false;
    for (size_t i = 0; i < names.count; i++) {
        struct zone zone = {0};
        snprintf(zone.folder, sizeof zone.folder, POWERCAP "/%s", names.items[i]);
        AUTO(drop_memory) char *name = host_line(host, "%s/name", zone.folder);
        if (!name || !str_starts(name, "package-"))
            continue;
        zone.package = strtoul(name + strlen("package-"), NULL, 10);
        lacking = !find_constraint(host, &zone) || lacking;
        *APPEND(zones->items, zones->count) = zone;
    }
    for (size_t i = 0; i < zones->count; i++)
        for (size_t k = 0; k < zones->count; k++)
            zones->items[i].dies += zones->items[k].package == zones->items[i].package;
    if (zones->count && !lacking)
        return 0;
    error_set(err, ERR_UNAVAILABLE, "the kernel offers no such control");
    return error_hint(err, "on an Intel machine, modprobe intel_rapl_msr; AMD's RAPL has no limit");
}

static int cap_range(const struct knob_device *device, struct knob_range *out, struct error *err)
{
    const struct host *host = device->host;
    AUTO(drop_zones) struct zones zones = {0};
    if (find_zones(host, &zones, err) < 0)
        return -1;
    out->max = INFINITY;
    for (size_t i = 0; i < zones.count; i++) {
        const struct zone *zone = &zones.items[i];
        double w_per_uw = zone->dies / UW_PER_W;
        double limit_w =
            w_per_uw * (double)host_integer(host, 0, "%s/%s", zone->folder, zone->limit_name);
        double rated_w = w_per_uw * (double)host_integer(host, 0, "%s/constraint_%u_max_power_uw",
                                                         zone->folder, zone->constraint);
        double top_w = round(rated_w > 0 ? rated_w : limit_w);
        out->min = fmax(out->min, ceil(top_w * LOWEST_SHARE));
        out->max = fmin(out->max, top_w);
        bool enabled = host_integer(host, 1, "%s/enabled", zone->folder) != 0;
        limit_w = round(limit_w * 1e3) / 1e3;
        out->current = enabled && (!i || limit_w == out->current) ? limit_w : NAN;
        out->standard = rated_w > 0 && (!i || top_w == out->standard) ? top_w : NAN;
    }
    return 0;
}

static int cap_save(const struct knob_device *device, json_t *saved, struct error *err)
{
    const struct host *host = device->host;
    AUTO(drop_zones) struct zones zones = {0};
    json_t *files = json_put_array(saved, "files");
    if (find_zones(host, &zones, err) < 0)
        return -1;
    for (size_t i = 0; i < zones.count; i++) {
        const struct zone *zone = &zones.items[i];
        if (sysfs_save(host, zone->folder, zone->limit_name, files, err) < 0)
            return -1;
        json_put_integer(json_array_get(files, json_array_size(files) - 1), "dies", zone->dies);
        if (host_integer(host, 1, "%s/enabled", zone->folder) == 0 &&
            sysfs_save(host, zone->folder, "enabled", files, err) < 0)
            return -1;
    }
    return 0;
}

static int cap_set(const struct knob_device *device, const json_t *saved, double power_w,
                   struct error *err)
{
    const json_t *files = json_object_get(saved, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        int64_t dies = json_get_integer(file, "dies"); /* absent for "enabled" */
        if (sysfs_set(device->host, json_get_text(file, "folder"), json_get_text(file, "name"),
                      dies ? llround(power_w * UW_PER_W) / dies : 1, dies ? (int64_t)UW_PER_W : 0,
                      err) < 0)
            return -1;
    }
    return 0;
}

static int cap_restore(const struct knob_device *device, const json_t *saved, struct error *err)
{
    return sysfs_restore(device->host, json_object_get(saved, "files"), err);
}

const struct knob_ops cpu_power_cap_knob = {cap_range, cap_save, cap_set, cap_restore};
