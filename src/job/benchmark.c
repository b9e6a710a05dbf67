#include "job/benchmark.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hostlist.h"
#include "base/quantity.h"
#include "base/suggest.h"

#define COMMAND_TIME_LIMIT_NS (10 * NS_PER_MIN)
/* A probe allocates, warms up and verifies outside its timed part. */
#define PROBE_OVERHEAD_NS (2 * NS_PER_MIN)

enum { MOST_METRICS = 64, MOST_TASKS = 65536, READINGS_WANTED = 200 };

const char *const per_names[] = {"node", "gpu", "pair", "group", "all", NULL};

/* A JSON scalar as the text that a command line would carry, or NULL. The caller frees it. */
static char *scalar_text(const json_t *value)
{
    if (json_is_string(value))
        return xstrdup(json_string_value(value));
    return json_is_number(value) || json_is_boolean(value) ? json_canonical(value) : NULL;
}

static bool is_variable_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    return name[0] && !isdigit((unsigned char)name[0]);
}

static void read_env(struct fields *parent, struct benchmark *out)
{
    struct fields fields = fields_enter(parent, "env");
    const char *name;
    json_t *value;
    json_object_foreach (fields.object, name, value) {
        if (str_equal(name, "comment"))
            continue;
        field_any(&fields, name);
        AUTO(drop_memory) char *text = scalar_text(value);
        if (!is_variable_name(name))
            field_fail(&fields, name, "use letters, digits and '_'", "is not a variable name");
        else if (!text)
            field_fail(&fields, name, NULL, "must be text or a number");
        else
            strlist_adopt(&out->env, xformat("%s=%s", name, text));
    }
    strlist_sort_unique(&out->env);
    fields_leave(parent, &fields);
}

static void read_probe_options(struct fields *parent, struct benchmark *out)
{
    struct fields fields = fields_enter(parent, "options");
    AUTO(drop_options) struct options options =
        options_new(out->probe->options, out->probe->args_size);
    const char *name;
    json_t *value;
    json_object_foreach (fields.object, name, value) {
        if (str_equal(name, "comment"))
            continue;
        field_any(&fields, name);
        const struct option_spec *spec = options_find(&options, name);
        AUTO(drop_memory) char *text = scalar_text(value);
        AUTO(drop_strlist) struct strlist known = {0};
        struct error cause;
        options_names(&options, "", &known);
        if (!spec)
            error_unknown(&cause, "option", name, &known);
        else if (!text)
            error_set(&cause, ERR_INPUT, "must be text, a number, true or false");
        if (!spec || !text || options_set(&options, spec, text, &cause) < 0)
            field_fail_with(&fields, name, &cause);
        else
            strlist_adopt(&out->probe_flags, xformat("--%s=%s", spec->name, text));
    }
    strlist_sort_unique(&out->probe_flags);
    fields_leave(parent, &fields);
}

static void refuse_keys(struct fields *fields, const char *const *keys, const char *why)
{
    for (; *keys; keys++)
        if (field_any(fields, *keys))
            field_fail(fields, *keys, "leave it out", "%s", why);
}

static void read_probe(struct fields *fields, const char *name, struct benchmark *out)
{
    static const char *const for_commands[] = {
        "metrics", "parser", "telemetry", "output_file", "tasks", "cpus_per_task", NULL};
    struct error cause;
    out->probe = probe_find(name, &cause);
    if (!out->probe || parse_duration_ns(PROBE_DEFAULT_DURATION, &out->duration_ns, &cause) < 0)
        field_fail_with(fields, "probe", &cause);
    refuse_keys(fields, for_commands, "goes with a \"command\", not with a probe");
    field_duration_ns(fields, "duration", &out->duration_ns);
    if (out->duration_ns < 10 * NS_PER_MS)
        field_fail(fields, "duration", NULL, "must be at least 10ms");
    field_any(fields, "options");
    if (out->probe)
        read_probe_options(fields, out);
    out->per = out->probe ? out->probe->per : PER_NODE;
    out->time_limit_ns = out->duration_ns + out->duration_ns / 10 + PROBE_OVERHEAD_NS;
}

static void read_rules(struct fields *fields, struct benchmark *out)
{
    size_t count = field_array(fields, "metrics");
    if (count > MOST_METRICS)
        field_fail(fields, "metrics", NULL, "has more than %d items", MOST_METRICS);
    for (size_t i = 0; i < count && i < MOST_METRICS; i++) {
        struct fields item = fields_enter_item(fields, "metrics", i);
        struct metric_rule *rule = APPEND(out->rules, out->rule_count);
        metric_rule_read(&item, rule);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (rule->name && str_equal(rule->name, out->rules[earlier].name))
                field_fail(&item, "name", "give each metric its own name", "'%s' is taken",
                           rule->name);
        fields_leave(fields, &item);
    }
}

static void read_parser(struct fields *fields, struct benchmark *out)
{
    static const char *const sources[] = {"own", "likwid", NULL};
    const char *name = NULL;
    struct error cause;
    field_text(fields, "parser", &name);
    out->parser = name ? parser_find(name, &cause) : NULL;
    if (name && !out->parser)
        field_fail_with(fields, "parser", &cause);
    out->likwid_telemetry = field_choice(fields, "telemetry", sources, 0) == 1;
}

static void read_command(struct fields *fields, struct benchmark *out)
{
    static const char *const for_probes[] = {"duration", "options", NULL};
    refuse_keys(fields, for_probes, "goes with a \"probe\", not with a command");
    field_text(fields, "output_file", &out->output_file);
    AUTO(drop_memory) char *fenced = xformat("/%s/", out->output_file ? out->output_file : ".");
    if (str_starts(fenced, "//") || strstr(fenced, "/../"))
        field_fail(fields, "output_file",
                   "runs would read each other's results: give a relative path",
                   "must be inside the run's own working folder");
    field_integer(fields, "tasks", 1, MOST_TASKS, &out->tasks);
    field_integer(fields, "cpus_per_task", 1, MOST_TASKS, &out->cpus_per_task);
    read_parser(fields, out);
    read_rules(fields, out);
    out->time_limit_ns = COMMAND_TIME_LIMIT_NS;
}

static void read_inputs(struct fields *fields, struct benchmark *out)
{
    AUTO(drop_strlist) struct strlist names = {0};
    field_texts(fields, "inputs", &out->inputs);
    for (size_t i = 0; i < out->inputs.count; i++) {
        AUTO(drop_memory) char *name = path_last(out->inputs.items[i]);
        if (str_equal(name, ".") || str_equal(name, "..") || str_equal(name, "/"))
            field_fail(fields, "inputs", "list the files and folders by name",
                       "'%s' has no name of its own", out->inputs.items[i]);
        if (strlist_has(&names, name))
            field_fail(fields, "inputs", "rename one, or list their folders",
                       "two are called '%s', and all go into one folder", name);
        if (str_equal(name, out->output_file))
            field_fail(fields, "inputs", "leave it out",
                       "'%s' is also the output_file, so an old result could pass for a new one",
                       name);
        strlist_add(&names, name);
    }
}

static void read_timing(struct fields *fields, struct benchmark *out)
{
    field_duration_ns(fields, "time_limit", &out->time_limit_ns);
    if (out->time_limit_ns <= out->duration_ns)
        field_fail(fields, "time_limit", "raise it, or leave it out",
                   "must be longer than the duration");
    if (out->time_limit_ns > 30 * 24 * NS_PER_H)
        field_fail(fields, out->probe ? "duration" : "time_limit", NULL,
                   "a run may take at most 30d");

    int64_t spread_ns = (out->probe ? out->duration_ns : out->time_limit_ns) / READINGS_WANTED;
    out->interval_ns = spread_ns < NS_PER_S / 10 ? NS_PER_S / 10
                       : spread_ns > NS_PER_S    ? NS_PER_S
                                                 : spread_ns;
    field_duration_ns(fields, "interval", &out->interval_ns);
    if (out->interval_ns < NS_PER_MS)
        field_fail(fields, "interval", NULL, "must be at least 1ms");
}

static void read_size(struct fields *fields, struct benchmark *out)
{
    field_integer(fields, "size", 2, HOSTLIST_LIMIT, &out->size);
    if (out->per == PER_GROUP && !out->size)
        field_fail(fields, "per", "add the nodes in each, such as \"size\": 4",
                   "a group needs a \"size\"");
    if (out->per != PER_GROUP && out->size)
        field_fail(fields, "size", "leave it out", "goes with \"per\": \"group\"");
}

void benchmark_read(struct fields *fields, struct benchmark *out)
{
    *out = (struct benchmark){.json = json_incref(fields->object), .tasks = 1};
    struct error cause;
    const char *probe = NULL;
    field_text(fields, "name", &out->name);
    field_text(fields, "probe", &probe);
    field_text(fields, "command", &out->command);
    out->name = out->name ? out->name : probe;
    if (!out->name)
        field_fail(fields, NULL, "add \"name\": \"...\"", "has no name");
    else if (host_name_check(out->name, &cause) < 0)
        field_fail_with(fields, "name", &cause);
    if (!probe == !out->command)
        field_fail(fields, NULL, "give one of the two", "has %s a \"probe\" %s a \"command\"",
                   probe ? "both" : "neither", probe ? "and" : "nor");

    if (probe)
        read_probe(fields, probe, out);
    else
        read_command(fields, out);
    out->per = (enum per)field_choice(fields, "per", per_names, (int)out->per);
    if (out->probe && out->per != out->probe->per)
        field_fail(fields, "per", "leave it out", "the %s probe runs per %s", out->probe->name,
                   per_names[out->probe->per]);
    if (out->per == PER_GPU && out->tasks > 1)
        field_fail(fields, "tasks", "leave it out, or use \"per\": \"node\"",
                   "a GPU's run is one task");
    if (out->likwid_telemetry && out->per != PER_NODE)
        field_fail(fields, "telemetry", "leave it out, or use \"per\": \"node\"",
                   "LIKWID measures the CPUs of one node");

    read_size(fields, out);
    out->pacing = pacing_read(fields, out->per);
    field_texts(fields, "setup", &out->setup);
    field_texts(fields, "meters", &out->meters);
    field_bool(fields, "optional", &out->optional);
    read_inputs(fields, out);
    read_env(fields, out);
    read_timing(fields, out);
    out->expect = expectation_read(fields);
    if (!out->parser && out->rule_count && expectation_is_set(out->expect) &&
        expectation_is_set(out->rules[0].expect))
        field_fail(fields, "expect", "keep one of the two",
                   "the first metric has an \"expect\" too");
}

void drop_benchmark(struct benchmark *benchmark)
{
    for (size_t i = 0; i < benchmark->rule_count; i++)
        drop_metric_rule(&benchmark->rules[i]);
    free(benchmark->rules);
    drop_strlist(&benchmark->probe_flags);
    drop_strlist(&benchmark->setup);
    drop_strlist(&benchmark->inputs);
    drop_strlist(&benchmark->env);
    drop_strlist(&benchmark->meters);
    json_decref(benchmark->json);
    *benchmark = (struct benchmark){0};
}

bool benchmark_spans_nodes(const struct benchmark *benchmark)
{
    return benchmark->per != PER_NODE && benchmark->per != PER_GPU;
}

bool benchmarks_share_turn(const struct benchmark *a, const struct benchmark *b)
{
    return a == b || (a->pacing.at_once && str_equal(a->pacing.at_once, b->pacing.at_once));
}

char *benchmark_turn_name(const struct benchmark *benchmark)
{
    const char *shared = benchmark->pacing.at_once;
    return shared ? xformat("@%s", shared) : xstrdup(benchmark->name);
}

int64_t benchmark_allowance_ns(const struct benchmark *benchmark)
{
    int64_t allowance_ns = benchmark->time_limit_ns + NS_PER_MIN;
    for (size_t i = 0; i < benchmark->rule_count; i++)
        allowance_ns += benchmark->rules[i].script ? METRIC_SCRIPT_LIMIT_NS : 0;
    return allowance_ns;
}

struct expectation benchmark_expectation(const struct benchmark *benchmark, size_t index)
{
    if (index == 0 && expectation_is_set(benchmark->expect))
        return benchmark->expect;
    size_t first = benchmark->parser ? 1 : 0;
    return index >= first && index - first < benchmark->rule_count
               ? benchmark->rules[index - first].expect
               : (struct expectation){NAN, NAN, NAN};
}
