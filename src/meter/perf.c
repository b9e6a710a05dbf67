/* RAPL through perf's power events, for nodes that keep the powercap files for root. */
#include "meter/perf.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "device/topology.h"
#include "meter/counter.h"
#include "meter/meter.h"

#define PMU "sys/bus/event_source/devices/power"

int (*perf_open_stand_in)(const struct perf_event_attr *attributes, int cpu);

struct event {
    int fd;
    double j_per_count;
    struct counter counter; /* the kernel absorbs the hardware's wraps */
};

struct events {
    struct event *items; /* one for each channel */
    size_t count;
};

static const struct domain {
    const char *event, *name;
    enum scope scope;
} domains[] = {
    {"energy-pkg", "package", SCOPE_PACKAGE},
    {"energy-ram", "dram", SCOPE_DRAM},
    {"energy-psys", "psys", SCOPE_PLATFORM},
};

static void perf_close(struct meter *meter)
{
    struct events *events = meter->state;
    for (size_t i = 0; i < events->count; i++)
        close(events->items[i].fd);
    free(events->items);
    free(events);
}

static int open_event(const struct host *host, const struct perf_event_attr *attributes,
                      unsigned cpu, struct error *err)
{
    if (host->faked && !perf_open_stand_in) {
        error_set(err, ERR_UNAVAILABLE, "perf events are not opened under RACKDYNO_SYSROOT");
        return error_hint(err, "unset it");
    }
    int fd = perf_open_stand_in
                 ? perf_open_stand_in(attributes, (int)cpu)
                 : (int)syscall(SYS_perf_event_open, attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0)
        return fd;
    error_from_errno(err, errno, "cannot open perf's power event on CPU %u", cpu);
    if (err->kind == ERR_DENIED)
        return error_hint(err, "as root: sysctl kernel.perf_event_paranoid=0");
    return error_hint(err, "use a kernel and a container that allow perf_event_open");
}

/* AMD has one counter for each package, but Linux 6.10 offers it once for each of its dies. */
static bool dies_share_counter(const struct host *host)
{
    AUTO(drop_memory) char *cpuinfo = host_line(host, "proc/cpuinfo");
    return cpuinfo && (strstr(cpuinfo, "AuthenticAMD") || strstr(cpuinfo, "HygonGenuine"));
}

/* Adds nothing if this CPU model lacks the domain. */
static int add_domain(const struct host *host, const struct domain *domain, const struct cpus *cpus,
                      struct meter *meter, struct error *err)
{
    AUTO(drop_memory) char *code = host_line(host, PMU "/events/%s", domain->event);
    AUTO(drop_memory) char *scale = host_line(host, PMU "/events/%s.scale", domain->event);
    int64_t type = host_integer(host, -1, PMU "/type");
    double j_per_count = 0;
    if (!code)
        return 0;
    if (type < 0 || !str_starts(code, "event=") || !scale ||
        parse_number(scale, &j_per_count, err) < 0 || j_per_count <= 0)
        return error_set(err, ERR_SYSTEM, "cannot understand '%s/" PMU "/events/%s'", host->root,
                         domain->event);
    struct perf_event_attr attributes = {.type = (uint32_t)type,
                                         .size = sizeof attributes,
                                         .config = strtoull(code + strlen("event="), NULL, 0)};
    struct events *events = meter->state;
    for (size_t i = 0; i < cpus->count; i++) {
        unsigned cpu = cpus->ids[i];
        unsigned socket = (unsigned)host_integer(
            host, (int64_t)i, "sys/devices/system/cpu/cpu%u/topology/physical_package_id", cpu);
        /* The mask has one CPU for each package, or for each die where they count apart. */
        unsigned die = 0;
        for (size_t k = 0; k < meter->channel_count; k++)
            die += meter->channels[k].scope == domain->scope && meter->channels[k].place == socket;
        if (die && dies_share_counter(host))
            continue;
        int fd = open_event(host, &attributes, cpu, err);
        if (fd < 0)
            return -1;
        *APPEND(events->items, events->count) =
            (struct event){.fd = fd, .j_per_count = j_per_count};
        AUTO(drop_memory) char *name = die ? xformat("%s-%u-die-%u", domain->name, socket, die)
                                           : xformat("%s-%u", domain->name, socket);
        meter_add_channel(meter, name, domain->scope, socket)->refresh_ns = NS_PER_MS;
    }
    return 0;
}

static int perf_open(const struct meter_request *request, struct meters *out, struct error *err)
{
    const struct host *host = request->host;
    AUTO(drop_memory) char *mask = host_line(host, PMU "/cpumask");
    AUTO(drop_cpus) struct cpus cpus = {0};
    if (mask && cpus_parse(mask, &cpus, err) < 0) {
        err->kind = ERR_SYSTEM;
        return error_wrap(err, "'%s/" PMU "/cpumask'", host->root);
    }
    AUTO(drop_meter) struct meter meter = {
        .ops = &perf_meter, .max_period_ns = NS_PER_S, .state = xcalloc(1, sizeof(struct events))};
    for (size_t i = 0; i < COUNT_OF(domains); i++)
        if (add_domain(host, &domains[i], &cpus, &meter, err) < 0)
            return -1;
    if (!meter.channel_count) {
        error_set(err, ERR_UNAVAILABLE, "no power event in '%s/" PMU "'", host->root);
        return error_hint(err, "on an Intel or AMD machine, modprobe rapl");
    }
    *APPEND(out->items, out->count) = meter;
    meter = (struct meter){0};
    return 0;
}

static int perf_read(struct meter *meter, int64_t now_mono_ns, struct reading *out,
                     struct error *err)
{
    struct events *events = meter->state;
    int result = 0;
    for (size_t i = 0; i < events->count; i++) {
        struct event *event = &events->items[i];
        uint64_t count;
        ssize_t length = read(event->fd, &count, sizeof count);
        if (length != sizeof count) {
            result = error_from_errno(err, length < 0 ? errno : EIO, "cannot read %s",
                                      meter->channels[i].id);
            continue;
        }
        if (counter_advance(&event->counter, count, now_mono_ns, err) < 0)
            result = -1;
        out[i].energy_j = (double)event->counter.total * event->j_per_count;
        out[i].breaks = event->counter.breaks;
    }
    return result;
}

const struct meter_ops perf_meter = {
    .name = "perf",
    .metered = true,
    .stands_in_for = &rapl_meter,
    .open = perf_open,
    .read = perf_read,
    .close = perf_close,
};
