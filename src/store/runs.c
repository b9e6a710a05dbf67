#include "store/runs.h"

#include <string.h>

#include "archive/run_files.h"
#include "base/suggest.h"

#define TEXT_FIELD(key, field)                                                                     \
    {                                                                                              \
        key, offsetof(struct run, field)                                                           \
    }

struct text_field {
    const char *key;
    size_t offset;
};

static const struct text_field identity_texts[] = {
    TEXT_FIELD("id", id),
    TEXT_FIELD("campaign", campaign),
    TEXT_FIELD("benchmark", benchmark),
    TEXT_FIELD("target", target),
    TEXT_FIELD("cluster", cluster),
    TEXT_FIELD("definition", definition),
    TEXT_FIELD("origin", origin),
    TEXT_FIELD("per", per),
    {0},
};
static const struct text_field outcome_texts[] = {
    TEXT_FIELD("part_uuid", part_uuid),
    TEXT_FIELD("reason", reason),
    TEXT_FIELD("output_tail", output_tail),
    TEXT_FIELD("job_id", job_id),
    TEXT_FIELD("fault", fault),
    {0},
};
static const struct text_field hardware_texts[] = {
    TEXT_FIELD("class", hardware_class),
    TEXT_FIELD("cpu_model", cpu_model),
    TEXT_FIELD("gpu_model", gpu_model),
    {0},
};
static const struct text_field telemetry_texts[] = {
    TEXT_FIELD("boundary", boundary),
    TEXT_FIELD("reason", energy_reason),
    {0},
};

static char **text_at(struct run *run, const struct text_field *field)
{
    return (char **)((char *)run + field->offset);
}

/* Returns the first key that the object lacks, or NULL. */
static const char *copy_texts(const json_t *object, const struct text_field *fields,
                              struct run *run)
{
    const char *missing = NULL;
    for (; fields->key; fields++) {
        *text_at(run, fields) = xstrdup(json_get_text(object, fields->key));
        missing = missing || *text_at(run, fields) ? missing : fields->key;
    }
    return missing;
}

static void drop_run(struct run *run)
{
    const struct text_field *tables[] = {identity_texts, outcome_texts, hardware_texts,
                                         telemetry_texts};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct text_field *field = tables[i]; field->key; field++)
            free(*text_at(run, field));
    free(run->setting);
    free(run->nodes);
    free(run->scopes);
    free(run->throttle_reasons);
    free(run->errors);
    drop_metrics(&run->metrics);
    drop_strlist(&run->warnings);
}

/* "first+second", or NULL for none. */
static char *join_words(const json_t *object, const char *key)
{
    AUTO(drop_strlist) struct strlist words = {0};
    json_get_strlist(object, key, &words);
    return words.count ? strlist_join(&words, "+") : NULL;
}

static void add_errors(const json_t *telemetry, const char *node, json_t *risen)
{
    const char *name;
    json_t *rise;
    json_object_foreach (json_object_get(telemetry, "errors"), name, rise) {
        AUTO(drop_memory) char *key = xformat("%s%s%s", node, node[0] ? "/" : "", name);
        if (json_number_value(rise) > 0)
            json_object_set(risen, key, rise);
    }
}

static char *list_errors(const json_t *telemetry)
{
    AUTO(drop_json) json_t *risen = json_object();
    const char *node;
    json_t *theirs;
    add_errors(telemetry, "", risen);
    add_errors(json_object_get(telemetry, "own"), "", risen);
    json_object_foreach (json_object_get(telemetry, "nodes"), node, theirs)
        add_errors(theirs, node, risen);
    return json_object_size(risen) ? json_canonical(risen) : NULL;
}

static int read_run(const json_t *json, struct run *run, struct error *err)
{
    const json_t *hardware = json_object_get(json, "hardware");
    const json_t *telemetry = json_object_get(json, "telemetry");
    const char *missing = copy_texts(json, identity_texts, run);
    const char *status = json_get_text(json, "status");
    if (missing || !status)
        return error_set(err, ERR_INPUT, "has no \"%s\"", missing ? missing : "status");
    int place = choice_find("status", status, run_status_names, err);
    if (place < 0 || metrics_from_json(json_object_get(json, "metrics"), &run->metrics, err) < 0)
        return -1;
    run->status = (enum run_status)place;
    if ((run->status == RUN_OK) != (run->metrics.count > 0))
        return error_set(err, ERR_INPUT, "its metrics do not go with the status '%s'", status);
    copy_texts(json, outcome_texts, run);
    copy_texts(hardware, hardware_texts, run);
    copy_texts(telemetry, telemetry_texts, run);

    AUTO(drop_strlist) struct strlist nodes = {0};
    json_get_strlist(json, "nodes", &nodes);
    run->nodes = strlist_join(&nodes, ",");
    run->scopes = join_words(telemetry, "scopes");
    run->throttle_reasons = join_words(telemetry, "throttle_reasons");
    const json_t *meters = json_object_get(telemetry, "meters");
    for (size_t i = 0; i < json_array_size(meters); i++) {
        const json_t *meter = json_array_get(meters, i);
        if (str_equal(json_get_text(meter, "scope"), "gpu") &&
            !json_is_true(json_object_get(meter, "mirrored"))) {
            run->metered_gpus++;
            run->gpu_power_w += json_get_number(meter, "mean_power_w");
        }
    }
    run->draw = device_draw_of(json);
    run->errors = list_errors(telemetry);
    run->setting = json_canonical(json_object_get(json, "setting"));
    run->round = (int)json_get_integer(json, "round");
    run->repeat = (int)json_get_integer(json, "repeat");
    run->burn_in = json_get_number(json, "repeat_for_s") > 0;
    run->attempt = (int)json_get_integer(json, "attempt");
    run->memory_bytes = json_get_number(hardware, "memory_bytes");
    run->unavailable = json_is_true(json_object_get(json, "unavailable"));
    run->time_utc_ns = json_get_time_ns(json, "time");
    run->elapsed_s = json_get_number(json, "elapsed_s");
    run->exit_status = json_get_number(json, "exit_status");
    json_get_strlist(json, "warnings", &run->warnings);
    json_get_strlist(telemetry, "warnings", &run->warnings);
    run->estimated = json_is_true(json_object_get(telemetry, "estimated"));
    run->telemetry = (struct telemetry){
        .energy_j = json_get_number(telemetry, "energy_j"),
        .power_w = json_get_number(telemetry, "mean_power_w"),
        .coverage = json_get_number(telemetry, "coverage"),
        .clock_mhz = json_get_number(telemetry, "clock_mhz"),
        .steady_power_w = json_get_number(telemetry, "steady_power_w"),
        .memory_power_w = json_get_number(telemetry, "memory_power_w"),
        .temp_c = json_get_number(telemetry, "temp_c"),
    };
    return 0;
}

int runs_find(const struct workspace *workspace, const char *campaign, struct strlist *paths,
              struct error *err)
{
    return run_results_find(workspace->runs_folder, campaign, paths, err);
}

static int compare_ints(int a, int b)
{
    return (a > b) - (a < b);
}

/* Zero for attempts at the same run. */
static int compare_identities(const struct run *a, const struct run *b)
{
    int order = str_compare_natural(a->benchmark, b->benchmark);
    order = order ? order : str_compare_natural(a->target, b->target);
    order = order ? order : strcmp(a->setting, b->setting);
    order = order ? order : compare_ints(a->round, b->round);
    return order ? order : compare_ints(a->repeat, b->repeat);
}

static int compare_runs(const void *a, const void *b)
{
    int order = compare_identities(a, b);
    return order ? order
                 : compare_ints(((const struct run *)a)->attempt, ((const struct run *)b)->attempt);
}

/* A node that Slurm took for dead can still finish a run that has meanwhile been started
 * again. Of such attempts the last good one counts, else the last. */
static void mark_superseded(struct runs *runs)
{
    struct run *counted = NULL;
    for (struct run *run = runs->items; run && run < runs->items + runs->count; run++) {
        bool again = counted && compare_identities(counted, run) == 0;
        if (again && counted->status == RUN_OK && run->status != RUN_OK) {
            run->superseded = true;
            continue;
        }
        if (again)
            counted->superseded = true;
        counted = run;
    }
}

/* A copy of a run's folder, as a backup makes, must not count as a second run. */
static int check_place(const struct workspace *workspace, const char *path, const struct run *run,
                       struct error *err)
{
    AUTO(drop_memory) char *home =
        xformat("%s/%s/%s", workspace->runs_folder, run->id, RESULT_FILE);
    return str_equal(home, path) ? 0 : error_set(err, ERR_INPUT, "belongs to the run %s", run->id);
}

struct loading {
    const struct workspace *workspace;
    struct runs *runs;
};

static void add_result(const char *path, const json_t *result, void *context)
{
    struct loading *loading = context;
    struct run run = {0};
    struct error cause;
    if (read_run(result, &run, &cause) < 0 ||
        check_place(loading->workspace, path, &run, &cause) < 0) {
        strlist_adopt(&loading->runs->damaged, xformat("%s: %s", path, cause.message));
        drop_run(&run);
    } else {
        *APPEND(loading->runs->items, loading->runs->count) = run;
    }
}

int runs_load(const struct workspace *workspace, const char *campaign, struct runs *out,
              struct error *err)
{
    if (run_results_visit(workspace->runs_folder, campaign, add_result,
                          &(struct loading){workspace, out}, &out->damaged, err) < 0)
        return -1;
    array_sort(out->items, out->count, sizeof *out->items, compare_runs);
    mark_superseded(out);
    return 0;
}

int runs_load_one(const struct workspace *workspace, const char *id, struct runs *out,
                  struct error *err)
{
    AUTO(drop_memory) char *path = xformat("%s/%s/%s", workspace->runs_folder, id, RESULT_FILE);
    AUTO(drop_json) json_t *json = NULL;
    if (run_file_load(workspace->runs_folder, id, RESULT_FILE, &json, err) < 0)
        return -1;
    struct run run = {0};
    if (read_run(json, &run, err) < 0) {
        drop_run(&run);
        return error_wrap(err, "%s", path);
    }
    *APPEND(out->items, out->count) = run;
    return 0;
}

size_t runs_lacking(const struct runs *runs, size_t planned)
{
    size_t found = runs->damaged.count;
    for (size_t i = 0; i < runs->count; i++)
        found += runs->items[i].superseded ? 0 : 1;
    return found < planned ? planned - found : 0;
}

void drop_runs(struct runs *runs)
{
    for (size_t i = 0; i < runs->count; i++)
        drop_run(&runs->items[i]);
    free(runs->items);
    drop_strlist(&runs->damaged);
    *runs = (struct runs){0};
}
