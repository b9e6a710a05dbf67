#include "campaign/overview.h"

#include "campaign/catalog.h"
#include "campaign/ledger.h"
#include "campaign/saved_placement.h"
#include "campaign/saved_plan.h"
#include "diagnosis/saved_verdict.h"

enum stage { STAGE_WAITING, STAGE_QUEUED, STAGE_RUNNING, STAGE_ENDED, STAGES };
static const char *const stage_names[] = {"waiting", "queued", "running", "ended"};

struct tally {
    const char *folder;
    struct queue_view *view; /* NULL if the queue is not to be asked */
    json_t *open;
    int64_t jobs[STAGES];
    int64_t runs, runs_done;
    size_t sweep_nodes;
    bool open_ended; /* some runs repeat for a time, so only their jobs know how many there are */
};

void drop_queue_view(struct queue_view *view)
{
    drop_queue(&view->queue);
}

static bool has_left_the_queue(struct queue_view *view, const json_t *event)
{
    if (!view || !json_get_text(event, "job_id"))
        return false;
    if (!view->asked) {
        AUTO(drop_scheduler) struct scheduler slurm = {0};
        view->asked = true;
        view->answered = scheduler_open(slurm_scheduler.name, &slurm, &view->failure) == 0 &&
                         slurm.ops->queue(&slurm, &view->queue, &view->failure) == 0;
        queue_sort(&view->queue);
    }
    const struct queue_entry *listed = queue_find(&view->queue, json_get_text(event, "token"));
    return view->answered && (!listed || listed->state >= QUEUE_COMPLETED);
}

/* The journal stands still while nobody follows, so the job's own word comes first.
 * `event` is NULL for a job that has no line yet. */
static void count_job(struct tally *tally, int64_t number, const json_t *event, int64_t runs)
{
    struct job_status status = {0};
    bool closed = event && !ledger_event_is_open(event);
    bool waiting = !event || str_equal(json_get_text(event, "state"), "waiting");
    bool started = (!closed || tally->open_ended) && !waiting &&
                   catalog_job_status(tally->folder, number, &status);
    if (tally->open_ended && (int64_t)status.runs > runs)
        runs = (int64_t)status.runs;
    enum stage stage = waiting ? STAGE_WAITING
                       : closed || status.done || has_left_the_queue(tally->view, event)
                           ? STAGE_ENDED
                       : started ? STAGE_RUNNING
                                 : STAGE_QUEUED;
    tally->jobs[stage]++;
    tally->runs += runs;
    tally->runs_done += closed || status.done ? runs : (int64_t)status.runs_done;
    if (stage != STAGE_QUEUED && stage != STAGE_RUNNING)
        return;
    AUTO(drop_strlist) struct strlist nodes = {0};
    const char *names = json_get_text(event, "nodes");
    strlist_split(&nodes, names ? names : "", ",");
    json_t *item = json_append_object(tally->open);
    json_put_integer(item, "job", number);
    json_put_text(item, "job_id", json_get_text(event, "job_id"));
    json_put_text(item, "state", stage_names[stage]);
    json_object_set_new(item, "nodes", json_from_strlist(&nodes));
}

static bool was_skipped(const json_t *event)
{
    return str_equal(json_get_text(event, "state"), "skipped");
}

/* Only a sweep's jobs know how many runs it has, so there is no sum until each node's has counted.
 * A job that resumes a node counts the earlier runs too. */
static void put_sweep_runs(json_t *overview, const struct tally *tally, json_t *events)
{
    AUTO(drop_json) json_t *latest = json_object();
    size_t runs = 0;
    size_t runs_done = 0;
    const char *key;
    json_t *event;
    json_object_foreach (events, key, event) {
        const char *node = json_get_text(event, "nodes");
        if (node && (!was_skipped(event) || !json_object_get(latest, node)))
            json_object_set(latest, node, event);
    }
    json_object_foreach (latest, key, event) {
        struct job_status status = {0};
        if (was_skipped(event))
            continue;
        if (!catalog_job_status(tally->folder, json_get_integer(event, "job"), &status) ||
            !status.runs)
            return;
        runs += status.runs;
        runs_done += status.runs_done;
    }
    if (!runs || json_object_size(latest) < tally->sweep_nodes)
        return;
    json_put_integer(overview, "runs", (int64_t)runs);
    json_put_integer(overview, "runs_done", (int64_t)runs_done);
}

static int put_progress(json_t *overview, struct tally *tally, struct error *err)
{
    AUTO(drop_json) json_t *events = NULL;
    AUTO(drop_json) json_t *placed = saved_placement_jobs(tally->folder);
    size_t count = json_array_size(placed);
    if (catalog_jobs(tally->folder, &events, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        AUTO(drop_memory) char *number = xformat("%zu", i + 1);
        count_job(tally, (int64_t)i + 1, json_object_get(events, number),
                  json_get_integer(json_array_get(placed, i), "runs"));
    }
    const char *number;
    json_t *event;
    json_object_foreach (count ? NULL : events, number, event)
        count_job(tally, json_get_integer(event, "job"), event, 0);
    json_t *jobs = json_object();
    for (size_t i = 0; i < STAGES; i++)
        json_put_integer(jobs, stage_names[i], tally->jobs[i]);
    json_object_set_new(overview, "jobs", jobs);
    if (str_equal(json_get_text(overview, "kind"), "sweep")) {
        put_sweep_runs(overview, tally, events);
    } else if (count) {
        json_put_integer(overview, "round",
                         json_get_integer(json_array_get(placed, count - 1), "round"));
        json_put_integer(overview, "runs", tally->runs);
        json_put_integer(overview, "runs_done", tally->runs_done);
    }
    return 0;
}

static bool repeats_for_a_time(const json_t *description)
{
    const json_t *items = json_object_get(description, "benchmarks");
    for (size_t i = 0; i < json_array_size(items); i++)
        if (json_get_text(json_object_get(json_array_get(items, i), "benchmark"), "repeat_for"))
            return true;
    return false;
}

json_t *overview_make(const struct workspace *workspace, const char *id, struct queue_view *view)
{
    static const char *const copied[] = {"plan", "cluster", "scheduler", "started"};
    static const char *const unknown[] = {"follower",  "round",    "jobs",   "runs",
                                          "runs_done", "findings", "problem"};
    AUTO(drop_memory) char *folder = path_join(workspace->campaigns_folder, id);
    AUTO(drop_json) json_t *description = NULL;
    enum campaign_state state = catalog_state(workspace, id);
    AUTO(drop_json) json_t *ending = catalog_ending(workspace, id);
    struct error cause;
    bool readable = campaign_read_description(workspace, id, &description, &cause) == 0;
    AUTO(drop_strlist) struct strlist earlier = {0};
    json_get_strlist(description, "retry_of", &earlier);
    json_t *overview = json_object();
    json_put_text(overview, "campaign", id);
    json_put_text(overview, "kind", campaign_is_sweep(id) ? "sweep" : "check");
    json_put_text(overview, "state", campaign_state_names[state]);
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        json_put_text(overview, copied[i], json_get_text(description, copied[i]));
    json_put_time(overview, "finished", json_get_time_ns(ending, "time"));
    json_object_set_new(overview, "retry_of", json_from_strlist(&earlier));
    json_put_bool(overview, "resumable",
                  readable && !ending && (campaign_is_sweep(id) || saved_plan_exists(folder)));
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        json_put_text(overview, unknown[i], NULL);

    json_t *follower = state == CAMPAIGN_RUNNING ? follower_find(folder) : NULL;
    if (follower)
        json_object_set_new(overview, "follower", follower);
    AUTO(drop_json) json_t *verdict = ending ? saved_verdict_read(workspace, id) : NULL;
    if (verdict)
        json_put_integer(overview, "findings",
                         (int64_t)json_array_size(json_object_get(verdict, "findings")));
    bool ask = state == CAMPAIGN_UNATTENDED &&
               str_equal(json_get_text(description, "scheduler"), slurm_scheduler.name);
    struct tally tally = {
        .folder = folder, .view = ask ? view : NULL, .open = json_put_array(overview, "open_jobs")};
    tally.open_ended = repeats_for_a_time(description);
    tally.sweep_nodes =
        json_array_size(json_object_get(json_object_get(description, "placing"), "nodes"));
    if (!readable || put_progress(overview, &tally, &cause) < 0)
        json_put_text(overview, "problem", cause.message);
    return overview;
}
