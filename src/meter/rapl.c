/* CPU and memory energy from Linux's powercap files, on Intel and AMD. */
#include <string.h>

#include "base/clock.h"
#include "knob/rapl_relay.h"
#include "meter/counter.h"
#include "meter/meter.h"

#define POWERCAP "sys/class/powercap"
#define UJ_PER_J 1e6

/* No zone draws more than this, which bounds how soon its counter can wrap. */
#define ZONE_LIMIT_W 1000.0
/* The smallest range of any known CPU: 2^32 units of 2^-16 J. */
#define SMALLEST_RANGE_UJ UINT64_C(65532610987)

struct zone {
    int fd; /* -1 if it comes through the relay */
    char *folder, *path;
    struct counter counter;
    /* Some dies show their socket's counter. Each reading that moves is a vote on that. */
    int twin; /* the place of the same kind of zone on this socket's first die, or -1 */
    uint64_t twin_last_uj;
    int64_t mirror_votes;
};

struct rapl {
    struct zone *zones; /* one for each channel */
    size_t count;
    struct rapl_relay relay; /* started by the first zone that is closed to us */
};

static void rapl_close(struct meter *meter)
{
    struct rapl *rapl = meter->state;
    for (size_t i = 0; i < rapl->count; i++) {
        drop_fd(&rapl->zones[i].fd);
        free(rapl->zones[i].folder);
        free(rapl->zones[i].path);
    }
    drop_rapl_relay(&rapl->relay);
    free(rapl->zones);
    free(rapl);
}

static void set_wrap_limits(struct meter *meter, struct counter *counter, int64_t range_uj)
{
    counter->range = range_uj > 0 ? (uint64_t)range_uj : 0;
    double range_j = (double)(counter->range ? counter->range : SMALLEST_RANGE_UJ) / UJ_PER_J;
    int64_t wrap_ns = range_j / ZONE_LIMIT_W > 86400
                          ? 24 * NS_PER_H
                          : (int64_t)(range_j / ZONE_LIMIT_W * (double)NS_PER_S);
    /* Only an emulated counter is small enough to meet these two floors. */
    counter->safe_ns = wrap_ns > 5 * NS_PER_S ? wrap_ns : 5 * NS_PER_S;
    int64_t period_ns = wrap_ns / 4 > 10 * NS_PER_MS ? wrap_ns / 4 : 10 * NS_PER_MS;
    if (period_ns < meter->max_period_ns)
        meter->max_period_ns = period_ns;
}

/* `err` comes in saying that a counter is closed to us. */
static int use_relay(const struct host *host, struct meter *meter, struct error *err)
{
    struct rapl *rapl = meter->state;
    if (rapl->relay.helper.pid)
        return 0;
    if (!helper_rule_installed(host))
        return error_hint(err, SUDO_REMEDY "; or have root open the files to your group: "
                                           "chgrp GROUP /" POWERCAP "/intel-rapl:*/energy_uj, "
                                           "then chmod g+r on the same");
    if (rapl_relay_open(host, &rapl->relay, err) < 0) {
        err->kind = ERR_DENIED;
        return error_wrap(err, "only root may read energy_uj");
    }
    meter->min_period_ns = RELAY_PERIOD_NS;
    return 0;
}

static int add_zone(const struct host *host, struct meter *meter, const char *folder,
                    const char *name, enum scope scope, unsigned socket, struct error *err)
{
    AUTO(drop_memory) char *path = xformat(POWERCAP "/%s/energy_uj", folder);
    int fd = host_open_file(host, path, err);
    if (fd < 0 && err->kind != ERR_DENIED) {
        /* The node does have RAPL, so this must not pass quietly as its absence. */
        err->kind = ERR_SYSTEM;
        return -1;
    }
    if (fd < 0 && use_relay(host, meter, err) < 0)
        return -1;
    struct rapl *rapl = meter->state;
    struct zone zone = {.fd = fd,
                        .folder = xstrdup(folder),
                        .path = xformat("%s/%s", host->root, path),
                        .twin = -1};
    set_wrap_limits(meter, &zone.counter,
                    host_integer(host, 0, POWERCAP "/%s/max_energy_range_uj", folder));
    bool name_taken = false;
    for (size_t i = 0; i < meter->channel_count && i < rapl->count; i++) {
        const struct channel *earlier = &meter->channels[i];
        name_taken = name_taken || str_equal(earlier->id + strlen("rapl/"), name);
        if (zone.twin < 0 && earlier->scope == scope && earlier->place == socket)
            zone.twin = (int)i;
    }
    AUTO(drop_memory) char *unique = xformat("%s%s", name, name_taken ? strchr(folder, ':') : "");
    meter_add_channel(meter, unique, scope, socket)->refresh_ns = NS_PER_MS;
    *APPEND(rapl->zones, rapl->count) = zone;
    return 0;
}

/* "core" and "uncore" are parts of the package, and on AMD "core" is a single core. "dram" is
 * listed under the package but is not part of it. */
static int add_package(const struct host *host, struct meter *meter, const struct strlist *folders,
                       const char *folder, const char *name, struct error *err)
{
    const char *number = name + strlen("package-");
    unsigned socket = (unsigned)strtoul(number, NULL, 10);
    if (add_zone(host, meter, folder, name, SCOPE_PACKAGE, socket, err) < 0)
        return -1;
    AUTO(drop_memory) char *prefix = xformat("%s:", folder);
    AUTO(drop_memory) char *dram = xformat("dram-%s", number);
    for (size_t i = 0; i < folders->count; i++) {
        if (!str_starts(folders->items[i], prefix))
            continue;
        AUTO(drop_memory) char *part = host_line(host, POWERCAP "/%s/name", folders->items[i]);
        if (str_equal(part, "dram") &&
            add_zone(host, meter, folders->items[i], dram, SCOPE_DRAM, socket, err) < 0)
            return -1;
    }
    return 0;
}

static int rapl_open(const struct meter_request *request, struct meters *out, struct error *err)
{
    const struct host *host = request->host;
    /* The colon leaves out intel-rapl-mmio, a second view of the same package. */
    AUTO(drop_strlist) struct strlist folders = {0};
    host_list(host, POWERCAP, "intel-rapl:", &folders);
    AUTO(drop_meter) struct meter meter = {
        .ops = &rapl_meter, .max_period_ns = NS_PER_S, .state = xcalloc(1, sizeof(struct rapl))};
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        if (strchr(folder, ':') != strrchr(folder, ':'))
            continue;
        AUTO(drop_memory) char *name = host_line(host, POWERCAP "/%s/name", folder);
        if (!name)
            return error_set(err, ERR_SYSTEM, "cannot read '%s/" POWERCAP "/%s/name'", host->root,
                             folder);
        if (str_starts(name, "package-") &&
            add_package(host, &meter, &folders, folder, name, err) < 0)
            return -1;
        struct error skipped;
        if (str_starts(name, "psys") &&
            add_zone(host, &meter, folder, name, SCOPE_PLATFORM, (unsigned)i, &skipped) < 0)
            strlist_adopt(&out->warnings, error_sentence(&skipped));
    }
    if (!meter.channel_count) {
        error_set(err, ERR_UNAVAILABLE, "no RAPL zone in '%s/" POWERCAP "'", host->root);
        return error_hint(err, "on an Intel or AMD machine, modprobe intel_rapl_msr "
                               "(virtual machines and most containers hide RAPL)");
    }
    *APPEND(out->items, out->count) = meter;
    meter = (struct meter){0};
    return 0;
}

static int read_counter(const struct rapl *rapl, const struct zone *zone, bool again,
                        uint64_t *out_uj, struct error *err)
{
    return rapl->relay.helper.pid ? rapl_relay_value(&rapl->relay, zone->folder, again, out_uj, err)
                                  : fd_read_u64(zone->fd, out_uj, err);
}

/* A mirror lies between its twin's values just before and just after, however slowly we read. */
static int read_zone(const struct rapl *rapl, struct zone *zone, uint64_t *raw_uj,
                     struct error *err)
{
    struct error twin_reports_this;
    uint64_t before_uj = 0;
    uint64_t after_uj = 0;
    const struct zone *twin = zone->twin >= 0 ? &rapl->zones[zone->twin] : NULL;
    bool comparing = twin && read_counter(rapl, twin, false, &before_uj, &twin_reports_this) == 0;
    if (read_counter(rapl, zone, false, raw_uj, err) < 0)
        return -1;
    if (!comparing || read_counter(rapl, twin, true, &after_uj, &twin_reports_this) < 0)
        return 0;
    bool moved = *raw_uj != zone->counter.last || after_uj != zone->twin_last_uj;
    if (zone->counter.started && moved && before_uj <= after_uj)
        zone->mirror_votes += before_uj <= *raw_uj && *raw_uj <= after_uj ? 1 : -1;
    zone->twin_last_uj = after_uj;
    return 0;
}

static int rapl_read(struct meter *meter, int64_t now_mono_ns, struct reading *out,
                     struct error *err)
{
    struct rapl *rapl = meter->state;
    if (rapl->relay.helper.pid && rapl_relay_fetch(&rapl->relay, err) < 0)
        return -1;
    int result = 0;
    for (size_t i = 0; i < rapl->count; i++) {
        struct zone *zone = &rapl->zones[i];
        uint64_t raw_uj;
        bool read = read_zone(rapl, zone, &raw_uj, err) == 0;
        if (!read || counter_advance(&zone->counter, raw_uj, now_mono_ns, err) < 0)
            result = error_wrap(err, "'%s'", zone->path);
        if (read)
            out[i].energy_j = (double)zone->counter.total / UJ_PER_J;
        out[i].breaks = zone->counter.breaks;
        out[i].mirrored = zone->mirror_votes > 0;
    }
    return result;
}

const struct meter_ops rapl_meter = {
    .name = "rapl",
    .metered = true,
    .open = rapl_open,
    .read = rapl_read,
    .close = rapl_close,
};
