#include "campaign/saved_placement.h"

#include "campaign/turns.h"

#define PLACEMENT_FILE "placement.json"

static void put_node(json_t *item, const struct roster_entry *entry)
{
    json_put_text(item, "name", entry->node->name);
    json_put_text(item, "state", entry->node->state);
    json_put_integer(item, "cpu_count", entry->node->cpu_count);
    json_put_integer(item, "gpu_count", entry->node->gpu_count);
    json_put_text(item, "partition", entry->partition ? entry->partition->name : NULL);
    json_put_text(item, "unavailable", entry->unavailable);
}

static void put_job(json_t *item, const struct placed_job *placed)
{
    const struct job *job = &placed->job;
    json_put_integer(item, "round", job->round);
    json_object_set_new(item, "nodes", json_from_strlist(&job->nodes));
    json_put_integer(item, "gpu_count", job->gpu_count);
    json_put_integer(item, "runs", (int64_t)job_run_count(job));
    json_put_text(item, "partition", placed->partition ? placed->partition->name : NULL);
    json_put_text(item, "skipped", placed->skipped);
    json_put_bool(item, "unavailable", placed->unavailable);
    json_t *names = json_put_array(item, "benchmarks");
    for (size_t i = 0; i < job->benchmark_count; i++)
        json_array_append_new(names, json_text(job->benchmarks[i]->name));
}

int saved_placement_write(const struct campaign *campaign, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(campaign->folder, PLACEMENT_FILE);
    AUTO(drop_json) json_t *json = json_document();
    json_put_bool(json, "complete", !campaign->incomplete);
    json_t *partitions = json_put_array(json, "partitions");
    for (size_t i = 0; i < campaign->inventory.partition_count; i++) {
        const struct partition *partition = &campaign->inventory.partitions[i];
        json_t *item = json_append_object(partitions);
        json_put_text(item, "name", partition->name);
        json_put_bool(item, "up", partition->up);
        json_put_integer(item, "longest_job_s", partition->longest_job_ns / NS_PER_S);
    }
    json_t *nodes = json_put_array(json, "nodes");
    for (size_t i = 0; i < campaign->roster.count; i++)
        put_node(json_append_object(nodes), &campaign->roster.entries[i]);
    json_t *jobs = json_put_array(json, "jobs");
    for (size_t i = 0; i < campaign->placement.count; i++)
        put_job(json_append_object(jobs), &campaign->placement.jobs[i]);
    return json_save(path, json, err);
}

static bool read_partitions(const json_t *items, struct inventory *inventory)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        int64_t longest_s = json_get_integer(item, "longest_job_s");
        if (!json_get_text(item, "name") || longest_s < 0 || longest_s > INT64_MAX / NS_PER_S)
            return false;
        *APPEND(inventory->partitions, inventory->partition_count) =
            (struct partition){.name = xstrdup(json_get_text(item, "name")),
                               .up = json_is_true(json_object_get(item, "up")),
                               .longest_job_ns = longest_s * NS_PER_S};
    }
    return true;
}

static const struct partition *partition_of(const struct campaign *campaign, const json_t *item)
{
    const char *name = json_get_text(item, "partition");
    return name ? inventory_partition(&campaign->inventory, name) : NULL;
}

static bool read_nodes(const json_t *items, struct campaign *campaign)
{
    struct inventory *inventory = &campaign->inventory;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (!json_get_text(item, "name"))
            return false;
        *APPEND(inventory->nodes, inventory->node_count) =
            (struct node){.name = xstrdup(json_get_text(item, "name")),
                          .state = xstrdup(json_get_text(item, "state")),
                          .cpu_count = (unsigned)json_get_integer(item, "cpu_count"),
                          .gpu_count = (unsigned)json_get_integer(item, "gpu_count"),
                          .condition = json_get_text(item, "unavailable") ? NODE_OUT : NODE_READY};
    }
    /* Only now do the nodes stay where they are. */
    for (size_t i = 0; i < inventory->node_count; i++) {
        const json_t *item = json_array_get(items, i);
        *APPEND(campaign->roster.entries, campaign->roster.count) =
            (struct roster_entry){.node = &inventory->nodes[i],
                                  .partition = partition_of(campaign, item),
                                  .unavailable = xstrdup(json_get_text(item, "unavailable"))};
    }
    return true;
}

static bool read_job(const json_t *item, struct campaign *campaign)
{
    struct placement *placement = &campaign->placement;
    struct placed_job *placed = APPEND(placement->jobs, placement->count);
    struct job *job = &placed->job;
    AUTO(drop_strlist) struct strlist names = {0};
    placed->partition = partition_of(campaign, item);
    placed->skipped = xstrdup(json_get_text(item, "skipped"));
    placed->unavailable = json_is_true(json_object_get(item, "unavailable"));
    job->context = &campaign->context;
    job->number = placement->count;
    job->round = (int)json_get_integer(item, "round");
    job->gpu_count = (unsigned)json_get_integer(item, "gpu_count");
    json_get_strlist(item, "nodes", &job->nodes);
    json_get_strlist(item, "benchmarks", &names);
    for (size_t i = 0; i < names.count; i++) {
        const struct benchmark *benchmark = plan_find(campaign->plan, names.items[i]);
        if (!benchmark)
            return false;
        *APPEND(job->benchmarks, job->benchmark_count) = benchmark;
    }
    if (job->round != placement->jobs[campaign->round_start].job.round)
        campaign->round_start = placement->count - 1;
    return job->round > 0 && job->nodes.count && names.count;
}

int saved_placement_read(struct campaign *campaign, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(campaign->folder, PLACEMENT_FILE);
    AUTO(drop_json) json_t *json = NULL;
    if (json_load_document(path, CAMPAIGN_FILE_LIMIT_BYTES, &json, err) < 0)
        return -1;
    const json_t *jobs = json_object_get(json, "jobs");
    campaign->incomplete = !json_is_true(json_object_get(json, "complete"));
    bool whole = json_array_size(jobs) &&
                 read_partitions(json_object_get(json, "partitions"), &campaign->inventory) &&
                 read_nodes(json_object_get(json, "nodes"), campaign);
    for (size_t i = 0; whole && i < json_array_size(jobs); i++)
        whole = read_job(json_array_get(jobs, i), campaign);
    if (whole)
        turns_count_parties(&campaign->placement);
    return whole ? 0 : error_set(err, ERR_INPUT, "%s: it is damaged", path);
}

json_t *saved_placement_jobs(const char *campaign_folder)
{
    AUTO(drop_memory) char *path = path_join(campaign_folder, PLACEMENT_FILE);
    AUTO(drop_json) json_t *json = NULL;
    struct error none;
    if (json_load_document(path, CAMPAIGN_FILE_LIMIT_BYTES, &json, &none) < 0)
        return NULL;
    return json_incref(json_object_get(json, "jobs"));
}
