#include "device/topology.h"

#include <ctype.h>
#include <errno.h>
#include <sched.h>

#include "base/quantity.h"

#define CPU_FOLDER "sys/devices/system/cpu/cpu%u"

void drop_cpus(struct cpus *cpus)
{
    free(cpus->ids);
    *cpus = (struct cpus){0};
}

void cpus_add(struct cpus *cpus, unsigned id)
{
    *APPEND(cpus->ids, cpus->count) = id;
}

bool cpus_has(const struct cpus *cpus, unsigned id)
{
    for (size_t i = 0; i < cpus->count; i++)
        if (cpus->ids[i] == id)
            return true;
    return false;
}

static bool read_id(const char **cursor, unsigned *id)
{
    if (!isdigit((unsigned char)**cursor))
        return false;
    char *end;
    unsigned long value = strtoul(*cursor, &end, 10);
    *cursor = end;
    *id = (unsigned)value;
    return value < CPU_ID_LIMIT;
}

static bool read_range(const char **cursor, unsigned *first, unsigned *last)
{
    if (!read_id(cursor, first))
        return false;
    *last = *first;
    if (**cursor != '-')
        return true;
    ++*cursor;
    return read_id(cursor, last) && *last >= *first;
}

int cpus_parse(const char *text, struct cpus *out, struct error *err)
{
    for (const char *cursor = text; *cursor;) {
        unsigned first;
        unsigned last;
        bool separated = cursor == text || *cursor++ == ',';
        if (!separated || !read_range(&cursor, &first, &last) || out->count >= CPU_ID_LIMIT)
            return error_set(err, ERR_INPUT, "'%s' is not a list of CPUs such as 0-3,8", text);
        for (unsigned id = first; id <= last; id++)
            cpus_add(out, id);
    }
    return 0;
}

char *cpus_format(const struct cpus *cpus)
{
    AUTO(drop_memory) bool *member = xcalloc(CPU_ID_LIMIT + 1, sizeof *member);
    for (size_t i = 0; i < cpus->count; i++)
        member[cpus->ids[i]] = true;
    struct text list = {0};
    for (unsigned id = 0; id < CPU_ID_LIMIT; id++) {
        if (!member[id])
            continue;
        if (id == 0 || !member[id - 1])
            text_format(&list, "%s%u", list.length ? "," : "", id);
        else if (!member[id + 1])
            text_format(&list, "-%u", id);
    }
    return text_take(&list);
}

/* A cpu_set_t holds 1024 CPUs, and a kernel with more refuses a mask that short. */
#define MASK_BYTES CPU_ALLOC_SIZE(CPU_ID_LIMIT)

int cpus_allowed(struct cpus *out, struct error *err)
{
    AUTO(drop_memory) cpu_set_t *mask = xcalloc(1, MASK_BYTES);
    if (sched_getaffinity(0, MASK_BYTES, mask) < 0)
        return error_from_errno(err, errno, "cannot read the set of allowed CPUs");
    for (unsigned id = 0; id < CPU_ID_LIMIT; id++)
        if (CPU_ISSET_S(id, MASK_BYTES, mask))
            cpus_add(out, id);
    return 0;
}

int cpus_bind(const struct cpus *cpus, struct error *err)
{
    AUTO(drop_memory) cpu_set_t *mask = xcalloc(1, MASK_BYTES);
    for (size_t i = 0; i < cpus->count; i++)
        CPU_SET_S(cpus->ids[i], MASK_BYTES, mask);
    if (sched_setaffinity(0, MASK_BYTES, mask) == 0)
        return 0;
    int code = errno;
    AUTO(drop_memory) char *list = cpus_format(cpus);
    return error_from_errno(err, code, "cannot bind to CPU%s %s", plural(cpus->count), list);
}

/* The lowest CPU of a sysfs list, which names the thing that they share; else `fallback`. */
static unsigned first_of(const char *list, unsigned fallback)
{
    unsigned id;
    return list && read_id(&list, &id) ? id : fallback;
}

struct cpu_place topology_locate(const struct host *host, unsigned cpu)
{
    /* core_id will not do: it repeats across the dies of one socket. */
    AUTO(drop_memory)
    char *siblings = host_line(host, CPU_FOLDER "/topology/thread_siblings_list", cpu);
    return (struct cpu_place){
        .id = cpu,
        .core = first_of(siblings, cpu),
        .socket = host_integer(host, 0, CPU_FOLDER "/topology/physical_package_id", cpu),
    };
}

struct seat {
    struct cpu_place cpu;
    size_t sibling_rank; /* among the chosen CPUs of its core */
    size_t socket_rank;  /* among those of its socket that have the same sibling_rank */
};

static int compare_seats(const void *left, const void *right)
{
    const struct seat *a = left;
    const struct seat *b = right;
    if (a->sibling_rank != b->sibling_rank)
        return a->sibling_rank < b->sibling_rank ? -1 : 1;
    if (a->socket_rank != b->socket_rank)
        return a->socket_rank < b->socket_rank ? -1 : 1;
    return (a->cpu.id > b->cpu.id) - (a->cpu.id < b->cpu.id);
}

size_t topology_spread(const struct host *host, const struct cpus *cpus, struct cpus *order)
{
    AUTO(drop_memory) struct seat *seats = xcalloc(cpus->count, sizeof *seats);
    size_t core_count = 0;
    for (size_t i = 0; i < cpus->count; i++) {
        struct seat *seat = &seats[i];
        seat->cpu = topology_locate(host, cpus->ids[i]);
        for (size_t j = 0; j < i; j++)
            seat->sibling_rank += seats[j].cpu.core == seat->cpu.core;
        for (size_t j = 0; j < i; j++)
            seat->socket_rank += seats[j].cpu.socket == seat->cpu.socket &&
                                 seats[j].sibling_rank == seat->sibling_rank;
        core_count += seat->sibling_rank == 0;
    }
    array_sort(seats, cpus->count, sizeof *seats, compare_seats);
    for (size_t i = 0; i < cpus->count; i++)
        cpus_add(order, seats[i].cpu.id);
    return core_count;
}

/* The size of the cache in `folder`; 0 if it does not count or is among those `seen`. */
static uint64_t new_cache_bytes(const struct host *host, const char *folder, unsigned cpu,
                                struct strlist *seen)
{
    int64_t level = host_integer(host, 0, "%s/level", folder);
    AUTO(drop_memory) char *type = host_line(host, "%s/type", folder);
    if (level < 2 || str_equal(type, "Instruction"))
        return 0;
    AUTO(drop_memory) char *sharers = host_line(host, "%s/shared_cpu_list", folder);
    AUTO(drop_memory) char *size = host_line(host, "%s/size", folder);
    AUTO(drop_memory) char *name = xformat("%u/%lld", first_of(sharers, cpu), (long long)level);
    struct error ignored;
    int64_t bytes;
    if (strlist_has(seen, name) || !size || parse_size_bytes(size, &bytes, &ignored) < 0)
        return 0;
    strlist_add(seen, name);
    return (uint64_t)bytes;
}

uint64_t topology_cache_bytes(const struct host *host, const struct cpus *cpus)
{
    AUTO(drop_strlist) struct strlist seen = {0};
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < cpus->count; i++) {
        AUTO(drop_memory) char *caches = xformat(CPU_FOLDER "/cache", cpus->ids[i]);
        AUTO(drop_strlist) struct strlist names = {0};
        host_list(host, caches, "index", &names);
        for (size_t j = 0; j < names.count; j++) {
            AUTO(drop_memory) char *folder = xformat("%s/%s", caches, names.items[j]);
            total_bytes += new_cache_bytes(host, folder, cpus->ids[i], &seen);
        }
    }
    return total_bytes;
}
