#include "campaign/starter.h"

#include "base/text.h"

/* The optional ones are passed over where there is no GPU, no meter, no local disk or no partner.
 * `idle` comes first, before the others have warmed the node. */
static void add_probes(json_t *plan, const char *duration)
{
    static const struct {
        const char *name, *probe;
        bool optional;
    } suite[] = {
        {"idle", "idle", true},       {"cpu", "flops", false},           {"memory", "triad", false},
        {"gpu", "gpu-gemm", true},    {"gpu-memory", "gpu-triad", true}, {"disk", "disk", true},
        {"network", "network", true},
    };
    json_t *benchmarks = json_put_array(plan, "benchmarks");
    for (size_t i = 0; i < COUNT_OF(suite); i++) {
        json_t *benchmark = json_append_object(benchmarks);
        json_put_text(benchmark, "name", suite[i].name);
        json_put_text(benchmark, "probe", suite[i].probe);
        json_put_text(benchmark, "duration", duration);
        if (suite[i].optional)
            json_put_bool(benchmark, "optional", true);
    }
}

json_t *starter_suite(void)
{
    json_t *plan = json_document();
    add_probes(plan, "3s");
    json_t *benchmarks = json_object_get(plan, "benchmarks");
    for (size_t i = 0; i < json_array_size(benchmarks); i++) {
        json_t *benchmark = json_array_get(benchmarks, i);
        if (str_equal(json_get_text(benchmark, "probe"), "disk"))
            json_object_set_new(benchmark, "options", json_pack("{ss}", "size", "512MiB"));
    }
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
