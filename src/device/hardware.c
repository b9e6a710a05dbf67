/* The class is stored with every run, and runs are peers only if theirs are equal. Any change to
 * its wording starts every node's history afresh. */
#include "device/hardware.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define GIB (UINT64_C(1) << 30)
#define CPUS "sys/devices/system/cpu"

struct cpu_facts {
    char *model;
    struct strlist sockets, cores; /* a key for each */
};

static void drop_cpu_facts(struct cpu_facts *facts)
{
    free(facts->model);
    drop_strlist(&facts->sockets);
    drop_strlist(&facts->cores);
}

static void read_lines(const struct host *host, const char *path, struct strlist *lines)
{
    AUTO(drop_memory) char *contents = host_line(host, "%s", path);
    strlist_split(lines, contents ? contents : "", "\n");
}

/* The value in "key : value", or NULL if the line has another key or no value. */
static const char *value_of(char *line, const char *key)
{
    if (!str_starts(line, key))
        return NULL;
    char *colon = line + strlen(key) + strspn(line + strlen(key), " \t");
    const char *value = *colon == ':' ? str_trim(colon + 1) : "";
    return value[0] ? value : NULL;
}

static const char *first_value(const struct strlist *lines, const char *key)
{
    const char *value = NULL;
    for (size_t i = 0; !value && i < lines->count; i++)
        value = value_of(lines->items[i], key);
    return value;
}

/* Arm gives numbers and no name. A table of names would change the class whenever it grew. */
static char *read_model(const struct strlist *cpuinfo)
{
    const char *maker = first_value(cpuinfo, "CPU implementer");
    const char *part = first_value(cpuinfo, "CPU part");
    if (maker && part)
        return xformat("Arm %s:%s", maker, part);
    const char *name = first_value(cpuinfo, "model name");
    return xstrdup(name ? name : first_value(cpuinfo, "cpu"));
}

static void count_from_sysfs(const struct host *host, struct cpu_facts *facts)
{
    AUTO(drop_strlist) struct strlist cpus = {0};
    host_list(host, CPUS, "cpu", &cpus);
    for (size_t i = 0; i < cpus.count; i++) {
        /* Core ids repeat between dies and clusters; lists of siblings do not. */
        char *core = host_line(host, CPUS "/%s/topology/thread_siblings_list", cpus.items[i]);
        if (!core)
            continue;
        strlist_adopt(&facts->cores, core);
        int64_t socket =
            host_integer(host, -1, CPUS "/%s/topology/physical_package_id", cpus.items[i]);
        if (socket >= 0)
            strlist_adopt(&facts->sockets, xformat("%" PRId64, socket));
    }
}

static void count_from_cpuinfo(const struct strlist *cpuinfo, struct cpu_facts *facts)
{
    const char *socket = NULL;
    for (size_t i = 0; i < cpuinfo->count; i++) {
        const char *value = value_of(cpuinfo->items[i], "physical id");
        if (value)
            strlist_add(&facts->sockets, socket = value);
        else if (socket && (value = value_of(cpuinfo->items[i], "core id")))
            strlist_adopt(&facts->cores, xformat("%s/%s", socket, value));
    }
}

static void read_cpu_facts(const struct host *host, struct cpu_facts *facts)
{
    AUTO(drop_strlist) struct strlist cpuinfo = {0};
    read_lines(host, "proc/cpuinfo", &cpuinfo);
    facts->model = read_model(&cpuinfo);
    count_from_sysfs(host, facts);
    if (!facts->cores.count)
        count_from_cpuinfo(&cpuinfo, facts);
    strlist_sort_unique(&facts->sockets);
    strlist_sort_unique(&facts->cores);
}

static uint64_t read_memory_bytes(const struct host *host)
{
    AUTO(drop_strlist) struct strlist meminfo = {0};
    read_lines(host, "proc/meminfo", &meminfo);
    const char *total = first_value(&meminfo, "MemTotal");
    uint64_t total_kib = total && isdigit((unsigned char)total[0]) ? strtoull(total, NULL, 10) : 0;
    return total_kib < (UINT64_C(1) << 50) ? total_kib * 1024 : 0;
}

/* The next of 1, 1.5, 2, 3, 4, 6... GiB. MemTotal is what firmware and the kernel leave over, and
 * a node that has lost a DIMM should be judged beside its former peers. */
static double nominal_gib(uint64_t memory_bytes)
{
    uint64_t size = GIB;
    while (size + size / 2 < memory_bytes)
        size *= 2;
    return (double)(memory_bytes <= size ? size : size + size / 2) / (double)GIB;
}

/* "Intel(R) Xeon(R) Gold 6326 CPU @ 2.90GHz" becomes "Xeon Gold 6326". */
static void add_short_model(struct text *class, const char *model)
{
    static const char *const noise[] = {"R", "TM", "Intel", "AMD", "CPU", "Processor"};
    AUTO(drop_memory) char *name = xstrndup(model, strcspn(model, "@"));
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, name, " \t()");
    size_t kept = 0;
    for (size_t i = 0; i < words.count; i++) {
        bool keep = true;
        for (size_t k = 0; k < COUNT_OF(noise); k++)
            keep = keep && strcasecmp(words.items[i], noise[k]) != 0;
        if (keep)
            text_format(class, "%s%s", kept++ ? " " : "", words.items[i]);
    }
    if (!kept)
        text_add(class, model);
}

static char *describe_class(const struct cpu_facts *cpu, uint64_t memory_bytes,
                            const struct gpus *gpus)
{
    struct text class = {0};
    if (cpu->sockets.count)
        text_format(&class, "%zu x ", cpu->sockets.count);
    if (cpu->model)
        add_short_model(&class, cpu->model);
    else
        text_add(&class, "unknown CPU");
    if (cpu->cores.count)
        text_format(&class, ", %zu core%s", cpu->cores.count, plural(cpu->cores.count));
    if (memory_bytes)
        text_format(&class, ", %.10g GiB", nominal_gib(memory_bytes));
    if (gpus && gpus->count)
        text_format(&class, ", %zu x %s", gpus->count,
                    gpus->items[0].model[0] ? gpus->items[0].model : "unknown GPU");
    return text_take(&class);
}

static void put_if_known(json_t *object, const char *key, uint64_t value)
{
    json_object_set_new(object, key, value ? json_integer((json_int_t)value) : json_null());
}

json_t *hardware_describe(const struct host *host, const struct gpus *gpus)
{
    AUTO(drop_cpu_facts) struct cpu_facts cpu = {0};
    read_cpu_facts(host, &cpu);
    uint64_t memory_bytes = read_memory_bytes(host);
    const struct gpu *gpu = gpus && gpus->count ? &gpus->items[0] : NULL;
    AUTO(drop_memory) char *class = describe_class(&cpu, memory_bytes, gpus);

    json_t *hardware = json_object();
    json_put_text(hardware, "cpu_model", cpu.model);
    put_if_known(hardware, "sockets", cpu.sockets.count);
    put_if_known(hardware, "cores", cpu.cores.count);
    put_if_known(hardware, "memory_bytes", memory_bytes);
    json_put_text(hardware, "gpu_model", gpu && gpu->model[0] ? gpu->model : NULL);
    json_object_set_new(hardware, "gpu_count",
                        gpus ? json_integer((json_int_t)gpus->count) : json_null());
    put_if_known(hardware, "gpu_memory_bytes", gpu ? gpu->memory_bytes : 0);
    json_put_text(hardware, "class", class);
    return hardware;
}
