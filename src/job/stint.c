#include "job/stint.h"

#include "base/file.h"
#include "job/no_space.h"

static char *key_of(struct job_run run)
{
    AUTO(drop_memory) char *name = benchmark_turn_name(run.benchmark);
    return xformat("%s/%d", name, run.benchmark->pacing.repeat_for_ns ? 1 : run.repeat);
}

/* NULL if the file has none. */
static json_t *load_from(const struct job *job, const char *name)
{
    struct error not_started;
    AUTO(drop_json) json_t *status = NULL;
    AUTO(drop_memory) char *path = job->folder ? path_join(job->folder, name) : NULL;
    if (!path || json_load_document(path, 64 * MIB, &status, &not_started) < 0)
        return NULL;
    json_t *stints = json_object_get(status, "stints");
    return json_is_object(stints) ? json_incref(stints) : NULL;
}

json_t *stints_load(const struct job *job)
{
    json_t *stints = load_from(job, "status.json");
    if (stints)
        return stints;
    /* A job that a full disk ended could not write that it had not crashed. */
    stints = load_from(job, NO_SPACE_STATUS_FILE);
    const char *key;
    json_t *stint;
    json_object_foreach (stints, key, stint)
        json_put_bool(stint, "stopped", true);
    return stints ? stints : json_object();
}

struct stint stint_get(const json_t *stints, struct job_run run)
{
    AUTO(drop_memory) char *key = key_of(run);
    const json_t *json = json_object_get(stints, key);
    int64_t repeat = json_get_integer(json, "repeat");
    return (struct stint){
        .repeat = repeat > 0 && repeat <= JOB_MOST_REPEATS + 1 ? (int)repeat : 0,
        .left_ns = json_get_integer(json, "left_ns"),
        .delay_ns = json_get_integer(json, "delay_ns"),
        .stopped = json_is_true(json_object_get(json, "stopped")),
        .done = json_is_true(json_object_get(json, "done")),
        .remark = json_get_text(json, "remark"),
    };
}

void stint_put(json_t *stints, struct job_run run, struct stint stint)
{
    AUTO(drop_memory) char *key = key_of(run);
    json_t *json = json_object();
    json_put_integer(json, "repeat", stint.repeat);
    json_put_integer(json, "left_ns", stint.left_ns);
    json_put_integer(json, "delay_ns", stint.delay_ns);
    json_put_bool(json, "stopped", stint.stopped);
    json_put_bool(json, "done", stint.done);
    json_put_text(json, "remark", stint.remark);
    json_object_set_new(stints, key, json);
}
