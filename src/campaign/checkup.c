#include "campaign/checkup.h"

#include "base/file.h"
#include "base/hash.h"
#include "store/runs.h"

#define DEFAULT_DEADLINE_NS (5 * NS_PER_MIN)

/* An idle node answers soonest, and one with GPUs has the most to tell. */
static int merit(const struct roster_entry *entry)
{
    return entry->unavailable
               ? 0
               : 1 + 2 * str_equal(entry->node->state, "idle") + (entry->node->gpu_count > 0);
}

static bool is_best_of_its_partition(const struct roster *roster, const struct roster_entry *entry)
{
    for (const struct roster_entry *other = roster->entries;
         other < roster->entries + roster->count; other++)
        if (other->partition == entry->partition &&
            (merit(other) > merit(entry) || (merit(other) == merit(entry) && other < entry)))
            return false;
    return true;
}

static int make_plan(const struct campaign *full, struct plan *out, struct error *err)
{
    const struct plan *plan = full->plan;
    AUTO(drop_memory) char *program = path_beside_program("rackdyno-node");
    AUTO(drop_text) struct text command = {0};
    text_add_shell_word(&command, program);
    text_add(&command, " doctor --format json || [ $? = 1 ]");
    AUTO(drop_json) json_t *json = json_document();
    json_t *benchmark = json_append_object(json_put_array(json, "benchmarks"));
    json_put_text(benchmark, "name", "doctor");
    json_put_text(benchmark, "command", command.data);
    json_put_text(benchmark, "time_limit", "2m");
    if (plan_from_json(json, out, err) < 0)
        return -1;
    if (out->entry_count == 0)
        return error_set(err, ERR_SYSTEM, "%s", out->faults[0].error.message);
    out->cluster = full->cluster;
    out->scheduler = plan->scheduler;
    out->reservation = plan->reservation;
    out->account = plan->account;
    out->qos = plan->qos;
    out->wake = plan->wake;
    out->deadline_ns = plan->deadline_ns ? plan->deadline_ns : DEFAULT_DEADLINE_NS;
    strlist_add_all(&out->sbatch_args, &plan->sbatch_args);
    strlist_add_all(&out->selection.partitions, &plan->selection.partitions);
    for (size_t i = 0; i < full->roster.count; i++) {
        const struct roster_entry *entry = &full->roster.entries[i];
        if (is_best_of_its_partition(&full->roster, entry))
            strlist_add(&out->selection.nodes, entry->node->name);
    }
    return 0;
}

static void add_report(const struct campaign *campaign, const struct run *run, json_t *reports)
{
    AUTO(drop_memory) char *path =
        xformat("%s/%s/stdout.txt", campaign->workspace->runs_folder, run->id);
    AUTO(drop_json) json_t *answer = NULL;
    struct error cause;
    json_t *report = json_append_object(reports);
    json_put_text(report, "node", run->target);
    for (size_t i = 0; i < campaign->roster.count; i++) {
        const struct roster_entry *entry = &campaign->roster.entries[i];
        if (str_equal(entry->node->name, run->target))
            json_put_text(report, "partition", entry->partition ? entry->partition->name : NULL);
    }
    if (run->status == RUN_OK && json_load_document(path, MIB, &answer, &cause) == 0) {
        json_put_text(report, "reason", NULL);
        json_object_set(report, "checks", json_object_get(answer, "checks"));
        return;
    }
    AUTO(drop_memory) char *reason =
        xformat("%s%s%s", run->status == RUN_OK ? cause.message : run->reason,
                run->output_tail ? "\n" : "", run->output_tail ? run->output_tail : "");
    json_put_text(report, "reason", reason);
    json_put_array(report, "checks");
}

/* The nodes keep the partitions that the whole plan gave them. */
static void keep_partitions(const struct campaign *full, struct campaign *campaign)
{
    for (size_t i = 0; i < campaign->placement.count; i++) {
        struct placed_job *placed = &campaign->placement.jobs[i];
        for (size_t j = 0; j < full->roster.count; j++)
            if (str_equal(full->roster.entries[j].node->name, placed->job.nodes.items[0]))
                placed->partition = campaign->roster.entries[i].partition =
                    full->roster.entries[j].partition;
    }
}

static int ask_nodes(struct plan *plan, struct workspace *workspace,
                     const struct observer *observer, json_t *reports, struct error *err)
{
    AUTO(drop_campaign) struct campaign full = {0};
    AUTO(drop_plan) struct plan small = {0};
    AUTO(drop_campaign) struct campaign campaign = {0};
    AUTO(drop_runs) struct runs runs = {0};
    bool complete;
    if (campaign_prepare(plan, workspace, &full, err) < 0)
        return -1;
    if (full.roster.count == 0)
        return error_set(err, ERR_INPUT, "no node suits any benchmark of the plan");
    if (make_plan(&full, &small, err) < 0 ||
        campaign_prepare(&small, workspace, &campaign, err) < 0)
        return -1;
    keep_partitions(&full, &campaign);
    if (workspace_open(workspace, true, err) < 0 || campaign_begin(&campaign, err) < 0 ||
        tracker_run(&campaign, observer, &complete, err) < 0 ||
        runs_load(workspace, campaign.id, &runs, err) < 0)
        return -1;
    for (size_t i = 0; i < runs.count; i++)
        if (!runs.items[i].superseded)
            add_report(&campaign, &runs.items[i], reports);
    return 0;
}

int checkup_run(struct plan *plan, const char *workspace_root, const struct observer *observer,
                json_t *reports, struct error *err)
{
    AUTO(drop_memory) char *folder =
        xformat("%s/doctor-%s", workspace_root, hash_hex(random_fresh(), 8).text);
    AUTO(drop_workspace) struct workspace workspace = {0};
    bool had_root = folder_exists(workspace_root);
    if (workspace_locate(folder, NULL, &workspace, err) < 0)
        return -1;
    int status = ask_nodes(plan, &workspace, observer, reports, err);
    file_remove(workspace.root);
    if (!had_root)
        rmdir(workspace_root);
    return status;
}
