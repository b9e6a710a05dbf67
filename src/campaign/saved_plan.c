#include "campaign/saved_plan.h"

#include <inttypes.h>

#include "base/hostlist.h"

#define PLAN_FILE "plan.json"

/* A plan spells "not given" by leaving the key out. Takes over `value`, which may be NULL. */
static void set_key(json_t *plan, const char *key, json_t *value)
{
    if (value)
        json_object_set_new(plan, key, value);
    else
        json_object_del(plan, key);
}

static void set_text(json_t *plan, const char *key, const char *text)
{
    set_key(plan, key, text ? json_text(text) : NULL);
}

static void set_list(json_t *plan, const char *key, const struct strlist *list)
{
    set_key(plan, key, list->count ? json_from_strlist(list) : NULL);
}

static void set_hosts(json_t *plan, const char *key, const struct strlist *names)
{
    AUTO(drop_memory) char *list = hostlist_compress(names);
    set_text(plan, key, names->count ? list : NULL);
}

/* A sample is saved as the nodes that were drawn. */
static void set_selection(json_t *keys, const struct campaign *campaign)
{
    const struct plan *plan = campaign->plan;
    AUTO(drop_strlist) struct strlist drawn = {0};
    for (size_t i = 0; (plan->sample.count || plan->sample.pct > 0) && i < campaign->roster.count;
         i++)
        strlist_add(&drawn, campaign->roster.entries[i].node->name);
    set_key(keys, "sample", NULL);
    set_hosts(keys, "nodes", drawn.count ? &drawn : &plan->selection.nodes);
    set_hosts(keys, "exclude", &plan->selection.exclude);
    set_list(keys, "partitions", &plan->selection.partitions);
    set_list(keys, "features", &plan->selection.features);
}

/* Every key that an option can change must be set here. The others stay as the file had them. */
static json_t *effective_keys(const struct campaign *campaign)
{
    const struct plan *plan = campaign->plan;
    json_t *keys = json_copy(plan->json);
    set_selection(keys, campaign);
    set_text(keys, "scheduler", plan->scheduler);
    set_text(keys, "reservation", plan->reservation);
    set_text(keys, "account", plan->account);
    set_text(keys, "qos", plan->qos);
    set_list(keys, "sbatch_args", &plan->sbatch_args);
    json_put_integer(keys, "seed", plan->seed);
    json_put_integer(keys, "repeat", plan->repeats);
    json_put_integer(keys, "max_pairs", plan->max_pairs);
    json_put_bool(keys, "wake", plan->wake);
    json_put_bool(keys, "retest", plan->retest);
    json_put_bool(keys, "confirm", plan->confirm);
    json_put_bool(keys, "all_pairs", plan->all_pairs);
    json_put_bool(keys, "archive", plan->archive);
    set_key(keys, "max_queued", plan->max_queued ? json_integer(plan->max_queued) : NULL);
    int64_t deadline_ms = (plan->deadline_ns + NS_PER_MS - 1) / NS_PER_MS;
    set_key(keys, "deadline", deadline_ms ? json_sprintf("%" PRId64 "ms", deadline_ms) : NULL);
    json_t *given = json_object_get(plan->json, "benchmarks");
    json_t *kept = json_put_array(keys, "benchmarks");
    for (size_t i = 0; i < plan->entry_count; i++)
        json_array_append(kept, json_array_get(given, plan->entries[i].place));
    return keys;
}

int saved_plan_write(const struct campaign *campaign, struct error *err)
{
    const struct plan *plan = campaign->plan;
    AUTO(drop_memory) char *path = path_join(campaign->folder, PLAN_FILE);
    AUTO(drop_memory) char *origin = plan->path ? path_absolute(plan->path) : NULL;
    AUTO(drop_json) json_t *json = json_document();
    json_put_text(json, "path", origin);
    json_put_text(json, "folder", plan->folder);
    json_object_set_new(json, "plan", effective_keys(campaign));
    json_t *benchmarks = json_put_array(json, "benchmarks");
    for (size_t i = 0; i < plan->entry_count; i++) {
        json_t *item = json_append_object(benchmarks);
        json_put_text(item, "name", plan->entries[i].benchmark.name);
        json_put_text(item, "definition", plan->entries[i].benchmark.definition);
    }
    json_t *skipped = json_put_array(json, "skipped");
    for (size_t i = 0; i < plan->fault_count; i++) {
        json_t *item = json_append_object(skipped);
        json_put_text(item, "benchmark", plan->faults[i].name);
        json_put_text(item, "reason", plan->faults[i].error.message);
        json_put_text(item, "remedy", plan->faults[i].error.hint);
    }
    return json_save(path, json, err);
}

static int use_copied_inputs(const char *campaign_folder, const char *name, json_t *benchmark,
                             struct error *err)
{
    AUTO(drop_memory) char *folder = xformat("%s/inputs/%s", campaign_folder, name);
    AUTO(drop_strlist) struct strlist names = {0};
    const json_t *given = json_object_get(benchmark, "inputs");
    if (!json_is_string(given) && json_array_size(given) == 0)
        return 0;
    if (folder_list(folder, &names, err) < 0)
        return -1;
    json_t *inputs = json_put_array(benchmark, "inputs");
    for (size_t i = 0; i < names.count; i++) {
        AUTO(drop_memory) char *path = path_join(folder, names.items[i]);
        json_array_append_new(inputs, json_text(path));
    }
    return 0;
}

static void read_faults(const json_t *skipped, struct plan *plan)
{
    for (size_t i = 0; i < json_array_size(skipped); i++) {
        const json_t *item = json_array_get(skipped, i);
        const char *reason = json_get_text(item, "reason");
        const char *remedy = json_get_text(item, "remedy");
        struct plan_fault *fault = APPEND(plan->faults, plan->fault_count);
        fault->name = xstrdup(json_get_text(item, "benchmark"));
        error_set(&fault->error, ERR_INPUT, "%s", reason ? reason : "");
        error_hint(&fault->error, "%s", remedy ? remedy : "");
    }
}

static int read_plan(const char *campaign_folder, json_t *json, struct plan *out, struct error *err)
{
    json_t *keys = json_object_get(json, "plan");
    json_t *items = json_object_get(keys, "benchmarks");
    const json_t *known = json_object_get(json, "benchmarks");
    if (!json_get_text(json, "folder") || !items)
        return error_set(err, ERR_INPUT, "it is damaged");
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *name = json_get_text(json_array_get(known, i), "name");
        if (!name || !json_get_text(json_array_get(known, i), "definition"))
            return error_set(err, ERR_INPUT, "it is damaged");
        if (use_copied_inputs(campaign_folder, name, json_array_get(items, i), err) < 0)
            return -1;
    }
    if (plan_from_json(keys, out, err) < 0)
        return -1;
    if (out->fault_count) {
        *err = out->faults[0].error;
        return -1;
    }
    free(out->folder);
    out->folder = xstrdup(json_get_text(json, "folder"));
    out->path = xstrdup(json_get_text(json, "path"));
    for (size_t i = 0; i < out->entry_count; i++) {
        struct benchmark *benchmark = &out->entries[i].benchmark;
        snprintf(benchmark->definition, sizeof benchmark->definition, "%s",
                 json_get_text(json_array_get(known, out->entries[i].place), "definition"));
    }
    read_faults(json_object_get(json, "skipped"), out);
    return 0;
}

int saved_plan_read(const char *campaign_folder, struct plan *out, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(campaign_folder, PLAN_FILE);
    AUTO(drop_json) json_t *json = NULL;
    if (json_load_document(path, CAMPAIGN_FILE_LIMIT_BYTES, &json, err) < 0)
        return -1;
    return read_plan(campaign_folder, json, out, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

bool saved_plan_exists(const char *campaign_folder)
{
    AUTO(drop_memory) char *path = path_join(campaign_folder, PLAN_FILE);
    return file_exists(path);
}
