/* The mean clock of the CPUs that we may run on, from cpufreq. */
#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "device/topology.h"
#include "meter/meter.h"

#define CPUS "sys/devices/system/cpu"

/* Each reading takes the next few CPUs in turn, so that its cost does not grow with the node. */
enum { CPUS_PER_READING = 8 };

struct cpu_clock {
    int folder_fd;
    struct cpus cpus;
    size_t next;
};

static int read_cpu(int folder_fd, unsigned cpu, uint64_t *clock_khz, struct error *err)
{
    char path[64];
    snprintf(path, sizeof path, "cpu%u/cpufreq/scaling_cur_freq", cpu);
    AUTO(drop_fd) int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot open '/" CPUS "/%s'", path);
    if (fd_read_u64(fd, clock_khz, err) < 0)
        return error_wrap(err, "'/" CPUS "/%s'", path);
    return *clock_khz ? 0 : error_set(err, ERR_SYSTEM, "'/" CPUS "/%s' reads 0", path);
}

static int clock_open(const struct meter_request *request, struct meters *out, struct error *err)
{
    const struct host *host = request->host;
    AUTO(drop_cpus) struct cpus allowed = {0};
    if (cpus_allowed(&allowed, err) < 0)
        return -1;
    AUTO(drop_fd) int folder_fd = host_open_file(host, CPUS, err);
    struct cpus found = {0};
    for (size_t i = 0; folder_fd >= 0 && i < allowed.count; i++) {
        AUTO(drop_memory) char *path = xformat("cpu%u/cpufreq/scaling_cur_freq", allowed.ids[i]);
        if (faccessat(folder_fd, path, R_OK, 0) == 0)
            cpus_add(&found, allowed.ids[i]);
    }
    if (!found.count) {
        error_set(err, ERR_UNAVAILABLE, "no cpufreq/scaling_cur_freq in '%s/" CPUS "'", host->root);
        return error_hint(err,
                          "let the operating system control the clock in the firmware's settings");
    }
    struct cpu_clock *clock = xcalloc(1, sizeof *clock);
    *clock = (struct cpu_clock){.folder_fd = folder_fd, .cpus = found};
    folder_fd = -1;
    struct meter *meter = meters_add(out, &cpu_clock_meter, clock);
    meter->min_period_ns = 100 * NS_PER_MS;
    meter->max_period_ns = NS_PER_S;
    meter_add_channel(meter, "mean", SCOPE_PACKAGE, 0);
    return 0;
}

static int clock_read(struct meter *meter, int64_t now_mono_ns, struct reading *out,
                      struct error *err)
{
    (void)now_mono_ns;
    struct cpu_clock *clock = meter->state;
    /* A stride spreads each turn over the sockets. */
    size_t stride = (clock->cpus.count + CPUS_PER_READING - 1) / CPUS_PER_READING;
    double sum_khz = 0;
    unsigned count = 0;
    int result = 0;
    for (size_t i = clock->next; i < clock->cpus.count; i += stride) {
        uint64_t clock_khz;
        if (read_cpu(clock->folder_fd, clock->cpus.ids[i], &clock_khz, err) < 0) {
            result = -1;
            continue;
        }
        sum_khz += (double)clock_khz;
        count++;
    }
    clock->next = clock->next + 1 < stride ? clock->next + 1 : 0;
    if (count)
        out->clock_mhz = sum_khz / count / 1e3;
    return result;
}

static void clock_close(struct meter *meter)
{
    struct cpu_clock *clock = meter->state;
    close(clock->folder_fd);
    drop_cpus(&clock->cpus);
    free(clock);
}

const struct meter_ops cpu_clock_meter = {
    .name = "cpu-clock",
    .open = clock_open,
    .read = clock_read,
    .close = clock_close,
};
