#include "campaign/starter.h"

#include "base/text.h"

static void add_probes(json_t *plan, const char *duration)
{
    static const char *const suite[][2] = {{"cpu", "flops"}, {"memory", "triad"}};
    json_t *benchmarks = json_put_array(plan, "benchmarks");
    for (size_t i = 0; i < COUNT_OF(suite); i++) {
        json_t *benchmark = json_append_object(benchmarks);
        json_put_text(benchmark, "name", suite[i][0]);
        json_put_text(benchmark, "probe", suite[i][1]);
        json_put_text(benchmark, "duration", duration);
    }
}

json_t *starter_suite(void)
{
    json_t *plan = json_document();
    add_probes(plan, "3s");
    return plan;
}

/* Adds the partition if it is up and has a node that the others lack. */
static void add_if_useful(const struct inventory *inventory, const struct partition *partition,
                          bool *covered, json_t *names)
{
    bool useful = false;
    for (size_t i = 0; partition->up && i < inventory->node_count; i++) {
        if (!covered[i] && strlist_has(&inventory->nodes[i].partitions, partition->name))
            useful = covered[i] = true;
    }
    if (useful)
        json_array_append_new(names, json_text(partition->name));
}

int starter_plan(const struct scheduler_ops *ops, json_t **out, struct error *err)
{
    AUTO(drop_inventory) struct inventory inventory = {0};
    AUTO(drop_memory) char *cluster = NULL;
    if (ops->inventory(false, &inventory, err) < 0 || ops->cluster_name(&cluster, err) < 0)
        return -1;
    AUTO(drop_memory) bool *covered = xcalloc(inventory.node_count, sizeof *covered);
    AUTO(drop_json) json_t *partitions = json_array();
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < inventory.partition_count; i++)
            if (pass == 1 || inventory.partitions[i].is_default)
                add_if_useful(&inventory, &inventory.partitions[i], covered, partitions);

    *out = json_document();
    json_put_text(*out, "cluster", cluster);
    json_put_text(*out, "scheduler", ops->name);
    if (json_array_size(partitions))
        json_object_set(*out, "partitions", partitions);
    add_probes(*out, "10s");
    return 0;
}
