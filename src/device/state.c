#include "device/state.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/sha256.h"
#include "device/cmdline.h"
#include "device/state_parts.h"

#define DMI "sys/class/dmi/id"
#define NUMA_NODES "sys/devices/system/node"
#define HUGE_PAGES "sys/kernel/mm/hugepages"

static void read_os_release(struct survey *survey)
{
    AUTO(drop_memory) char *text = host_line(survey->host, "etc/os-release");
    AUTO(drop_strlist) struct strlist lines = {0};
    strlist_split(&lines, text ? text : "", "\n");
    for (size_t i = 0; i < lines.count; i++) {
        if (!str_starts(lines.items[i], "PRETTY_NAME="))
            continue;
        char *name = strchr(lines.items[i], '=') + 1;
        if (*name == '"' || *name == '\'') {
            char *end = strrchr(name + 1, *name);
            name++;
            if (end)
                *end = '\0';
        }
        survey_text(survey, "os.release", name);
    }
}

/* The chosen word of "always [madvise] never". */
static void read_transparent(struct survey *survey, const char *key, const char *file)
{
    AUTO(drop_memory) char *line =
        host_line(survey->host, "sys/kernel/mm/transparent_hugepage/%s", file);
    char *chosen = line ? strchr(line, '[') : NULL;
    if (!chosen)
        return;
    chosen[strcspn(chosen, "]")] = '\0';
    survey_text(survey, key, chosen + 1);
}

static void read_huge_pages(struct survey *survey)
{
    survey_prefix(survey, "huge_pages.");
    read_transparent(survey, "transparent", "enabled");
    read_transparent(survey, "defrag", "defrag");
    AUTO(drop_strlist) struct strlist sizes = {0};
    host_list(survey->host, HUGE_PAGES, "hugepages-", &sizes);
    survey_prefix(survey, "huge_pages.reserved_");
    for (size_t i = 0; i < sizes.count; i++)
        survey_count(survey, sizes.items[i] + strlen("hugepages-"),
                     host_integer(survey->host, -1, HUGE_PAGES "/%s/nr_hugepages", sizes.items[i]));
}

static void read_numa(struct survey *survey)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    host_list(survey->host, NUMA_NODES, "node", &nodes);
    survey_prefix(survey, "numa.");
    survey_count(survey, "nodes", nodes.count ? (int64_t)nodes.count : -1);
    survey_count(survey, "balancing",
                 host_integer(survey->host, -1, "proc/sys/kernel/numa_balancing"));
    for (size_t i = 0; i < nodes.count; i++) {
        AUTO(drop_memory) char *folder = xformat(NUMA_NODES "/%s", nodes.items[i]);
        survey_prefix(survey, "numa.%s.", nodes.items[i]);
        survey_file(survey, "cpus", folder, "cpulist");
        int64_t total_kib = survey_labelled(survey, folder, "meminfo", "MemTotal:");
        if (total_kib < INT64_MAX / 1024)
            survey_count(survey, "memory_bytes", total_kib * 1024);
    }
}

static void read_system(struct survey *survey)
{
    survey_file(survey, "system.model", DMI, "product_name");
    survey_file(survey, "bios.vendor", DMI, "bios_vendor");
    survey_file(survey, "bios.version", DMI, "bios_version");
    survey_file(survey, "bios.date", DMI, "bios_date");
    survey_file(survey, "kernel.release", "proc/sys/kernel", "osrelease");
    AUTO(drop_memory) char *cmdline = host_line(survey->host, "proc/cmdline");
    AUTO(drop_memory) char *masked = cmdline_masked(cmdline ? cmdline : "");
    survey_text(survey, "kernel.cmdline", masked);
    read_os_release(survey);
    read_huge_pages(survey);
    read_numa(survey);
}

static void read_ib_port(struct survey *survey, const char *ports, const char *port)
{
    /* "4: ACTIVE" and "200 Gb/sec (4X HDR)" */
    AUTO(drop_memory) char *state = host_line(survey->host, "%s/%s/state", ports, port);
    AUTO(drop_memory) char *rate = host_line(survey->host, "%s/%s/rate", ports, port);
    survey_text(survey, "state", state ? state + strspn(state, "0123456789: ") : NULL);
    survey_text(survey, "rate", rate);
}

static void read_infiniband(struct survey *survey)
{
    AUTO(drop_strlist) struct strlist cards = {0};
    host_list(survey->host, IB_DEVICES, "", &cards);
    for (size_t i = 0; i < cards.count; i++) {
        AUTO(drop_memory) char *card = xformat(IB_DEVICES "/%s", cards.items[i]);
        AUTO(drop_memory) char *folder = xformat("%s/ports", card);
        AUTO(drop_strlist) struct strlist ports = {0};
        survey_prefix(survey, "ib.%s.", cards.items[i]);
        survey_file(survey, "firmware", card, "fw_ver");
        host_list(survey->host, folder, "", &ports);
        for (size_t k = 0; k < ports.count; k++) {
            survey_prefix(survey, "ib.%s.port%s.", cards.items[i], ports.items[k]);
            read_ib_port(survey, folder, ports.items[k]);
        }
    }
}

json_t *state_capture(const struct host *host, const struct gpus *gpus)
{
    json_t *state = json_object();
    survey_node(host, state_read_cpu, state);
    survey_node(host, read_system, state);
    survey_node(host, read_infiniband, state);
    survey_gpus(host, gpus, state_read_gpu, state);
    return state;
}

void state_add_modules(json_t *state, const char *loaded_modules)
{
    AUTO(drop_strlist) struct strlist modules = {0};
    strlist_split(&modules, loaded_modules ? loaded_modules : "", ": \t\n");
    AUTO(drop_memory) char *joined = strlist_join(&modules, " ");
    if (modules.count)
        json_put_text(state, "modules", joined);
}

void state_add_program(json_t *state, const char *path)
{
    /* A pipe would block the open, and a device might never end. */
    struct stat file;
    if (stat(path, &file) < 0 || !S_ISREG(file.st_mode))
        return;
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct sha256_text digest;
    struct error ignored;
    if (fd < 0 || sha256_of_fd(fd, &digest, &ignored) < 0)
        return;
    AUTO(drop_memory) char *name = path_last(path);
    AUTO(drop_memory) char *key = xformat("program.%s.sha256", name);
    json_put_text(state, key, digest.text);
}

json_t *state_document(json_t *state)
{
    AUTO(drop_memory) char *node = host_node_name();
    json_t *document = json_document();
    json_put_text(document, "node", node);
    json_put_time(document, "time", clock_utc_ns());
    json_object_set(document, "state", state);
    return document;
}
