#include "support.h"

#include <sys/stat.h>

#include "base/file.h"
#include "campaign/placement.h"
#include "scheduler/slurm_text.h"

/* Loads a plan whose one or more benchmarks are written with ' for ". */
static void load(const char *folder, const char *benchmarks, struct plan *plan)
{
    struct error err;
    AUTO(drop_memory) char *path = path_join(folder, "plan.json");
    AUTO(drop_memory) char *json = xformat("{'benchmarks': [%s]}", benchmarks);
    for (char *quote; (quote = strchr(json, '\''));)
        *quote = '"';
    scratch_write(folder, "plan.json", json);
    assert_works(plan_load(path, plan, &err));
}

TEST(each_fault_is_named_with_its_place)
{
    static const char *const cases[][2] = {
        {"7", "benchmarks[0]: must be an object"},
        {"{'command': 'x'}", "benchmarks[0]: has no name"},
        {"{'name': 'a/b', 'command': 'x'}", "[0].name: 'a/b' is not a usable name"},
        {"{'name': 'a'}", "neither"},
        {"{'probe': 'triad', 'command': 'x'}", "both"},
        {"{'probe': 'traid'}", "[0].probe: unknown probe"},
        {"{'probe': 'triad', 'duration': 10}", "[0].duration: must be text with a unit"},
        {"{'probe': 'triad', 'duration': '1m', 'time_limit': '30s'}",
         "[0].time_limit: must be longer"},
        {"{'probe': 'triad', 'options': {'thread': 1}}", "[0].options.thread: unknown option"},
        {"{'probe': 'triad', 'options': {'threads': 'x'}}", "[0].options.threads: 'x' is not"},
        {"{'probe': 'triad', 'per': 'gpu'}", "runs per node"},
        {"{'probe': 'triad', 'expect': {'min': '5'}}", "[0].expect.min: must be a number"},
        {"{'probe': 'triad', 'expect': {'min': 5, 'max': 4}}", "above max"},
        {"{'probe': 'triad', 'nodes': []}", "selects nothing"},
        {"{'probe': 'triad'}, {'probe': 'triad'}", "benchmarks[1].name: 'triad' is taken"},
        {"{'name': 'a', 'command': 'x', 'tasks': 1.5}", "[0].tasks: must be a whole number"},
        {"{'name': 'a', 'command': 'x', 'setup': ['a', 1]}", "[0].setup[1]: must be text"},
        {"{'name': 'a', 'command': 'x', 'env': {'a;b': 1}}", "not a variable name"},
        {"{'name': 'a', 'command': 'x', 'inputs': ['none']}", "[0].inputs: cannot read"},
        {"{'name': 'a', 'command': 'x', 'output_file': '../x'}", "own working folder"},
        {"{'name': 'a', 'command': 'x', 'metrics': [{'name': 'm', 'regex': '('}]}",
         "[0].metrics[0].regex: not a regular"},
        {"{'name': 'a', 'command': 'x', 'metrics': [{'name': 'm', 'regex': 'x'}]}",
         "captures nothing"},
        {"{'name': 'a', 'command': 'x', 'metrics': [{'name': 'm', 'script': 'x', 'better': "
         "'high'}]}",
         "[0].metrics[0].better: unknown"},
    };
    AUTO(drop_scratch) char *folder = scratch_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_plan) struct plan plan = {0};
        load(folder, cases[i][0], &plan);
        assert_int_equal(plan.fault_count, 1);
        assert_contains(plan.faults[0].error.message, cases[i][1]);
    }
}

TEST(a_cost_is_better_lower_unless_told)
{
    static const char *const cases[][2] = {
        {"'name': 'm', 'unit': 'usecs'", "lower"},
        {"'name': 'm', 'unit': 'ms/step'", "lower"},
        {"'name': 'Latency'", "lower"},
        {"'name': 'm', 'unit': 'kWh'", "lower"},
        {"'name': 'm', 'unit': 'ns/day'", "higher"},
        {"'name': 'm', 'unit': 'MB/s'", "higher"},
        {"'name': 'm', 'unit': 'GFLOP/s/W'", "higher"},
        {"'name': 'timesteps', 'unit': '1/s'", "higher"},
        {"'name': 'm', 'unit': 's', 'better': 'higher'", "higher"}};
    AUTO(drop_scratch) char *folder = scratch_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_plan) struct plan plan = {0};
        AUTO(drop_memory) char *json =
            xformat("{'name': 'a', 'command': 'x', 'metrics': [{'script': 'x', %s}]}", cases[i][0]);
        load(folder, json, &plan);
        assert_string_equal(better_names[plan.entries[0].benchmark.rules[0].better], cases[i][1]);
    }
}

struct definition {
    char text[17];
};

static struct definition define(const char *folder, const char *benchmark)
{
    struct definition definition;
    AUTO(drop_plan) struct plan plan = {0};
    load(folder, benchmark, &plan);
    assert_int_equal(plan.entry_count, 1);
    memcpy(definition.text, plan.entries[0].benchmark.definition, sizeof definition.text);
    return definition;
}

TEST(a_definition_changes_only_with_what_decides_the_result)
{
    static const char with_inputs[] =
        "{'name': 'a', 'command': 'x', 'inputs': ['data', 'program']}";
    AUTO(drop_scratch) char *folder = scratch_new();
    struct definition plain = define(folder, "{'name': 'a', 'command': 'x'}");
    assert_string_equal(plain.text,
                        define(folder,
                               "{'command': 'x', 'name': 'a', 'comment': 'c', 'time_limit': '1h', "
                               "'expect': {'min': 1}, 'nodes': 'n1', 'tasks': 1}")
                            .text);
    assert_string_not_equal(plain.text,
                            define(folder, "{'name': 'a', 'command': 'x', 'tasks': 2}").text);
    assert_string_not_equal(plain.text,
                            define(folder, "{'name': 'a', 'command': 'x', 'setup': 'y'}").text);

    AUTO(drop_memory) char *program = path_join(folder, "program");
    scratch_write(folder, "data", "N=1");
    scratch_write(folder, "program", "old");
    assert_int_equal(chmod(program, 0755), 0);
    struct definition first = define(folder, with_inputs);
    scratch_write(folder, "program", "new");
    assert_string_equal(first.text, define(folder, with_inputs).text);
    scratch_write(folder, "data", "N=2");
    assert_string_not_equal(first.text, define(folder, with_inputs).text);
}

/* Stored histories are keyed by these. A release that changed them would cut every one short. */
TEST(definitions_are_the_same_in_every_release)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    scratch_write(folder, "data", "N=1");
    assert_string_equal(define(folder, "{'probe': 'triad', 'options': {'threads': 2}}").text,
                        "9bdda13e4366c5f8");
    assert_string_equal(
        define(folder,
               "{'name': 'a', 'command': 'x', 'setup': 'y', 'env': {'A': 1}, 'inputs': 'data', "
               "'metrics': [{'name': 'm', 'regex': '(.)', 'unit': 's'}]}")
            .text,
        "747cba6c6f359d37");
}

/* `nodes` has words like "n1:cpu:8", for the name, the partition and the CPUs. */
static void expect_pairs(const char *nodes, const char *expected)
{
    struct error err;
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_plan) struct plan plan = {0};
    AUTO(drop_strlist) struct strlist words = {0};
    AUTO(drop_text) struct text sinfo = {0};
    AUTO(drop_inventory) struct inventory inventory = {0};
    AUTO(drop_roster) struct roster roster = {0};
    load(folder,
         "{'name': 'a', 'command': 'x', 'per': 'pair'}, {'name': 'b', 'command': 'y', 'per': "
         "'pair'}",
         &plan);
    strlist_split(&words, nodes, " :");
    for (size_t i = 0; i + 2 < words.count; i += 3)
        text_format(&sinfo, "%s|%s|up|infinite|idle|%s|||\n", words.items[i], words.items[i + 1],
                    words.items[i + 2]);
    assert_works(slurm_read_inventory(text_str(&sinfo), &inventory, &err));
    assert_works(roster_make(&plan, &inventory, NULL, &roster, &err));
    struct job_context context = {.repeats = 1};
    AUTO(drop_placement) struct placement placement = placement_make(&plan, &roster, &context, 0);
    AUTO(drop_text) struct text jobs = {0};
    for (size_t i = 0; i < placement.count; i++) {
        AUTO(drop_memory) char *pair = strlist_join(&placement.jobs[i].job.nodes, "+");
        text_format(&jobs, "%s%s%s", i ? " " : "", pair, placement.jobs[i].skipped ? "?" : "");
        assert_int_equal(placement.jobs[i].job.benchmark_count, placement.jobs[i].skipped ? 1 : 2);
    }
    assert_string_equal(text_str(&jobs), expected);
}

TEST(pairs_are_of_like_nodes_and_cover_them_all)
{
    expect_pairs("n9:a:8 n10:a:8 n11:a:8", "n9+n10 n10+n11");
    expect_pairs("n1:a:8 n2:a:64 n3:a:8 n4:a:64", "n1+n3 n2+n4");
    expect_pairs("n1:a:8 n2:a:64", "n1+n2");
    expect_pairs("n1:a:8 n2:a:8 n3:b:8", "n1+n2 n3? n3?");
}

RUN_TESTS(CASE(a_cost_is_better_lower_unless_told), CASE(each_fault_is_named_with_its_place),
          CASE(a_definition_changes_only_with_what_decides_the_result),
          CASE(definitions_are_the_same_in_every_release),
          CASE(pairs_are_of_like_nodes_and_cover_them_all))
