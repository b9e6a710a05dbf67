/* The blade controller's counters on HPE Cray systems: the node, and its CPUs and memory. */
#include "base/clock.h"
#include "meter/counter.h"
#include "meter/meter.h"

#define COUNTERS "sys/cray/pm_counters"
#define REFRESH_NS (100 * NS_PER_MS)

static const struct part {
    const char *name, *prefix;
    enum scope scope;
} parts[] = {
    {"node", "", SCOPE_NODE}, {"cpu", "cpu_", SCOPE_PACKAGE}, {"memory", "memory_", SCOPE_DRAM}};

struct cray {
    struct {
        int energy_fd, power_fd; /* the second may be -1 */
        struct counter counter;
    } channels[COUNT_OF(parts)];
    int startup_fd; /* changes when the controller restarts its counters; may be -1 */
    uint64_t startup;
};

static int open_counter(const struct host *host, const char *prefix, const char *name,
                        struct error *err)
{
    AUTO(drop_memory) char *path = xformat(COUNTERS "/%s%s", prefix, name);
    return host_open_file(host, path, err);
}

static int cray_open(const struct meter_request *request, struct meters *out, struct error *err)
{
    const struct host *host = request->host;
    int node_fd = open_counter(host, "", "energy", err);
    if (node_fd < 0 && err->kind == ERR_DENIED)
        return error_hint(err, "as root: chmod a+r /" COUNTERS "/*");
    if (node_fd < 0)
        return error_hint(err, "only HPE Cray compute nodes have it");
    struct error absent;
    struct cray *cray = xcalloc(1, sizeof *cray);
    cray->startup_fd = open_counter(host, "", "startup", &absent);
    struct meter *meter = meters_add(out, &cray_meter, cray);
    meter->min_period_ns = REFRESH_NS;
    meter->max_period_ns = NS_PER_S;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        int fd = i ? open_counter(host, parts[i].prefix, "energy", &absent) : node_fd;
        if (fd < 0)
            continue;
        cray->channels[meter->channel_count].energy_fd = fd;
        cray->channels[meter->channel_count].power_fd =
            open_counter(host, parts[i].prefix, "power", &absent);
        meter_add_channel(meter, parts[i].name, parts[i].scope, 0)->refresh_ns = REFRESH_NS;
    }
    return 0;
}

/* Each file starts with a whole number of joules or watts. */
static int cray_read(struct meter *meter, int64_t now_mono_ns, struct reading *out,
                     struct error *err)
{
    struct cray *cray = meter->state;
    struct error optional;
    uint64_t startup = cray->startup;
    bool restarted = cray->startup_fd >= 0 &&
                     fd_read_u64(cray->startup_fd, &startup, &optional) == 0 &&
                     startup != cray->startup;
    cray->startup = startup;
    int result = 0;
    for (size_t i = 0; i < meter->channel_count; i++) {
        struct counter *counter = &cray->channels[i].counter;
        if (restarted && counter->started) {
            counter->started = false;
            counter->breaks++;
            result = error_set(err, ERR_SYSTEM, "the blade controller restarted its counters");
        }
        uint64_t value;
        bool read = fd_read_u64(cray->channels[i].energy_fd, &value, err) == 0;
        if (!read || counter_advance(counter, value, now_mono_ns, err) < 0)
            result = error_wrap(err, "%s", meter->channels[i].id);
        if (read)
            out[i].energy_j = (double)counter->total;
        out[i].breaks = counter->breaks;
        int power_fd = cray->channels[i].power_fd;
        if (power_fd >= 0 && fd_read_u64(power_fd, &value, err) < 0)
            result = error_wrap(err, "the power of %s", meter->channels[i].id);
        else if (power_fd >= 0 && value)
            out[i].power_w = (double)value;
    }
    return result;
}

static void cray_close(struct meter *meter)
{
    struct cray *cray = meter->state;
    for (size_t i = 0; i < meter->channel_count; i++) {
        drop_fd(&cray->channels[i].energy_fd);
        drop_fd(&cray->channels[i].power_fd);
    }
    drop_fd(&cray->startup_fd);
    free(cray);
}

const struct meter_ops cray_meter = {
    .name = "cray",
    .metered = true,
    .whole_node = true,
    .open = cray_open,
    .read = cray_read,
    .close = cray_close,
};
