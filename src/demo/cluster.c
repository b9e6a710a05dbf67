#include "demo/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"

struct demo demo_new(const struct workspace *workspace, int64_t seed, size_t node_count, int weeks)
{
    size_t cpu_nodes = node_count - (node_count < 16 ? 4 : node_count / 4);
    size_t cpu_racks = (cpu_nodes + DEMO_RACK_NODES - 1) / DEMO_RACK_NODES;
    struct demo demo = {
        .workspace = workspace,
        .seed = seed,
        .weeks = weeks,
        .day_utc_ns = (clock_utc_ns() / NS_PER_DAY - 1) * NS_PER_DAY,
        .nodes = xcalloc(node_count, sizeof *demo.nodes),
        .node_count = node_count,
        .cpu_node_count = cpu_nodes,
    };
    for (size_t i = 0; i < node_count; i++) {
        struct demo_node *node = &demo.nodes[i];
        bool gpus = i >= cpu_nodes;
        size_t place = gpus ? i - cpu_nodes : i;
        node->partition = gpus ? "gpu" : "cpu";
        node->gpu_count = gpus ? DEMO_GPUS : 0;
        snprintf(node->name, sizeof node->name, "%c%03u", gpus ? 'g' : 'c', (unsigned)place + 1);
        snprintf(node->rack, sizeof node->rack, "rack%u",
                 (unsigned)((gpus ? cpu_racks : 0) + place / DEMO_RACK_NODES + 1));
    }
    return demo;
}

void drop_demo(struct demo *demo)
{
    free(demo->nodes);
    free(demo->bad_link);
    free(demo->spells);
}

const struct demo_node *demo_node_named(const struct demo *demo, const char *name)
{
    const struct demo_node *node = demo->nodes;
    while (!str_equal(node->name, name))
        node++;
    return node;
}

char *demo_pdu_name(const struct demo_node *node)
{
    return xformat("%s-pdu", node->rack);
}

uint64_t demo_sequence(const struct demo *demo, const char *name)
{
    uint64_t state = (uint64_t)demo->seed;
    return hash_string(random_next(&state), name);
}

double demo_chance_next(uint64_t *state)
{
    uint64_t bits = random_next(state);
    uint64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff);
    return (double)sum / (1.5 * 0xffff) - 1;
}

double demo_chance(const struct demo *demo, const char *format, ...)
{
    AUTO(drop_text) struct text name = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&name, format, args);
    va_end(args);
    uint64_t state = demo_sequence(demo, text_str(&name));
    return demo_chance_next(&state);
}

int demo_write(const char *folder, const char *name, const char *text, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(folder, name);
    AUTO(drop_fd) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot create '%s'", path);
    return fd_write_all(fd, text, strlen(text), err) < 0 ? error_wrap(err, "'%s'", path) : 0;
}

int demo_write_json(const char *folder, const char *name, const json_t *json, struct error *err)
{
    AUTO(drop_memory) char *text = json_pretty(json);
    return demo_write(folder, name, text, err);
}
