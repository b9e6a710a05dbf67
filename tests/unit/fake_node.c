#include "fake_node.h"

#include <inttypes.h>

#include "base/env.h"

struct fake_node fake_node_new(void)
{
    AUTO(drop_strlist) struct strlist env = {0};
    env_copy_ours(&env);
    for (size_t i = 0; i < env.count; i++) {
        char *name = env.items[i];
        name[strcspn(name, "=")] = '\0';
        if (str_starts(name, "SLURM") || str_starts(name, "CUDA_") ||
            str_ends(name, "_VISIBLE_DEVICES") || str_starts(name, "FAKE_NVML_") ||
            str_starts(name, "RACKDYNO_"))
            unsetenv(name);
    }
    setenv("RACKDYNO_NVML", FAKES_FOLDER "/libfake_nvml.so", 1);
    char *folder = scratch_new();
    return (struct fake_node){folder, scratch_host(folder)};
}

void drop_fake_node(struct fake_node *node)
{
    drop_host(&node->host);
    drop_scratch(&node->folder);
}

void fake_write(const struct fake_node *node, const char *line, const char *path_format, ...)
{
    AUTO(drop_text) struct text path = {0};
    va_list args;
    va_start(args, path_format);
    text_vformat(&path, path_format, args);
    va_end(args);
    AUTO(drop_memory) char *contents = xformat("%s\n", line);
    scratch_write(node->folder, text_str(&path), contents);
}

void fake_zone(const struct fake_node *node, const char *zone, const char *name,
               const char *range_uj)
{
    fake_write(node, name, "sys/class/powercap/intel-rapl%s/name", zone);
    if (range_uj)
        fake_write(node, range_uj, "sys/class/powercap/intel-rapl%s/max_energy_range_uj", zone);
    fake_energy(node, zone, 0);
}

void fake_energy(const struct fake_node *node, const char *zone, uint64_t energy_uj)
{
    AUTO(drop_memory) char *digits = xformat("%" PRIu64, energy_uj);
    fake_write(node, digits, "sys/class/powercap/intel-rapl%s/energy_uj", zone);
}
