/* Making a campaign's folder, and reading a check back from it. */
#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "campaign/campaign.h"
#include "campaign/saved_placement.h"
#include "campaign/saved_plan.h"
#include "plan/labels.h"

static int copy_input(const struct campaign *campaign, const char *input, const char *folder,
                      struct error *err)
{
    AUTO(drop_memory) char *from = path_join(campaign->plan->folder, input);
    AUTO(drop_memory) char *name = path_last(from);
    AUTO(drop_memory) char *to = path_join(folder, name);
    AUTO(drop_memory) char *real_from = realpath(from, NULL);
    AUTO(drop_memory) char *real_folder = realpath(folder, NULL);
    if (real_from && real_folder && str_starts(real_folder, real_from) &&
        real_folder[strlen(real_from)] == '/') {
        error_set(err, ERR_INPUT,
                  "the input '%s' holds the workspace, so it cannot be copied there", from);
        return error_hint(
            err, "list the files that the benchmark needs, or move the workspace with --dir");
    }
    return file_copy(from, to, err);
}

static int copy_inputs(const struct campaign *campaign, struct error *err)
{
    for (size_t i = 0; i < campaign->plan->entry_count; i++) {
        const struct benchmark *benchmark = &campaign->plan->entries[i].benchmark;
        AUTO(drop_memory) char *folder = path_join(campaign->inputs_folder, benchmark->name);
        for (size_t j = 0; j < benchmark->inputs.count; j++)
            if (folder_make(folder, err) < 0 ||
                copy_input(campaign, benchmark->inputs.items[j], folder, err) < 0)
                return error_wrap(err, "benchmark '%s'", benchmark->name);
    }
    return 0;
}

static json_t *label_nodes(const struct campaign *campaign)
{
    json_t *by_node = json_object();
    for (size_t i = 0; i < campaign->roster.count; i++) {
        const struct roster_entry *entry = &campaign->roster.entries[i];
        json_t *given = json_object_get(campaign->plan->labels, entry->node->name);
        json_t *labels = given ? json_copy(given) : json_object();
        if (entry->partition)
            json_put_text(labels, PARTITION_LABEL, entry->partition->name);
        json_object_set_new(by_node, entry->node->name, labels);
    }
    return by_node;
}

/* The keys of a plan that would submit the same jobs again. */
static json_t *describe_placing(const struct campaign *campaign)
{
    const struct plan *plan = campaign->plan;
    AUTO(drop_strlist) struct strlist nodes = {0};
    AUTO(drop_strlist) struct strlist partitions = {0};
    for (size_t i = 0; i < campaign->placement.count; i++) {
        const struct placed_job *placed = &campaign->placement.jobs[i];
        if (placed->skipped)
            continue;
        strlist_add_all(&nodes, &placed->job.nodes);
        if (placed->partition)
            strlist_add_new(&partitions, placed->partition->name);
    }
    json_t *json = json_object();
    json_put_text(json, "cluster", campaign->cluster);
    json_put_text(json, "scheduler", plan->scheduler);
    json_object_set_new(json, "nodes", json_from_strlist(&nodes));
    if (partitions.count)
        json_object_set_new(json, "partitions", json_from_strlist(&partitions));
    json_put_text(json, "reservation", plan->reservation);
    json_put_text(json, "account", plan->account);
    json_put_text(json, "qos", plan->qos);
    json_object_set_new(json, "sbatch_args", json_from_strlist(&plan->sbatch_args));
    json_put_bool(json, "wake", plan->wake);
    json_put_bool(json, "knob_epilog", plan->knob_epilog);
    return json;
}

static json_t *describe(const struct campaign *campaign)
{
    const struct plan *plan = campaign->plan;
    AUTO(drop_memory) char *plan_path = plan->path ? path_absolute(plan->path) : NULL;
    json_t *json = json_document();
    json_put_text(json, "campaign", campaign->id);
    json_put_text(json, "cluster", campaign->cluster);
    json_put_text(json, "scheduler", plan->scheduler);
    json_put_text(json, "plan", plan_path);
    json_put_text(json, "program_version", RACKDYNO_VERSION);
    json_put_time(json, "started", campaign->started_utc_ns);
    json_put_integer(json, "seed", plan->seed);
    if (campaign->sweep) {
        json_object_set(json, "sweep", campaign->sweep->json);
        json_put_text(json, "plan_folder", plan->folder);
        json_object_set_new(json, "placing", describe_placing(campaign));
    } else {
        json_object_set_new(json, "labels", label_nodes(campaign));
        json_put_text(json, "fail_on", campaign->fail_on);
        json_object_set_new(json, "retry_of", json_from_strlist(&campaign->retry_of));
    }
    json_t *benchmarks = json_put_array(json, "benchmarks");
    for (size_t i = 0; i < plan->entry_count; i++) {
        const struct benchmark *benchmark = &plan->entries[i].benchmark;
        json_t *item = json_append_object(benchmarks);
        json_put_text(item, "name", benchmark->name);
        json_put_text(item, "definition", benchmark->definition);
        json_object_set(item, "benchmark", benchmark->json);
    }
    return json;
}

int campaign_begin(struct campaign *campaign, struct error *err)
{
    AUTO(drop_memory) char *program = path_beside_program("rackdyno-node");
    AUTO(drop_memory) char *path = path_join(campaign->folder, CAMPAIGN_FILE);
    AUTO(drop_json) json_t *description = describe(campaign);
    if (access(program, X_OK) < 0) {
        error_from_errno(err, errno, "cannot run '%s'", program);
        return error_hint(err, "keep rackdyno-node in the same folder as rackdyno");
    }
    /* The description comes last: a folder without it is no campaign, and has no jobs. */
    if (folder_make(campaign->folder, err) == 0 &&
        follower_take(campaign->folder, &campaign->follower, err) == 0 &&
        copy_inputs(campaign, err) == 0 &&
        (campaign->sweep ||
         (saved_plan_write(campaign, err) == 0 && saved_placement_write(campaign, err) == 0)) &&
        json_save(path, description, err) == 0) {
        campaign->begun_mono_ns = clock_mono_ns();
        return 0;
    }
    file_remove(campaign->folder);
    return -1;
}

int campaign_read_description(const struct workspace *workspace, const char *id, json_t **out,
                              struct error *err)
{
    AUTO(drop_memory) char *path = xformat("%s/%s/" CAMPAIGN_FILE, workspace->campaigns_folder, id);
    return json_load_document(path, CAMPAIGN_FILE_LIMIT_BYTES, out, err);
}

int campaign_load(const struct workspace *workspace, const char *id, struct plan *plan,
                  struct campaign *out, struct error *err)
{
    AUTO(drop_json) json_t *description = NULL;
    out->plan = plan;
    out->workspace = workspace;
    campaign_set_id(out, id);
    if (campaign_read_description(workspace, id, &description, err) < 0 ||
        saved_plan_read(out->folder, plan, err) < 0)
        return -1;
    out->cluster = xstrdup(json_get_text(description, "cluster"));
    out->fail_on = xstrdup(json_get_text(description, "fail_on"));
    out->started_utc_ns = json_get_time_ns(description, "started");
    json_get_strlist(description, "retry_of", &out->retry_of);
    if (!out->cluster || !out->started_utc_ns)
        return error_set(err, ERR_INPUT, "%s/" CAMPAIGN_FILE " is damaged", out->folder);
    int64_t age_ns = clock_utc_ns() - out->started_utc_ns;
    out->begun_mono_ns = clock_mono_ns() - (age_ns > 0 ? age_ns : 0);
    campaign_set_context(out);
    if (saved_placement_read(out, err) < 0)
        return -1;
    campaign_house_jobs(out);
    return scheduler_open(plan->scheduler, &out->scheduler, err);
}
