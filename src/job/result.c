#include "job/result.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "job/setting.h"

enum { TAIL_LINES = 8, LONGEST_FOLDER_NAME = 120 };

const char *const run_status_names[] = {"ok", "failed", "timeout", "untested", NULL};

static char *target_folder_name(const char *target)
{
    char *name =
        strlen(target) <= LONGEST_FOLDER_NAME
            ? xformat("%s", target)
            : xformat("%.100s~%s", target, hash_hex(hash_string(HASH_START, target), 16).text);
    char *slash = strchr(name, '/');
    if (slash)
        *slash = '@';
    return name;
}

struct attempt attempt_new(const struct job *job, struct job_run run, int number)
{
    struct attempt attempt = {.job = job, .run = run, .number = number};
    attempt.target = job_run_target(job, run);
    AUTO(drop_memory) char *place = target_folder_name(attempt.target);
    AUTO(drop_memory) char *setting = setting_folder_text(run.setting);
    attempt.id = xformat("%s/%s/%s/%d.%d.%d%s%s", job->context->campaign, run.benchmark->name,
                         place, job->round, run.repeat, number, setting[0] ? "-" : "", setting);
    attempt.folder = run.warmup
                         ? xformat("%s/warmup/%s/%d.%d", job->folder, place, run.repeat, number)
                         : path_join(job->context->runs_folder, attempt.id);
    return attempt;
}

struct attempt attempt_latest(const struct job *job, struct job_run run)
{
    struct attempt attempt = attempt_new(job, run, 1);
    while (!attempt_has_result(&attempt)) {
        struct attempt next = attempt_new(job, run, attempt.number + 1);
        bool exists = folder_exists(next.folder);
        drop_attempt(exists ? &attempt : &next);
        if (!exists)
            break;
        attempt = next;
    }
    return attempt;
}

void drop_attempt(struct attempt *attempt)
{
    free(attempt->target);
    free(attempt->id);
    free(attempt->folder);
    *attempt = (struct attempt){0};
}

bool attempt_has_result(const struct attempt *attempt)
{
    AUTO(drop_memory) char *path = path_join(attempt->folder, RESULT_FILE);
    return file_exists(path);
}

json_t *attempt_load_result(const struct attempt *attempt)
{
    AUTO(drop_memory) char *path = path_join(attempt->folder, RESULT_FILE);
    json_t *result = NULL;
    struct error none;
    return json_load_document(path, 64 * MIB, &result, &none) < 0 ? NULL : result;
}

/* What runs beside a benchmark changes its result. */
static char *definition_of(const struct attempt *attempt)
{
    const struct benchmark *own = attempt->run.benchmark;
    AUTO(drop_strlist) struct strlist others = {0};
    for (size_t i = 0; own->pacing.at_once && i < attempt->job->benchmark_count; i++) {
        const struct benchmark *other = attempt->job->benchmarks[i];
        if (other != own && benchmarks_share_turn(own, other))
            strlist_add(&others, other->definition);
    }
    if (!others.count)
        return xstrdup(own->definition);
    strlist_sort_unique(&others);
    AUTO(drop_memory) char *all = strlist_join(&others, " ");
    return xformat("%s-%s", own->definition, hash_hex(hash_string(HASH_START, all), 6).text);
}

json_t *result_new(const struct attempt *attempt)
{
    static const char *const unknown[] = {"status",    "reason",   "output_tail", "exit_status",
                                          "elapsed_s", "job_id",   "fault",       "part_uuid",
                                          "hardware",  "telemetry"};
    const struct job *job = attempt->job;
    json_t *result = json_document();
    json_put_text(result, "id", attempt->id);
    json_put_text(result, "campaign", job->context->campaign);
    json_put_integer(result, "round", job->round);
    json_put_text(result, "benchmark", attempt->run.benchmark->name);
    json_put_text(result, "target", attempt->target);
    json_object_set_new(result, "setting",
                        attempt->run.setting ? json_deep_copy(attempt->run.setting)
                                             : json_object());
    json_put_integer(result, "repeat", attempt->run.repeat);
    if (attempt->run.benchmark->pacing.repeat_for_ns)
        json_put_number(result, "repeat_for_s",
                        ns_to_s(attempt->run.benchmark->pacing.repeat_for_ns));
    json_put_integer(result, "attempt", attempt->number);
    json_put_text(result, "cluster", job->context->cluster);
    AUTO(drop_memory) char *definition = definition_of(attempt);
    json_put_text(result, "definition", definition);
    json_put_text(result, "origin", "measured");
    json_put_text(result, "per", per_names[attempt->run.benchmark->per]);
    json_object_set_new(result, "nodes", json_from_strlist(&job->nodes));
    json_put_time(result, "time", clock_utc_ns());
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        json_put_text(result, unknown[i], NULL);
    json_put_array(result, "metrics");
    json_put_array(result, "warnings");
    return result;
}

void result_set_status(json_t *result, enum run_status status, const char *reason)
{
    json_put_text(result, "status", run_status_names[status]);
    json_put_text(result, "reason", reason);
}

void result_add_output_tail(json_t *result, const struct attempt *attempt)
{
    static const char *const files[] = {"stdout.txt", "output.txt", "stderr.txt"};
    AUTO(drop_text) struct text tail = {0};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO(drop_memory) char *path = path_join(attempt->folder, files[i]);
        AUTO(drop_text) struct text part = {0};
        /* A probe's standard output is its JSON answer, which the reason already quotes. */
        if (i > 0 || !attempt->run.benchmark->probe)
            file_tail(path, TAIL_LINES, &part);
        text_format(&tail, "%s%s", tail.length && part.length ? "\n" : "", text_str(&part));
    }
    json_put_text(result, "output_tail", tail.length ? text_str(&tail) : NULL);
}

int result_commit(const struct attempt *attempt, const json_t *result, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(attempt->folder, RESULT_FILE);
    return json_save(path, result, err);
}

int result_commit_unless_present(const struct attempt *attempt, const json_t *result,
                                 struct error *err)
{
    AUTO(drop_memory) char *path = path_join(attempt->folder, RESULT_FILE);
    AUTO(drop_memory) char *text = json_pretty(result);
    return folder_make(attempt->folder, err) < 0 ? -1
                                                 : file_commit_new(path, text, strlen(text), err);
}
