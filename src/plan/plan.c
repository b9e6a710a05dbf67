#include "plan/plan.h"

#include <string.h>

#include "base/file.h"
#include "base/hostlist.h"
#include "base/suggest.h"
#include "meter/sampler.h"
#include "plan/definition.h"
#include "plan/labels.h"
#include "plan/limits.h"

#define PLAN_LIMIT_BYTES (8 * MIB)

enum { MOST_BENCHMARKS = 1000, DEFAULT_MAX_PAIRS = 500 };

const char *const plan_scheduler_names[] = {"local", "slurm", NULL};

static void drop_entry(struct plan_entry *entry)
{
    drop_benchmark(&entry->benchmark);
    drop_selection(&entry->selection);
}

static void add_fault(struct plan *plan, const char *name, const struct error *cause)
{
    struct plan_fault *fault = APPEND(plan->faults, plan->fault_count);
    *fault = (struct plan_fault){xstrdup(name), *cause};
    fault->error.kind = ERR_INPUT;
    if (plan->path)
        error_wrap(&fault->error, "%s", plan->path);
}

static void remove_entry(struct plan *plan, size_t index)
{
    drop_entry(&plan->entries[index]);
    plan->entry_count--;
    memmove(&plan->entries[index], &plan->entries[index + 1],
            (plan->entry_count - index) * sizeof *plan->entries);
}

void plan_reject(struct plan *plan, size_t index, const struct error *cause)
{
    add_fault(plan, plan->entries[index].benchmark.name, cause);
    remove_entry(plan, index);
}

const struct benchmark *plan_find(const struct plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->entry_count; i++)
        if (str_equal(plan->entries[i].benchmark.name, name))
            return &plan->entries[i].benchmark;
    return NULL;
}

static void check_meters(struct fields *fields, const struct strlist *meters)
{
    struct error cause;
    for (size_t i = 0; i < meters->count; i++)
        if (meter_spec_check(meters->items[i], &cause) < 0)
            field_fail_with(fields, "meters", &cause);
}

static void read_entry(struct plan *plan, json_t *item, size_t place)
{
    struct plan_entry entry = {.place = place};
    struct error cause;
    /* The benchmark keeps this copy, which goes to the nodes without its selection. */
    AUTO(drop_json) json_t *copy = json_copy(item);
    if (json_is_object(copy) && !json_object_get(copy, "meters") &&
        json_object_get(plan->json, "meters"))
        json_object_set(copy, "meters", json_object_get(plan->json, "meters"));
    struct fields fields = fields_begin(copy, "benchmarks[%zu]", place);
    benchmark_read(&fields, &entry.benchmark);
    selection_read(&fields, &entry.selection);
    check_meters(&fields, &entry.benchmark.meters);
    if (plan_find(plan, entry.benchmark.name))
        field_fail(&fields, "name", "give each benchmark its own name", "'%s' is taken",
                   entry.benchmark.name);
    if (!fields.failed && definition_compute(&entry.benchmark, plan->folder, &cause) < 0)
        field_fail_with(&fields, "inputs", &cause);
    *APPEND(plan->entries, plan->entry_count) = entry;
    if (fields_end(&fields, &cause) < 0)
        plan_reject(plan, plan->entry_count - 1, &cause);
    selection_strip(copy);
}

void plan_add(struct plan *plan, json_t *benchmark)
{
    read_entry(plan, benchmark, json_array_size(json_object_get(plan->json, "benchmarks")));
}

static void read_sample(struct fields *fields, struct plan *plan)
{
    json_t *value = field_any(fields, "sample");
    AUTO(drop_memory) char *spelt = json_canonical(value);
    struct error cause;
    if (value && sample_size_parse(json_is_string(value) ? json_string_value(value) : spelt,
                                   &plan->sample, &cause) < 0)
        field_fail_with(fields, "sample", &cause);
    field_integer(fields, "seed", 0, PLAN_LARGEST_SEED, &plan->seed);
}

static int read_plan(struct plan *plan, struct error *err)
{
    struct fields fields = fields_begin(plan->json, "");
    plan->seed = -1;
    plan->repeats = 1;
    plan->retest = true;
    plan->max_pairs = DEFAULT_MAX_PAIRS;
    plan_check_limits(&fields);
    field_any(&fields, "format_version");
    field_text(&fields, "cluster", &plan->cluster);
    plan->scheduler =
        plan_scheduler_names[field_choice(&fields, "scheduler", plan_scheduler_names, 0)];
    field_text(&fields, "schedule", &plan->schedule);
    field_text(&fields, "timezone", &plan->timezone);
    selection_read(&fields, &plan->selection);
    field_text(&fields, "reservation", &plan->reservation);
    read_sample(&fields, plan);
    field_bool(&fields, "wake", &plan->wake);
    plan->labels = labels_read(&fields);
    field_text(&fields, "account", &plan->account);
    field_text(&fields, "qos", &plan->qos);
    field_texts(&fields, "sbatch_args", &plan->sbatch_args);
    field_bool(&fields, "knob_epilog", &plan->knob_epilog);
    field_integer(&fields, "repeat", 1, PLAN_MOST_REPEATS, &plan->repeats);
    field_bool(&fields, "retest", &plan->retest);
    actions_read(&fields, &plan->on_finding);
    plan->confirm = plan->on_finding.max_drained > 0; /* only confirmed faults are drained */
    field_bool(&fields, "confirm", &plan->confirm);
    field_bool(&fields, "all_pairs", &plan->all_pairs);
    field_integer(&fields, "max_pairs", 1, PLAN_MOST_PAIRS, &plan->max_pairs);
    field_duration_ns(&fields, "deadline", &plan->deadline_ns);
    field_integer(&fields, "max_queued", 1, PLAN_MOST_QUEUED, &plan->max_queued);
    field_bool(&fields, "archive", &plan->archive);

    AUTO(drop_strlist) struct strlist meters = {0};
    field_texts(&fields, "meters", &meters);
    check_meters(&fields, &meters);

    size_t count = field_array(&fields, "benchmarks");
    if (count == 0)
        field_fail(&fields, "benchmarks",
                   "add one, such as \"benchmarks\": [{\"probe\": \"triad\"}]", "there are none");
    if (count > MOST_BENCHMARKS)
        field_fail(&fields, "benchmarks", "split the plan", "there are more than %d",
                   MOST_BENCHMARKS);
    if (fields_end(&fields, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        read_entry(plan, json_array_get(json_object_get(plan->json, "benchmarks"), i), i);
    return 0;
}

int plan_load_copy(const char *path, const char *copy, struct plan *out, struct error *err)
{
    AUTO(drop_memory) char *absolute = path_absolute(path);
    out->path = xstrdup(path);
    out->folder = path_parent(absolute);
    if (json_load_document(copy ? copy : path, PLAN_LIMIT_BYTES, &out->json, err) == 0)
        return read_plan(out, err) < 0 ? error_wrap(err, "%s", path) : 0;
    if (err->kind == ERR_UNAVAILABLE)
        error_hint(err, "'rackdyno init' writes a plan");
    err->kind = ERR_INPUT;
    return -1;
}

int plan_load(const char *path, struct plan *out, struct error *err)
{
    return plan_load_copy(path, NULL, out, err);
}

int plan_from_json(json_t *json, struct plan *out, struct error *err)
{
    out->json = json_incref(json);
    out->folder = path_absolute(".");
    return read_plan(out, err);
}

int plan_keep_only(struct plan *plan, const struct strlist *names, struct error *err)
{
    AUTO(drop_strlist) struct strlist known = {0};
    for (size_t i = 0; i < plan->entry_count; i++)
        strlist_add(&known, plan->entries[i].benchmark.name);
    for (size_t i = 0; i < plan->fault_count; i++)
        if (plan->faults[i].name)
            strlist_add(&known, plan->faults[i].name);
    for (size_t i = 0; i < names->count; i++)
        if (!strlist_has(&known, names->items[i]))
            return error_unknown(err, "benchmark", names->items[i], &known);

    for (size_t i = plan->entry_count; i-- > 0;)
        if (!strlist_has(names, plan->entries[i].benchmark.name))
            remove_entry(plan, i);
    size_t kept = 0;
    for (size_t i = 0; i < plan->fault_count; i++) {
        if (strlist_has(names, plan->faults[i].name))
            plan->faults[kept++] = plan->faults[i];
        else
            free(plan->faults[i].name);
    }
    plan->fault_count = kept;
    return 0;
}

void drop_plan(struct plan *plan)
{
    for (size_t i = 0; i < plan->entry_count; i++)
        drop_entry(&plan->entries[i]);
    for (size_t i = 0; i < plan->fault_count; i++)
        free(plan->faults[i].name);
    free(plan->entries);
    free(plan->faults);
    drop_selection(&plan->selection);
    drop_strlist(&plan->sbatch_args);
    drop_actions(&plan->on_finding);
    free(plan->path);
    free(plan->folder);
    json_decref(plan->labels);
    json_decref(plan->json);
    *plan = (struct plan){0};
}
