/* The clock and the power cap of an AMD GPU, through sysfs.
 *
 * A GPU with a continuous range gets a ceiling, since the Instinct drivers refuse a floor that
 * equals it. One with only a table of levels is held at a level. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "device/gpu_amd.h"
#include "knob/backend.h"
#include "knob/sysfs.h"

#define MODE "power_dpm_force_performance_level"
#define LEVELS "pp_dpm_sclk"
#define OVERDRIVE "pp_od_clk_voltage"

enum { LEVEL_LIMIT = 32 };

/* By level number; 0 where there is no such level. */
struct levels {
    double clock_mhz[LEVEL_LIMIT];
    size_t count;
};

/* Reads lines such as "1: 800Mhz *", up to a heading. The deep-sleep line "S:" is no level. Levels
 * that have voltages are of an older overdrive table, in which "1" is not the ceiling. */
static struct levels parse_levels(const char *text)
{
    struct levels levels = {0};
    AUTO(drop_strlist) struct strlist lines = {0};
    strlist_split(&lines, text ? text : "", "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *end;
        unsigned long level = strtoul(lines.items[i], &end, 10);
        if (str_starts(lines.items[i], "S:"))
            continue;
        if (!isdigit((unsigned char)lines.items[i][0]) || *end != ':' || level >= LEVEL_LIMIT ||
            strstr(end, "mV"))
            break;
        levels.clock_mhz[level] = strtod(end + 1, NULL);
        levels.count = level >= levels.count ? level + 1 : levels.count;
    }
    return levels;
}

static struct levels read_levels(const struct host *host, const char *folder)
{
    AUTO(drop_memory) char *text = host_line(host, "%s/" LEVELS, folder);
    return parse_levels(text);
}

/* The floor and the ceiling; none if the GPU has no continuous range. */
static struct levels read_overdrive(const struct host *host, const char *folder)
{
    AUTO(drop_memory) char *text = host_line(host, "%s/" OVERDRIVE, folder);
    const char *section = text ? strstr(text, "OD_SCLK:") : NULL;
    section = section || !text ? section : strstr(text, "GFXCLK:");
    return parse_levels(section ? strchr(section, '\n') : NULL);
}

static char *find_folder(const struct knob_device *device, struct error *err)
{
    char *folder = amd_gpu_folder(device->host, device->gpu->pci_address);
    if (!folder) {
        error_set(err, ERR_UNAVAILABLE, "amdgpu shows no GPU at %s", device->gpu->pci_address);
        error_hint(err, "look for amdgpu messages in the kernel log");
    }
    return folder;
}

static int clock_range(const struct knob_device *device, struct knob_range *out, struct error *err)
{
    AUTO(drop_memory) char *folder = find_folder(device, err);
    if (!folder)
        return -1;
    struct levels levels = read_levels(device->host, folder);
    struct levels span = read_overdrive(device->host, folder);
    if (!levels.count && span.count < 2) {
        error_set(err, ERR_UNAVAILABLE, "no clock in '%s/%s/" LEVELS "'", device->host->root,
                  folder);
        return error_hint(err, "a virtual GPU has none; on a real one, see amdgpu.ppfeaturemask");
    }
    for (size_t i = 0; i < levels.count; i++) {
        out->max = fmax(out->max, levels.clock_mhz[i]);
        if (span.count < 2 && levels.clock_mhz[i] > 0)
            *APPEND(out->steps.items, out->steps.count) = levels.clock_mhz[i];
    }
    if (span.count >= 2) {
        out->min = span.clock_mhz[0] + 1;
        out->max = fmax(out->max, span.clock_mhz[span.count - 1]);
        AUTO(drop_memory) char *mode = host_line(device->host, "%s/" MODE, folder);
        out->current = str_equal(mode, "manual") ? span.clock_mhz[span.count - 1] : NAN;
    }
    return 0;
}

static int clock_save(const struct knob_device *device, json_t *saved, struct error *err)
{
    AUTO(drop_memory) char *folder = find_folder(device, err);
    if (!folder)
        return -1;
    AUTO(drop_memory) char *mode = host_line(device->host, "%s/" MODE, folder);
    if (!mode)
        return error_set(err, ERR_UNAVAILABLE, "cannot read '%s/%s/" MODE "'", device->host->root,
                         folder);
    struct levels span = read_overdrive(device->host, folder);
    json_put_text(saved, "mode", mode);
    json_put_number(saved, "ceiling_mhz", span.count >= 2 ? span.clock_mhz[span.count - 1] : NAN);
    return 0;
}

static int set_mode(const struct host *host, const char *folder, const char *mode,
                    struct error *err)
{
    AUTO(drop_memory) char *before = host_line(host, "%s/" MODE, folder);
    if (str_equal(before, mode))
        return 0;
    if (sysfs_write(host, folder, MODE, mode, err) < 0)
        return -1;
    AUTO(drop_memory) char *after = host_line(host, "%s/" MODE, folder);
    if (str_equal(after, mode))
        return 0;
    error_set(err, ERR_SYSTEM, "'%s/%s/" MODE "' did not become '%s'", host->root, folder, mode);
    return error_hint(err, "look for amdgpu messages in the kernel log");
}

static int set_ceiling(const struct host *host, const char *folder, double clock_mhz,
                       struct error *err)
{
    AUTO(drop_memory) char *command = xformat("s 1 %.0f", clock_mhz);
    if (sysfs_command(host, folder, OVERDRIVE, command, err) < 0)
        return -1;
    return sysfs_command(host, folder, OVERDRIVE, "c", err);
}

/* Allows the levels at that clock, or all of them for NaN. */
static int allow_levels(const struct host *host, const char *folder, double clock_mhz,
                        struct error *err)
{
    struct levels levels = read_levels(host, folder);
    AUTO(drop_text) struct text list = {0};
    for (size_t i = 0; i < levels.count; i++)
        if (isnan(clock_mhz) || levels.clock_mhz[i] == clock_mhz)
            text_format(&list, "%s%zu", list.length ? " " : "", i);
    if (!list.length)
        return error_set(err, ERR_SYSTEM, "'%s/%s/" LEVELS "' has lost the level", host->root,
                         folder);
    return sysfs_command(host, folder, LEVELS, text_str(&list), err);
}

static int clock_set(const struct knob_device *device, const json_t *saved, double clock_mhz,
                     struct error *err)
{
    AUTO(drop_memory) char *folder = find_folder(device, err);
    if (!folder || set_mode(device->host, folder, "manual", err) < 0)
        return -1;
    return isnan(json_get_number(saved, "ceiling_mhz"))
               ? allow_levels(device->host, folder, clock_mhz, err)
               : set_ceiling(device->host, folder, clock_mhz, err);
}

static int clock_restore(const struct knob_device *device, const json_t *saved, struct error *err)
{
    const struct host *host = device->host;
    AUTO(drop_memory) char *folder = find_folder(device, err);
    if (!folder)
        return -1;
    const char *mode = json_get_text(saved, "mode");
    double ceiling_mhz = json_get_number(saved, "ceiling_mhz");
    AUTO(drop_memory) char *now = host_line(host, "%s/" MODE, folder);
    /* Radeons keep a ceiling in every mode, but take a new one only in this. The levels that were
     * allowed cannot be read, so all come back. */
    int result = !str_equal(now, "manual") ? 0
                 : isnan(ceiling_mhz)      ? allow_levels(host, folder, NAN, err)
                                           : set_ceiling(host, folder, ceiling_mhz, err);
    result |= set_mode(host, folder, mode ? mode : "auto", err);
    /* Entering this mode forgets its ceiling. */
    if (str_equal(mode, "perf_determinism") && !isnan(ceiling_mhz))
        result |= set_ceiling(host, folder, ceiling_mhz, err);
    return result;
}

static char *find_hwmon(const struct knob_device *device, struct error *err)
{
    AUTO(drop_memory) char *folder = find_folder(device, err);
    AUTO(drop_memory) char *hwmon = amd_gpu_hwmon(device->host, folder);
    if (device->gpu->second_die) {
        error_set(err, ERR_UNAVAILABLE, "this is the second die of its card");
        error_hint(err, "set it on the GPU before this one, whose cap covers both");
    } else if (hwmon && host_integer(device->host, -1, "%s/power1_cap", hwmon) >= 0) {
        return TAKE(hwmon);
    } else if (folder) {
        error_set(err, ERR_UNAVAILABLE, "the driver offers no power1_cap");
        error_hint(err, "use gpu-clock");
    }
    return NULL;
}

static int cap_range(const struct knob_device *device, struct knob_range *out, struct error *err)
{
    const struct host *host = device->host;
    AUTO(drop_memory) char *hwmon = find_hwmon(device, err);
    int64_t max_uw;
    if (!hwmon || sysfs_read(host, hwmon, "power1_cap_max", &max_uw, err) < 0)
        return -1;
    int64_t min_uw = host_integer(host, 0, "%s/power1_cap_min", hwmon);
    int64_t default_uw = host_integer(host, 0, "%s/power1_cap_default", hwmon);
    out->max = (double)max_uw / UW_PER_W;
    /* Many give 0 as their least, which is far below their idle power. */
    out->min = min_uw > 0 ? (double)min_uw / UW_PER_W : ceil(out->max / 5);
    out->current = (double)host_integer(host, 0, "%s/power1_cap", hwmon) / UW_PER_W;
    out->standard = default_uw > 0 ? (double)default_uw / UW_PER_W : NAN;
    return 0;
}

static int cap_save(const struct knob_device *device, json_t *saved, struct error *err)
{
    AUTO(drop_memory) char *hwmon = find_hwmon(device, err);
    int64_t cap_uw;
    if (!hwmon || sysfs_read(device->host, hwmon, "power1_cap", &cap_uw, err) < 0)
        return -1;
    json_put_number(saved, "limit_w", (double)cap_uw / UW_PER_W);
    return 0;
}

/* The driver keeps whole watts. */
static int cap_set(const struct knob_device *device, const json_t *saved, double power_w,
                   struct error *err)
{
    (void)saved;
    AUTO(drop_memory) char *hwmon = find_hwmon(device, err);
    return hwmon ? sysfs_set(device->host, hwmon, "power1_cap", llround(power_w * UW_PER_W),
                             (int64_t)UW_PER_W - 1, err)
                 : -1;
}

static int cap_restore(const struct knob_device *device, const json_t *saved, struct error *err)
{
    return cap_set(device, saved, json_get_number(saved, "limit_w"), err);
}

const struct knob_ops amdgpu_clock_knob = {clock_range, clock_save, clock_set, clock_restore};
const struct knob_ops amdgpu_power_cap_knob = {cap_range, cap_save, cap_set, cap_restore};
