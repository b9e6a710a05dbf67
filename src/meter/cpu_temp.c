/* The temperature of each CPU package, from hwmon's coretemp (Intel) and k10temp (AMD). */
#include <string.h>

#include "base/clock.h"
#include "meter/meter.h"

#define HWMON "sys/class/hwmon"

struct sensors {
    int *fds; /* one for each channel */
    size_t count;
};

/* How well a label stands for the whole package; 0 for not at all. Tctl can carry an offset of up
 * to 27 degrees, and the kernel offers Tdie on just those CPUs. */
static int label_rank(const char *label)
{
    if (!label)
        return 0;
    if (str_starts(label, "Package id") || str_equal(label, "Tdie"))
        return 2;
    return str_equal(label, "Tctl");
}

/* The path of the package's sensor, or NULL if this is no CPU or has none. */
static char *find_sensor(const struct host *host, const char *device)
{
    AUTO(drop_memory) char *folder = xformat(HWMON "/%s", device);
    AUTO(drop_memory) char *driver = host_line(host, "%s/name", folder);
    if (!str_equal(driver, "coretemp") && !str_equal(driver, "k10temp"))
        return NULL;
    AUTO(drop_strlist) struct strlist files = {0};
    host_list(host, folder, "temp", &files);
    char *best = NULL;
    int best_rank = 0;
    for (size_t i = 0; best_rank < 2 && i < files.count; i++) {
        const char *file = files.items[i];
        if (!str_ends(file, "_input"))
            continue;
        AUTO(drop_memory) char *label =
            host_line(host, "%s/%.*s_label", folder, (int)strcspn(file, "_"), file);
        /* Older k10temp has a single sensor and no label. */
        int rank = !label && str_equal(driver, "k10temp") ? 1 : label_rank(label);
        if (rank > best_rank) {
            free(best);
            best = xformat("%s/%s", folder, file);
            best_rank = rank;
        }
    }
    return best;
}

static int temp_open(const struct meter_request *request, struct meters *out, struct error *err)
{
    const struct host *host = request->host;
    AUTO(drop_strlist) struct strlist devices = {0};
    host_list(host, HWMON, "hwmon", &devices);
    struct meter *meter = NULL;
    for (size_t i = 0; i < devices.count; i++) {
        AUTO(drop_memory) char *path = find_sensor(host, devices.items[i]);
        if (!path)
            continue;
        int fd = host_open_file(host, path, err);
        if (fd < 0)
            return -1;
        if (!meter)
            meter = meters_add(out, &cpu_temp_meter, xcalloc(1, sizeof(struct sensors)));
        struct sensors *sensors = meter->state;
        AUTO(drop_memory) char *name = xformat("%zu", sensors->count);
        meter_add_channel(meter, name, SCOPE_PACKAGE, (unsigned)sensors->count);
        *APPEND(sensors->fds, sensors->count) = fd;
    }
    if (!meter) {
        error_set(err, ERR_UNAVAILABLE, "no CPU package sensor in '%s/" HWMON "'", host->root);
        return error_hint(err, "modprobe coretemp (Intel) or k10temp (AMD)");
    }
    meter->min_period_ns = 100 * NS_PER_MS;
    meter->max_period_ns = NS_PER_S;
    return 0;
}

static int temp_read(struct meter *meter, int64_t now_mono_ns, struct reading *out,
                     struct error *err)
{
    (void)now_mono_ns;
    const struct sensors *sensors = meter->state;
    int result = 0;
    for (size_t i = 0; i < sensors->count; i++) {
        uint64_t temp_mc;
        if (fd_read_u64(sensors->fds[i], &temp_mc, err) < 0)
            result = error_wrap(err, "sensor %zu", i);
        else
            out[i].temp_c = (double)temp_mc / 1e3;
    }
    return result;
}

static void temp_close(struct meter *meter)
{
    struct sensors *sensors = meter->state;
    for (size_t i = 0; i < sensors->count; i++)
        close(sensors->fds[i]);
    free(sensors->fds);
    free(sensors);
}

const struct meter_ops cpu_temp_meter = {
    .name = "cpu-temp",
    .open = temp_open,
    .read = temp_read,
    .close = temp_close,
};
