#include "demo/campaigns.h"

#include "demo/faults.h"
#include "store/journal.h"

int demo_plan(const struct demo *demo, const char *nodes, struct plan *out, struct error *err)
{
    static const char *const suite[][2] = {
        {"flops", "flops"}, {"memory", "triad"}, {"gemm", "gpu-gemm"}, {"fabric", "network"}};
    AUTO(drop_json) json_t *json =
        json_pack("{ss ss s[ss] sI s{s{}}}", "cluster", DEMO_CLUSTER, "scheduler", "slurm",
                  "partitions", "cpu", "gpu", "seed", (json_int_t)demo->seed, "labels", "rack");
    json_t *racks = json_object_get(json_object_get(json, "labels"), "rack");
    for (size_t i = 0; i < demo->node_count; i++) {
        const struct demo_node *node = &demo->nodes[i];
        const char *others = json_get_text(racks, node->rack);
        json_object_set_new(racks, node->rack,
                            others ? json_sprintf("%s,%s", others, node->name)
                                   : json_text(node->name));
    }
    if (nodes)
        json_put_text(json, "nodes", nodes);
    json_t *benchmarks = json_put_array(json, "benchmarks");
    for (size_t i = 0; i < COUNT_OF(suite); i++)
        json_array_append_new(benchmarks, json_pack("{ss ss ss}", "name", suite[i][0], "probe",
                                                    suite[i][1], "duration", "5m"));
    if (plan_from_json(json, out, err) < 0)
        return -1;
    if (!out->fault_count)
        return 0;
    *err = out->faults[0].error;
    return -1;
}

static void take_inventory(const struct demo *demo, int week, struct inventory *out)
{
    for (size_t i = 0; i < demo->node_count; i++) {
        const struct demo_node *ours = &demo->nodes[i];
        bool drained = fault_is_drained(demo, ours, week);
        struct node *node = APPEND(out->nodes, out->node_count);
        node->name = xstrdup(ours->name);
        node->gpu_count = ours->gpu_count;
        node->condition = drained ? NODE_OUT : NODE_READY;
        node->idle = !drained;
        node->state = xstrdup(drained ? "drained (waiting for a power supply)" : "idle");
        strlist_add(&node->partitions, ours->partition);
        if (!inventory_partition(out, ours->partition))
            *APPEND(out->partitions, out->partition_count) =
                (struct partition){.name = xstrdup(ours->partition), .up = true};
    }
    inventory_settle(out);
}

int demo_campaign_begin(const struct demo *demo, struct plan *plan, int week, int64_t start_utc_ns,
                        struct campaign *out, struct error *err)
{
    out->plan = plan;
    out->workspace = demo->workspace;
    out->cluster = xstrdup(DEMO_CLUSTER);
    out->started_utc_ns = start_utc_ns;
    take_inventory(demo, week, &out->inventory);
    if (roster_make(plan, &out->inventory, &(struct strlist){0}, &out->roster, err) < 0)
        return -1;
    AUTO(drop_memory) char *id =
        xformat("%s-demo%s", time_stamp(start_utc_ns).text, out->sweep ? SWEEP_SUFFIX : "");
    campaign_set_id(out, id);
    campaign_set_context(out);
    out->placement = placement_make(plan, &out->roster, &out->context, (size_t)week);
    return campaign_begin(out, err);
}

static int journal_jobs(const struct campaign *campaign, int64_t end_utc_ns, struct error *err)
{
    AUTO(drop_fd) int fd = journal_open(campaign->folder, err);
    for (size_t i = 0; fd >= 0 && i < campaign->placement.count; i++) {
        const struct placed_job *placed = &campaign->placement.jobs[i];
        AUTO(drop_memory) char *nodes = strlist_join(&placed->job.nodes, ",");
        AUTO(drop_json) json_t *event = json_document();
        json_put_time(event, "time", end_utc_ns);
        json_put_integer(event, "job", (int64_t)placed->job.number);
        json_put_text(event, "state", placed->skipped ? "skipped" : "done");
        json_object_set_new(event, "token",
                            json_sprintf("%s-%zu", campaign->id, placed->job.number));
        json_put_text(event, "nodes", nodes);
        json_put_text(event, "partition", placed->partition->name);
        json_put_text(event, "reason", placed->skipped);
        if (journal_append(fd, event, false, err) < 0)
            return -1;
    }
    return fd < 0 ? -1 : 0;
}

int demo_campaign_finish(const struct campaign *campaign, int64_t end_utc_ns, struct error *err)
{
    AUTO(drop_json) json_t *marker = json_document();
    json_put_time(marker, "time", end_utc_ns);
    if (!campaign->sweep) {
        json_put_bool(marker, "cancelled", false);
        json_put_bool(marker, "complete", true);
    }
    if (journal_jobs(campaign, end_utc_ns, err) < 0)
        return -1;
    return demo_write_json(campaign->folder, FINISHED_FILE, marker, err);
}
