#include "cli/status_view.h"

#include "base/hostlist.h"
#include "cli/simulated_notice.h"
#include "output/table.h"

static const char *const stages[] = {"waiting", "queued", "running", "ended"};

void status_print_table(const json_t *overviews, enum format format)
{
    AUTO(drop_table) struct table table = {0};
    table_columns(&table,
                  "campaign|state|runs_done|runs|waiting|queued|running|ended|findings|plan");
    for (size_t i = 0; i < json_array_size(overviews); i++) {
        const json_t *overview = json_array_get(overviews, i);
        const json_t *jobs = json_object_get(overview, "jobs");
        const json_t *counts[] = {
            json_object_get(overview, "runs_done"), json_object_get(overview, "runs"),
            json_object_get(jobs, stages[0]),       json_object_get(jobs, stages[1]),
            json_object_get(jobs, stages[2]),       json_object_get(jobs, stages[3]),
            json_object_get(overview, "findings")};
        table_text(&table, json_get_text(overview, "campaign"));
        table_text(&table, json_get_text(overview, "state"));
        for (size_t j = 0; j < COUNT_OF(counts); j++)
            if (json_is_integer(counts[j]))
                table_count(&table, (size_t)json_integer_value(counts[j]));
            else
                table_text(&table, NULL);
        table_text(&table, json_get_text(overview, "plan"));
    }
    if (format == FORMAT_CSV)
        table_print_csv(&table, stdout);
    else
        table_print_text(&table, "", stdout);
}

void status_print_one_json(json_t *overview)
{
    AUTO(drop_json) json_t *answer = json_document();
    json_object_update(answer, overview);
    cli_print_json(answer, stdout);
}

/* The words that lead another command to this campaign. */
static char *address(const struct invocation *call, const struct workspace *workspace,
                     const char *id)
{
    struct text words = {0};
    text_add(&words, id);
    if (!str_equal(call->workspace, default_workspace("status"))) {
        text_add(&words, " --dir ");
        text_add_shell_word(&words, workspace->root);
    }
    if (call->db_folder) {
        text_add(&words, " --db-dir ");
        text_add_shell_word(&words, call->db_folder);
    }
    return text_take(&words);
}

static void print_stage(const json_t *overview, const char *stage, FILE *out)
{
    const json_t *open = json_object_get(overview, "open_jobs");
    AUTO(drop_strlist) struct strlist nodes = {0};
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(open); i++) {
        if (!str_equal(json_get_text(json_array_get(open, i), "state"), stage))
            continue;
        json_get_strlist(json_array_get(open, i), "nodes", &nodes);
        count++;
    }
    AUTO(drop_memory) char *names = hostlist_compress(&nodes);
    if (count)
        cli_print(out, "  Still %s: %zu job%s, on %s\n", stage, count, plural(count), names);
}

static void print_jobs_left(const json_t *overview, FILE *out)
{
    const json_t *jobs = json_object_get(overview, "jobs");
    size_t waiting = (size_t)json_get_integer(jobs, "waiting");
    print_stage(overview, "queued", out);
    print_stage(overview, "running", out);
    if (waiting)
        cli_print(out, "  Not submitted yet: %zu job%s%s\n", waiting, plural(waiting),
                  str_equal(json_get_text(overview, "state"), "running") ? "" : ", left to resume");
    else if (jobs && json_array_size(json_object_get(overview, "open_jobs")) == 0)
        cli_print(out, "  No job is queued or running.\n");
}

void status_print_brief(const struct invocation *call, const struct workspace *workspace,
                        const json_t *overview, FILE *out)
{
    const char *id = json_get_text(overview, "campaign");
    const char *state = json_get_text(overview, "state");
    const json_t *follower = json_object_get(overview, "follower");
    AUTO(drop_memory) char *words = address(call, workspace, id);
    bool followed = str_equal(state, "running");
    bool open = followed || str_equal(state, "unattended");
    bool resumable = json_is_true(json_object_get(overview, "resumable"));
    cli_print(out, "Campaign %s is %s", id, state);
    if (json_get_text(follower, "host"))
        cli_print(out, ", followed by process %lld on %s",
                  (long long)json_get_integer(follower, "pid"), json_get_text(follower, "host"));
    long long round = json_get_integer(overview, "round"); /* a sweep has none */
    if (open && round)
        cli_print(out, ": round %lld", round);
    if (open && json_get_integer(overview, "runs"))
        cli_print(out, "%s %lld of %lld runs done", round ? "," : ":",
                  (long long)json_get_integer(overview, "runs_done"),
                  (long long)json_get_integer(overview, "runs"));
    cli_print(out, ".\n");
    if (json_get_text(overview, "problem"))
        cli_print(out, "  %s\n", json_get_text(overview, "problem"));
    if (open)
        print_jobs_left(overview, out);
    if (resumable && !followed)
        cli_print(out, "  To go on:  rackdyno resume %s\n", words);
    else if (open && !followed && !json_get_text(overview, "problem"))
        cli_print(out, "  An earlier release began it, so it cannot be resumed.\n");
    if (open)
        cli_print(out, "  To stop:   rackdyno cancel %s\n", words);
    else if (round && json_get_integer(overview, "runs"))
        cli_print(out,
                  "  For the verdict:                    rackdyno resume %s\n"
                  "  To run what failed or is untested:  rackdyno check --retry %s\n",
                  words, words);
}

void status_print_jobs(const json_t *overview)
{
    const json_t *open = json_object_get(overview, "open_jobs");
    AUTO(drop_table) struct table table = {0};
    if (json_array_size(open) == 0)
        return;
    table_columns(&table, "job_id|state|nodes");
    for (size_t i = 0; i < json_array_size(open); i++) {
        const json_t *job = json_array_get(open, i);
        AUTO(drop_strlist) struct strlist nodes = {0};
        json_get_strlist(job, "nodes", &nodes);
        AUTO(drop_memory) char *names = hostlist_compress(&nodes);
        table_text(&table, json_get_text(job, "job_id"));
        table_text(&table, json_get_text(job, "state"));
        table_text(&table, names);
    }
    cli_print(stdout, "\n");
    table_print_text(&table, "  ", stdout);
}
