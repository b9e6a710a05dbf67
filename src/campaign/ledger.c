#include "campaign/ledger.h"

#include "base/file.h"
#include "job/result.h"
#include "store/journal.h"

static const char *const state_names[] = {"waiting", "submitting", "queued",  "running",
                                          "done",    "failed",     "timeout", "cancelled",
                                          "refused", "skipped"};

static void forget_id(struct ledger_entry *entry)
{
    if (!entry->id)
        return;
    free(entry->former_id);
    entry->former_id = entry->id;
    entry->id = NULL;
}

static int compare_numbers(const void *number, const void *entry)
{
    size_t a = *(const size_t *)number;
    size_t b = ((const struct ledger_entry *)entry)->placed->job.number;
    return (a > b) - (a < b);
}

static void replay(struct ledger *ledger, const json_t *event)
{
    size_t number = (size_t)json_get_integer(event, "job");
    struct ledger_entry *entry =
        bsearch(&number, ledger->entries, ledger->count, sizeof *entry, compare_numbers);
    ledger->spoiled = ledger->spoiled || json_is_true(json_object_get(event, "spoiled"));
    for (size_t state = 0; entry && state < COUNT_OF(state_names); state++) {
        if (!str_equal(json_get_text(event, "state"), state_names[state]))
            continue;
        entry->state = (enum job_state)state;
        entry->runs_done = job_is_open(entry) ? 0 : entry->run_count;
        if (entry->state == JOB_WAITING)
            forget_id(entry);
        free(entry->id);
        entry->id = xstrdup(json_get_text(event, "job_id"));
    }
}

static int restore(const struct campaign *campaign, struct ledger *ledger, struct error *err)
{
    AUTO(drop_json) json_t *events = json_array();
    int64_t offset = 0;
    if (journal_read(campaign->folder, &offset, events, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(events); i++)
        replay(ledger, json_array_get(events, i));
    return 0;
}

int ledger_open(const struct campaign *campaign, struct ledger *out, struct error *err)
{
    out->count = campaign->placement.count - campaign->round_start;
    out->entries = xcalloc(out->count, sizeof *out->entries);
    for (size_t i = 0; i < out->count; i++) {
        struct ledger_entry *entry = &out->entries[i];
        entry->placed = &campaign->placement.jobs[campaign->round_start + i];
        entry->run_count = job_run_count(&entry->placed->job);
        entry->id = xstrdup(entry->placed->queued_as);
        entry->state = entry->id ? JOB_QUEUED : JOB_WAITING;
        entry->since_mono_ns = clock_mono_ns();
        campaign_request(campaign, entry->placed, &entry->request);
    }
    /* A sweep that goes on has new jobs, apart from those that it knows to be queued. */
    if (!campaign->sweep && restore(campaign, out, err) < 0)
        return -1;
    out->journal_fd = journal_open(campaign->folder, err);
    return out->journal_fd < 0 ? -1 : 0;
}

void drop_ledger(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->count; i++) {
        free(ledger->entries[i].id);
        free(ledger->entries[i].former_id);
        free(ledger->entries[i].ending_detail);
    }
    free(ledger->entries);
    drop_fd(&ledger->journal_fd);
}

bool ledger_event_is_open(const json_t *event)
{
    for (int state = JOB_WAITING; state < JOB_DONE; state++)
        if (str_equal(json_get_text(event, "state"), state_names[state]))
            return true;
    return false;
}

static int file_missing_run(const struct ledger_entry *entry, struct job_run run,
                            const char *reason, struct error *err)
{
    const struct job *job = &entry->placed->job;
    AUTO(drop_attempt) struct attempt attempt = attempt_latest(job, run);
    if (attempt_has_result(&attempt))
        return 0;
    bool died_in_it = folder_exists(attempt.folder) &&
                      (entry->state == JOB_FAILED || entry->state == JOB_TIMEOUT);
    AUTO(drop_json) json_t *result = result_new(&attempt);
    result_set_status(result,
                      !died_in_it                   ? RUN_UNTESTED
                      : entry->state == JOB_TIMEOUT ? RUN_TIMEOUT
                                                    : RUN_FAILED,
                      reason ? reason : "the job ended without this run's result");
    json_put_text(result, "job_id", entry->id);
    json_put_bool(result, "unavailable", entry->placed->unavailable);
    result_add_output_tail(result, &attempt);
    if (!json_get_text(result, "output_tail") && entry->state == JOB_FAILED) {
        AUTO(drop_memory) char *log = path_join(job->folder, JOB_LOG);
        AUTO(drop_text) struct text tail = {0};
        file_tail(log, 4, &tail);
        json_put_text(result, "output_tail", tail.length ? text_str(&tail) : NULL);
    }
    return result_commit_unless_present(&attempt, result, err);
}

int ledger_move(struct ledger *ledger, struct ledger_entry *entry, enum job_state state,
                const char *reason, struct error *err)
{
    const struct job *job = &entry->placed->job;
    entry->state = state;
    entry->since_mono_ns = clock_mono_ns();
    ledger->changes++;
    ledger->spoiled = ledger->spoiled || entry->spoiled;
    if (state == JOB_WAITING)
        forget_id(entry);
    if (!job_is_open(entry)) {
        AUTO(drop_job_runs) struct job_runs runs = job_list_runs(job);
        entry->runs_done = entry->run_count;
        for (size_t i = 0; i < runs.count; i++)
            if (file_missing_run(entry, runs.items[i], reason, err) < 0)
                return -1;
    }
    AUTO(drop_memory) char *nodes = strlist_join(&job->nodes, ",");
    AUTO(drop_json) json_t *event = json_document();
    json_put_time(event, "time", clock_utc_ns());
    json_put_integer(event, "job", (int64_t)job->number);
    json_put_text(event, "state", state_names[state]);
    json_put_text(event, "token", entry->request.token);
    json_put_text(event, "job_id", entry->id);
    json_put_text(event, "nodes", nodes);
    json_put_text(event, "partition", entry->request.submission.partition);
    json_put_text(event, "reason", reason);
    if (entry->spoiled)
        json_put_bool(event, "spoiled", true);
    return journal_append(ledger->journal_fd, event, false, err);
}

int ledger_identify(struct ledger *ledger, struct ledger_entry *entry, const char *id,
                    struct error *err)
{
    entry->id = xstrdup(id);
    return ledger_move(ledger, entry, entry->state == JOB_RUNNING ? JOB_RUNNING : JOB_QUEUED, NULL,
                       err);
}

int ledger_flush(struct ledger *ledger, struct error *err)
{
    return journal_flush(ledger->journal_fd, err);
}
