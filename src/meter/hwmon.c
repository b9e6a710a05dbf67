/* ACPI power meters in hwmon: the whole node on most servers, and nested rails on NVIDIA Grace. */
#include <string.h>

#include "base/clock.h"
#include "meter/meter.h"

#define HWMON "sys/class/hwmon"

/* The module holds the socket, which holds the CPU and SysIO rails. */
static const struct rail {
    const char *label, *name;
    enum scope scope;
} rails[] = {
    {"Module Power Socket ", "module", SCOPE_MODULE},
    {"Grace Power Socket ", "grace", SCOPE_PACKAGE},
    {"CPU Power Socket ", "cpu", SCOPE_PLATFORM},
    {"SysIO Power Socket ", "sysio", SCOPE_PLATFORM},
};

static struct channel *add_channel(struct meter *meter, const char *label, size_t number)
{
    for (size_t i = 0; label && i < COUNT_OF(rails); i++) {
        if (!str_starts(label, rails[i].label))
            continue;
        unsigned socket = (unsigned)strtoul(label + strlen(rails[i].label), NULL, 10);
        AUTO(drop_memory) char *name = xformat("%s-%u", rails[i].name, socket);
        return meter_add_channel(meter, name, rails[i].scope, socket);
    }
    /* A rail that we do not know may overlap anything. */
    bool rail = label && strcasestr(label, "socket");
    AUTO(drop_memory) char *name = xformat("%s-%zu", rail ? "rail" : "node", number);
    return meter_add_channel(meter, name, rail ? SCOPE_PLATFORM : SCOPE_NODE, 0);
}

/* Adds nothing if `folder` holds no power meter. */
static int add_meter(const struct host *host, const char *folder, struct meters *out,
                     struct error *err)
{
    AUTO(drop_memory) char *path = xformat("%s/power1_average", folder);
    int fd = host_open_file(host, path, err);
    if (fd < 0)
        return err->kind == ERR_UNAVAILABLE
                   ? 0
                   : error_hint(err, "as root: chmod a+r %s/%s", host->root, path);
    int *state = xcalloc(1, sizeof *state);
    *state = fd;
    struct meter *meter = meters_add(out, &hwmon_meter, state);
    int64_t mean_of_ms = host_integer(host, 0, "%s/power1_average_interval", folder);
    int64_t refresh_ns =
        mean_of_ms > 0 && mean_of_ms <= 3600000 ? mean_of_ms * NS_PER_MS : NS_PER_S;
    /* A reading can be a call to the BMC. */
    meter->min_period_ns = refresh_ns < NS_PER_S ? refresh_ns : NS_PER_S;
    meter->max_period_ns = meter->min_period_ns;
    AUTO(drop_memory) char *label = host_line(host, "%s/power1_oem_info", folder);
    struct channel *channel = add_channel(meter, label, out->count - 1);
    channel->refresh_ns = refresh_ns;
    channel->average_ns = mean_of_ms > 0 && mean_of_ms <= UINT32_MAX ? mean_of_ms * NS_PER_MS : 0;
    return 0;
}

static int hwmon_open(const struct meter_request *request, struct meters *out, struct error *err)
{
    static const char *const places[] = {"", "/device"}; /* it depends on the kernel's version */
    const struct host *host = request->host;
    AUTO(drop_strlist) struct strlist devices = {0};
    host_list(host, HWMON, "hwmon", &devices);
    for (size_t i = 0; i < devices.count; i++) {
        AUTO(drop_memory) char *driver = host_line(host, HWMON "/%s/name", devices.items[i]);
        if (!driver)
            driver = host_line(host, HWMON "/%s/device/name", devices.items[i]);
        size_t before = out->count;
        for (size_t k = 0;
             str_equal(driver, "power_meter") && k < COUNT_OF(places) && out->count == before;
             k++) {
            AUTO(drop_memory) char *folder = xformat(HWMON "/%s%s", devices.items[i], places[k]);
            if (add_meter(host, folder, out, err) < 0)
                return -1;
        }
    }
    if (out->count)
        return 0;
    error_set(err, ERR_UNAVAILABLE, "no ACPI power meter in '%s/" HWMON "'", host->root);
    return error_hint(err, "if the firmware has one, modprobe acpi_power_meter");
}

static int hwmon_read(struct meter *meter, int64_t now_mono_ns, struct reading *out,
                      struct error *err)
{
    (void)now_mono_ns;
    uint64_t power_uw;
    if (fd_read_u64(*(int *)meter->state, &power_uw, err) < 0)
        error_wrap(err, "power1_average");
    /* ACPI's "unknown" is 2^32 - 1 mW, which older kernels pass on. */
    else if (power_uw == 0 || power_uw >= UINT32_MAX * UINT64_C(1000))
        error_set(err, ERR_SYSTEM, "the firmware gives no value in power1_average");
    else
        out->power_w = (double)power_uw / 1e6;
    if (reading_is_gap(out))
        return error_hint(err, "modprobe acpi_ipmi, and turn on power monitoring in the firmware");
    return 0;
}

static void hwmon_close(struct meter *meter)
{
    drop_fd(meter->state);
    free(meter->state);
}

const struct meter_ops hwmon_meter = {
    .name = "hwmon",
    .metered = true,
    .whole_node = true,
    .open = hwmon_open,
    .read = hwmon_read,
    .close = hwmon_close,
};
