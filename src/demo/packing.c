#include <math.h>

#include "base/file.h"
#include "demo/machine.h"
#include "demo/parts.h"
#include "store/saved.h"
#include "sweep/packing_table.h"

#define TABLE_FILE "packing.csv"
enum { REPEATS = 3 };

/* A job has a serial part, and the jobs share the memory's bandwidth. */
static void add_row(const struct demo *demo, int jobs, int cores, int repeat, struct text *table)
{
    const struct demo_node *node = &demo->nodes[0];
    struct operating_point full = machine_cpu(demo, node, WORK_FLOPS, demo->weeks - 1);
    double share = (double)(jobs * cores) / DEMO_CORES;
    double alone_s = 9600 * (0.04 + 0.96 / cores);
    double busy_share = share * 9600 / cores / alone_s;
    double elapsed_s = alone_s * (1 + 0.9 * pow(busy_share, 3));
    double extra_w = DEMO_SOCKETS * (full.power_w - full.idle_power_w) * pow(busy_share, 0.8);
    double chance = demo_chance(demo, "packing %d %d %d", jobs, cores, repeat);
    text_format(table, "%s,%d,%d,%.1f,%.1f\n", node->name, jobs, cores,
                elapsed_s * (1 + 0.01 * chance),
                machine_wall_w(node, extra_w * (1 - 0.01 * chance)));
}

int demo_packing(const struct demo *demo, struct error *err)
{
    AUTO(drop_text) struct text table = {0};
    text_format(&table, "node,jobs,cores,elapsed_s,power_w\n%s,0,0,,%.1f\n", demo->nodes[0].name,
                machine_wall_w(&demo->nodes[0], 0));
    for (int cores = 4; cores <= 16; cores *= 2)
        for (int jobs = 1; jobs * cores <= DEMO_CORES; jobs *= 2)
            for (int repeat = 0; repeat < REPEATS; repeat++)
                add_row(demo, jobs, cores, repeat, &table);
    AUTO(drop_memory) char *folder = path_join(demo->workspace->root, INPUTS_FOLDER);
    AUTO(drop_memory) char *path = path_join(folder, TABLE_FILE);
    AUTO(drop_packing_data) struct packing_data data = {0};
    AUTO(drop_json) json_t *answer = NULL;
    struct advice_request request = {.objective = OBJECTIVE_EFFICIENCY,
                                     .overhead_w = NAN,
                                     .pue = NAN,
                                     .max_slowdown_pct = NAN,
                                     .power_budget_w = NAN};
    if (demo_write(folder, TABLE_FILE, text_str(&table), err) < 0 ||
        packing_table_read(path, &(struct readout_request){0}, &data, err) < 0 ||
        packing_make(&data, &request, &answer, err) < 0)
        return -1;
    return saved_put(demo->workspace->root, SAVED_FIT, "jobs-per-node", TABLE_FILE, answer, err);
}
