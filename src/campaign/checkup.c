#include "campaign/checkup.h"

#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "store/runs.h"

#define DEFAULT_DEADLINE_NS (5 * NS_PER_MIN)
/* The run that asks about a benchmark is named by this and its index in the plan. */
#define QUESTION_PREFIX "doctor-"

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

/* `about` is NULL, or the benchmark to ask about. */
static json_t *add_question(json_t *questions, const char *name, const json_t *about)
{
    AUTO(drop_memory) char *program = path_beside_program("rackdyno-node");
    AUTO(drop_text) struct text command = {0};
    text_add_shell_word(&command, program);
    text_add(&command, " doctor --format json");
    if (about) {
        AUTO(drop_memory) char *spelt = json_canonical(about);
        text_add(&command, " --benchmark ");
        text_add_shell_word(&command, spelt);
    }
    text_add(&command, " || [ $? = 1 ]");
    json_t *question = json_append_object(questions);
    json_put_text(question, "name", name);
    json_put_text(question, "command", command.data);
    json_put_text(question, "time_limit", "2m");
    return question;
}

static void copy_keys(const json_t *from, const char *const *keys, json_t *to)
{
    for (; *keys; keys++)
        if (json_object_get(from, *keys))
            json_object_set(to, *keys, json_object_get(from, *keys));
}

/* Asks those of the chosen nodes that the benchmark would run on, after its own set-up. */
static void ask_about(const struct campaign *full, const struct plan_entry *entry,
                      json_t *questions)
{
    const struct benchmark *benchmark = &entry->benchmark;
    AUTO(drop_strlist) struct strlist nodes = {0};
    for (size_t i = 0; i < full->roster.count; i++) {
        const struct roster_entry *place = &full->roster.entries[i];
        if (entry_suits(entry, place->node) && is_best_of_its_partition(&full->roster, place))
            strlist_add(&nodes, place->node->name);
    }
    bool needs_device = benchmark->probe && (benchmark->probe->check || benchmark->per == PER_GPU);
    if (!nodes.count || !(needs_device || benchmark->setup.count || benchmark->meters.count))
        return;
    AUTO(drop_json) json_t *about = json_object();
    json_put_text(about, "name", benchmark->name);
    if (!benchmark->probe)
        json_put_text(about, "command", "true");
    copy_keys(benchmark->json, (const char *[]){"probe", "options", "meters", "optional", NULL},
              about);
    AUTO(drop_memory) char *name =
        xformat(QUESTION_PREFIX "%zu", (size_t)(entry - full->plan->entries));
    json_t *question = add_question(questions, name, about);
    copy_keys(benchmark->json, (const char *[]){"setup", "env", NULL}, question);
    json_object_set_new(question, "nodes", json_from_strlist(&nodes));
    AUTO(drop_strlist) struct strlist inputs = {0};
    for (size_t i = 0; benchmark->setup.count && i < benchmark->inputs.count; i++)
        strlist_adopt(&inputs, path_join(full->plan->folder, benchmark->inputs.items[i]));
    if (inputs.count)
        json_object_set_new(question, "inputs", json_from_strlist(&inputs));
}

static int make_plan(const struct campaign *full, struct plan *out, struct error *err)
{
    const struct plan *plan = full->plan;
    AUTO(drop_json) json_t *json = json_document();
    json_t *questions = json_put_array(json, "benchmarks");
    add_question(questions, "doctor", NULL);
    for (size_t i = 0; i < plan->entry_count; i++)
        ask_about(full, &plan->entries[i], questions);
    if (plan_from_json(json, out, err) < 0)
        return -1;
    if (out->fault_count)
        return error_set(err, ERR_SYSTEM, "%s", out->faults[0].error.message);
    free(out->folder);
    out->folder = xstrdup(plan->folder);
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

/* The run's checks, or NULL with a `*reason` for the caller to free. */
static json_t *load_checks(const struct campaign *campaign, const struct run *run, char **reason)
{
    AUTO(drop_memory) char *path =
        xformat("%s/%s/stdout.txt", campaign->workspace->runs_folder, run->id);
    AUTO(drop_json) json_t *answer = NULL;
    struct error cause;
    if (run->status == RUN_OK && json_load_document(path, MIB, &answer, &cause) == 0)
        return json_incref(json_object_get(answer, "checks"));
    *reason = xformat("%s%s%s", run->status == RUN_OK ? cause.message : run->reason,
                      run->output_tail ? "\n" : "", run->output_tail ? run->output_tail : "");
    return NULL;
}

/* What holds under a benchmark's own settings replaces what was found without them. */
static void add_own_check(json_t *checks, json_t *own)
{
    for (size_t i = json_array_size(checks); i-- > 0;) {
        const json_t *check = json_array_get(checks, i);
        if (!json_get_text(check, "benchmark") &&
            str_equal(json_get_text(check, "name"), json_get_text(own, "name")))
            json_array_remove(checks, i);
    }
    json_array_append(checks, own);
}

static void add_benchmark_checks(const struct campaign *campaign, const struct run *run,
                                 const struct benchmark *benchmark, json_t *checks)
{
    AUTO(drop_memory) char *reason = NULL;
    AUTO(drop_json) json_t *own = load_checks(campaign, run, &reason);
    if (reason || benchmark->setup.count) {
        json_t *check = json_append_object(checks);
        json_put_text(check, "name", "setup");
        json_put_text(check, "benchmark", benchmark->name);
        json_put_text(check, "kind", "run");
        json_put_text(check, "status", reason ? "blocked" : "ok");
        json_put_text(check, "detail", reason ? reason : "it ran to its end");
        json_put_text(check, "remedy",
                      reason ? "try the benchmark's \"setup\" on that node" : NULL);
    }
    for (size_t i = 0; i < json_array_size(own); i++)
        add_own_check(checks, json_array_get(own, i));
}

/* `run` is the one that asked about the node as a whole. */
static void add_report(const struct plan *plan, const struct campaign *campaign,
                       const struct runs *runs, const struct run *run, json_t *reports)
{
    json_t *report = json_append_object(reports);
    json_put_text(report, "node", run->target);
    for (size_t i = 0; i < campaign->roster.count; i++) {
        const struct roster_entry *entry = &campaign->roster.entries[i];
        if (str_equal(entry->node->name, run->target))
            json_put_text(report, "partition", entry->partition ? entry->partition->name : NULL);
    }
    AUTO(drop_memory) char *reason = NULL;
    json_t *checks = load_checks(campaign, run, &reason);
    json_put_text(report, "reason", reason);
    json_object_set_new(report, "checks", checks ? checks : json_array());
    for (size_t i = 0; checks && i < runs->count; i++) {
        const struct run *other = &runs->items[i];
        if (other->superseded || !str_equal(other->target, run->target) ||
            !str_starts(other->benchmark, QUESTION_PREFIX))
            continue;
        size_t index = strtoul(other->benchmark + strlen(QUESTION_PREFIX), NULL, 10);
        add_benchmark_checks(campaign, other, &plan->entries[index].benchmark, checks);
    }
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
        if (!runs.items[i].superseded && !str_starts(runs.items[i].benchmark, QUESTION_PREFIX))
            add_report(plan, &campaign, &runs, &runs.items[i], reports);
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
