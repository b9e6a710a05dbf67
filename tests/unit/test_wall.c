#include "base/clock.h"
#include "base/file.h"
#include "site/hour_file.h"
#include "site/wall.h"
#include "site/wall_db.h"
#include "site/wall_files.h"
#include "store/query.h"
#include "support.h"

#define START (INT64_C(1704067200) * NS_PER_S - 50 * NS_PER_S) /* so runs cross midnight */
#define SITE(feeds)                                                                                \
    "{'cluster': 'c', 'defaults': {'snmp': {'host': '127.0.0.1', 'interval': '1s'}}, 'racks': ["   \
    " {'name': 'r', 'pdus': [{'name': 'a'}, {'name': 'b'}],"                                       \
    "  'nodes': [{'name': 'n1', 'feeds': " feeds "}, {'name': 'n2', 'feeds': 'a/2'}, 'n3']}]}"
#define USUAL_SITE SITE("['a/1', 'b/1']")
#define METER(id, scope, watts)                                                                    \
    "{'id': '" id "', 'scope': '" scope "', 'coverage': 1, 'mean_power_w': " #watts "}"
#define CPU METER("rapl/package-0", "package", 100) "," METER("rapl/dram-0", "dram", 20)
#define GPU METER("nvml/GPU-0", "gpu", 150)
#define TELEMETRY(watts, meters)                                                                   \
    "{'boundary': 'device', 'coverage': 1, 'mean_power_w': " #watts ", 'meters': [" meters "]}"
#define ON_NODE "'hardware': {'gpu_count': 1}, 'telemetry': " TELEMETRY(270, CPU "," GPU)
#define ON_GPU "'hardware': {'gpu_count': 1}, 'telemetry': " TELEMETRY(150, CPU "," GPU)

static struct error err;

struct bench {
    char *folder;
    struct workspace workspace;
    struct runs runs;
    struct wall_powers walls;
    int made;
};

static void drop_bench(struct bench *bench)
{
    drop_wall_powers(&bench->walls);
    drop_runs(&bench->runs);
    drop_workspace(&bench->workspace);
    drop_scratch(&bench->folder);
}

/* Takes over `contents`, in which apostrophes stand for quotes. */
static void write_json(const struct bench *bench, const char *path, char *contents)
{
    for (char *at = contents; (at = strchr(at, '\''));)
        *at = '"';
    scratch_write(bench->folder, path, contents);
    free(contents);
}

static void keep_site(const struct bench *bench, const char *time, const char *site)
{
    AUTO(drop_memory) char *path = xformat("readings/sites/%s.000Z.json", time);
    write_json(bench, path, xformat("{'folder': '/', 'site': %s}", site));
}

static struct bench bench_new(const char *site)
{
    struct bench bench = {.folder = scratch_new()};
    assert_works(workspace_locate(bench.folder, NULL, &bench.workspace, &err));
    assert_works(workspace_open(&bench.workspace, true, &err));
    if (site)
        keep_site(&bench, "2023-06-01T000000", site);
    return bench;
}

struct load {
    const char *channel;
    int from_s, to_s;
    double power_w;
    int every_s;   /* 1 if not given */
    double step_j; /* makes it a counter */
    bool undeclared_step;
};

static void record(const struct bench *bench, struct load load)
{
    for (int s = load.from_s; s <= load.to_s; s += load.every_s ? load.every_s : 1) {
        AUTO(drop_hour_encoder) struct hour_encoder encoder = {0};
        AUTO(drop_text) struct text text = {0};
        struct site_reading reading = {.utc_ns = START + s * NS_PER_S, .value = load.power_w};
        if (load.step_j > 0) {
            reading.kind = READING_ENERGY_J;
            reading.value = floor(load.power_w * (s + 1000) / load.step_j) * load.step_j;
            reading.resolution = load.undeclared_step ? 1 : load.step_j;
        }
        AUTO(drop_memory) char *path = hour_path(bench->folder, hour_start_ns(reading.utc_ns));
        AUTO(drop_memory) char *day = path_parent(path);
        hour_encode(&encoder, 0, load.channel, &reading, &text);
        hour_encode_end(&encoder, &text);
        assert_works(folder_make(day, &err));
        FILE *file = fopen(path, "a");
        assert_non_null(file);
        fputs(text.data, file);
        assert_int_equal(fclose(file), 0);
    }
}
#define RECORD(bench, ...) record(bench, (struct load){.channel = __VA_ARGS__})

/* `more` has further members of its result.json. */
static void add_run(struct bench *bench, const char *target, int from_s, double elapsed_s,
                    const char *more)
{
    bool pair = strchr(target, '+');
    AUTO(drop_memory) char *id = xformat("k/b%02d/t/1.1.1", bench->made++);
    AUTO(drop_memory) char *path = xformat("runs/%s/result.json", id);
    write_json(bench, path,
               xformat("{'id': '%s', 'campaign': 'k', 'benchmark': '%.3s', 'target': '%s',"
                       " 'cluster': 'c', 'definition': 'd', 'origin': 'measured', 'per': '%s',"
                       " 'nodes': ['%.2s'%s], 'status': 'failed', 'metrics': [], 'setting': {},"
                       " 'time': '%s', 'elapsed_s': %g, %s}",
                       id, id + 2, target,
                       pair                  ? "pair"
                       : strchr(target, '/') ? "gpu"
                                             : "node",
                       target, pair ? ", 'n2'" : "", time_format(START + from_s * NS_PER_S).text,
                       elapsed_s, more));
}

static const struct wall_power *join(struct bench *bench)
{
    drop_wall_powers(&bench->walls);
    drop_runs(&bench->runs);
    assert_works(runs_load(&bench->workspace, "k", &bench->runs, &err));
    assert_int_equal(bench->runs.count, bench->made);
    bench->walls = wall_join(&bench->workspace, &bench->runs);
    return bench->walls.items;
}

static void assert_refused(const struct wall_power *wall, const char *words)
{
    assert_non_null(wall->reason);
    assert_contains(wall->reason, words);
    assert_true(isnan(wall->energy_j) && isnan(wall->mean_power_w) && isnan(wall->node_power_w));
}

TEST(feeds_add_up_and_neighbouring_runs_do_not_leak_in)
{
    AUTO(drop_bench) struct bench bench = bench_new(USUAL_SITE);
    RECORD(&bench, "a/1", -30, -1, 5000);
    RECORD(&bench, "a/1", 0, 100, 300);
    RECORD(&bench, "a/1", 101, 130, 5000);
    RECORD(&bench, "b/1", -30, 130, 200, .step_j = 1);
    RECORD(&bench, "a", -30, 130, 9000);
    add_run(&bench, "n1", 0, 100.5, ON_NODE);
    const struct wall_power *wall = join(&bench);
    assert_null(wall->reason);
    assert_near(wall->mean_power_w, 500, 1e-6);
    assert_near(wall->energy_j, 50250, 1e-3);
    assert_near(wall->coverage, 100 / 100.5, 1e-6);
    assert_near(wall_rest_pct(wall), 50, 1e-6);
    assert_near(wall->overhead_w, 230, 1e-6);
    assert_string_equal(wall->feeds, "a/1+b/1");
}

TEST(a_second_feed_decides)
{
    static const struct {
        struct load loads[2];
        const char *words; /* NULL for a figure */
    } cases[] = {
        {{{.channel = "b/2", 0, 100, 200}}, "b/1 has no readings"},
        {{{.channel = "b/1", 0, 100, 200, .every_s = 10}}, NULL},
        {{{.channel = "b/1", 0, 100, 200, .every_s = 11}},
         "too short for a meter that is read every 11s"},
        {{{.channel = "b/1", 0, 40, 200}, {.channel = "b/1", 46, 100, 200}}, NULL},
        {{{.channel = "b/1", 0, 40, 200}, {.channel = "b/1", 48, 100, 200}},
         "only 92 % of the run"},
        {{{.channel = "b/1", 0, 80, 200}}, "only 80 % of the run"},
        {{{.channel = "b/1", 0, 40, 200, .step_j = 1},
          {.channel = "b/1", 80, 100, 200, .step_j = 1}},
         NULL},
        {{{.channel = "b/1", 0, 100, 200, .step_j = 800}}, NULL},
        {{{.channel = "b/1", 0, 100, 200, .step_j = 1200}}, "steps are over 2 %"},
        {{{.channel = "b/1", 0, 100, 200, .step_j = 3000, .undeclared_step = true}},
         "steps are over 2 %"},
        {{{.channel = "b/1", 0, 100, 200, .step_j = 360000}}, "did not move"},
        {{{.channel = "b/1", 0, 100, 200, .step_j = 360000}, {.channel = "b/1", 0, 100, 200}},
         NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_bench) struct bench bench = bench_new(USUAL_SITE);
        RECORD(&bench, "a/1", 0, 100, 300);
        for (size_t j = 0; j < 2 && cases[i].loads[j].channel; j++)
            record(&bench, cases[i].loads[j]);
        add_run(&bench, "n1", 0, 100, ON_NODE);
        if (cases[i].words)
            assert_refused(join(&bench), cases[i].words);
        else
            assert_near(join(&bench)->mean_power_w, 500, 1e-6);
    }
}

TEST(a_site_that_does_not_fit_gives_no_figure)
{
    static const char *const cases[][3] = {
        {USUAL_SITE, "n3", "no feeds"},
        {USUAL_SITE, "n9", "no feeds"},
        {SITE("'b'"), "n1", "b is shared with other servers of rack r"},
        {SITE("'a/1'"), "n1", "less than the node's own meters"},
        {SITE("'a/3'"), "n1", "show no power"},
        {"{'cluster': 'other', 'meters': [{'name': 'a', 'host': '127.0.0.1'}]}", "n1",
         "cluster other"},
        {"{'rocks': []}", "n1", "rocks"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_bench) struct bench bench = bench_new(cases[i][0]);
        RECORD(&bench, "a/1", 0, 20, 200);
        RECORD(&bench, "a/3", 0, 20, 0);
        RECORD(&bench, "b", 0, 20, 900);
        add_run(&bench, cases[i][1], 0, 20, ON_NODE);
        assert_refused(join(&bench), cases[i][2]);
    }
}

TEST(each_run_has_the_site_of_its_time)
{
    AUTO(drop_bench) struct bench bench = bench_new(SITE("'a/1'"));
    keep_site(&bench, "2024-01-01T000000", SITE("'a/3'"));
    RECORD(&bench, "a/1", 0, 100, 300);
    RECORD(&bench, "a/3", 0, 100, 400);
    for (int from_s = 10; from_s < 100; from_s += 30)
        add_run(&bench, "n1", from_s, 20, ON_NODE);
    add_run(&bench, "n1", 9000, 20, ON_NODE);
    RECORD(&bench, "a/3", 200000, 200020, 450); /* days later, so in a batch of its own */
    add_run(&bench, "n1", 200000, 20, ON_NODE);
    const struct wall_power *walls = join(&bench);
    assert_near(walls[0].mean_power_w, 300, 1e-6);
    assert_refused(&walls[1], "changed the node's feeds");
    assert_near(walls[2].mean_power_w, 400, 1e-6);
    assert_refused(&walls[3], "nothing was recorded");
    assert_near(walls[4].mean_power_w, 450, 1e-6);
}

TEST(a_pair_has_the_power_of_both_nodes)
{
    AUTO(drop_bench) struct bench bench = bench_new(SITE("'a/1'"));
    RECORD(&bench, "a/1", 0, 100, 300);
    RECORD(&bench, "a/2", 0, 50, 400);
    add_run(
        &bench, "n1+n2", 0, 20,
        "'telemetry': {'nodes': {'n1': " TELEMETRY(120, CPU) ", 'n2': " TELEMETRY(120, CPU) "}}");
    add_run(&bench, "n1+n2", 25, 20,
            "'telemetry': {'nodes': {'n1': " TELEMETRY(120, CPU) ", 'n2': null}}");
    add_run(&bench, "n1+n2", 60, 20, ON_NODE);
    const struct wall_power *walls = join(&bench);
    assert_near(walls[0].mean_power_w, 700, 1e-6);
    assert_near(walls[0].rest_power_w, 500, 1e-6);
    assert_true(walls[1].mean_power_w > 0 && isnan(walls[1].rest_power_w));
    assert_refused(&walls[2], "a/2 has no readings");
}

TEST(gpus_side_by_side_have_only_their_nodes_power)
{
    AUTO(drop_bench) struct bench bench = bench_new(SITE("'a/1'"));
    write_json(&bench, "campaigns/k/jobs/1/job.json", xstrdup("{'nodes': ['n1'], 'gpu_count': 2}"));
    RECORD(&bench, "a/1", 0, 150, 600);
    add_run(&bench, "n1/gpu0", 0, 30, ON_GPU);
    add_run(&bench, "n1/gpu1", 0, 30.5, ON_GPU);
    add_run(&bench, "n1/gpu0", 40, 30, ON_GPU);
    add_run(&bench, "n1/gpu1", 50, 30, ON_GPU);
    add_run(&bench, "n1/gpu0", 80, 30, ON_GPU);
    const struct wall_power *walls = join(&bench);
    for (size_t i = 0; i < 4; i++) {
        assert_contains(walls[i].reason, "side by side");
        assert_true(isnan(walls[i].energy_j) && walls[i].side_by_side == 2);
        assert_near(walls[i].node_power_w, 600, 1e-6);
    }
    assert_near(walls[1].rest_power_w, 200, 1e-6);
    assert_near(walls[1].overhead_w, 150, 1e-6);
    assert_true(isnan(walls[2].rest_power_w) && isnan(walls[2].overhead_w));
    assert_contains(walls[2].rest_reason, "together");
    assert_near(walls[4].energy_j, 18000, 1e-3);
    assert_contains(walls[4].rest_reason, "not every GPU");
}

TEST(the_rest_needs_every_cpu_and_gpu_once)
{
    static const struct {
        const char *more;
        double rest_w;
    } cases[] = {
        {"'telemetry': " TELEMETRY(120, CPU "," METER("cray/cpu", "package", 105)), 400},
        {"'telemetry': {'source': 'likwid', 'own': " TELEMETRY(120, CPU) "}", 400},
        {"'hardware': {'gpu_count': 1}, 'telemetry': {'scopes': ['module'], 'meters': [" GPU
         "," METER("hwmon/module", "module", 350) "]}",
         150},
        {"'telemetry': " TELEMETRY(150, GPU), NAN},
        {"'hardware': {'sockets': 2}, 'telemetry': " TELEMETRY(120, CPU), NAN},
        {"'hardware': {'gpu_count': 2}, 'telemetry': " TELEMETRY(270, CPU "," GPU), NAN},
        {"'telemetry': " TELEMETRY(520, METER("rapl/package-0", "package", 520)), NAN},
    };
    AUTO(drop_bench) struct bench bench = bench_new(SITE("'a/1'"));
    RECORD(&bench, "a/1", 0, 150, 500);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        add_run(&bench, "n1", 20 * (int)i, 15, cases[i].more);
    const struct wall_power *walls = join(&bench);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(walls[i].reason);
        if (isnan(cases[i].rest_w))
            assert_true(isnan(walls[i].rest_power_w) && walls[i].rest_reason);
        else
            assert_near(walls[i].rest_power_w, cases[i].rest_w, 1e-6);
    }
}

static void assert_store(const struct bench *bench, bool expect_stale, const char *rows)
{
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(drop_query_answer) struct query_answer answer = {0};
    bool stale;
    assert_works(results_db_open(&bench->workspace, &duck, &stale, &err));
    assert_works(wall_db_check(&bench->workspace, &duck, &stale, &err));
    assert_int_equal(stale, expect_stale);
    assert_works(query_run(&duck,
                           "SELECT w.mean_power_w::INTEGER AS wall, r.mean_power_w::INTEGER AS own"
                           " FROM wall_power w JOIN runs r USING (run)",
                           &answer, &err));
    AUTO(drop_memory) char *text = json_canonical(answer.rows);
    assert_string_equal(text, rows);
}

static void update_store(const struct bench *bench)
{
    AUTO(drop_results_update) struct results_update update = {0};
    assert_works(wall_db_update(&bench->workspace, false, &update, &err));
}

TEST(a_database_from_before_wall_power_is_read_and_then_extended)
{
    AUTO(drop_bench) struct bench bench = bench_new(NULL);
    AUTO(drop_memory) char *path = path_join(bench.folder, "results.db");
    AUTO(drop_memory) char *readings = path_join(bench.folder, READINGS_FOLDER);
    struct duck duck = {0};
    add_run(&bench, "n1", 0, 20, ON_NODE);
    update_store(&bench);
    assert_works(duck_open(path, false, &duck, &err));
    assert_works(duck_execute(
        &duck, "DROP VIEW wall_power; DROP TABLE internal.wall; DROP TABLE internal.wall_stamp",
        &err));
    drop_duck(&duck);
    assert_store(&bench, false, "[[null,270]]");

    keep_site(&bench, "2024-06-01T000000", SITE("'a/1'"));
    RECORD(&bench, "a/1", 0, 20, 500);
    assert_store(&bench, true, "[[null,270]]");
    update_store(&bench);
    RECORD(&bench, "a/1", 9000, 9001, 700);
    keep_site(&bench, "2024-07-01T000000", SITE("'a/3'"));
    assert_store(&bench, false, "[[500,270]]");

    file_remove(readings);
    assert_store(&bench, true, "[[500,270]]");
    update_store(&bench);
    assert_store(&bench, false, "[[null,270]]");
}

static uint64_t stamp(const struct bench *bench)
{
    struct period run = {START + 100 * NS_PER_S, START + 120 * NS_PER_S};
    return wall_hash_readings_at(0, bench->folder, run, START + 200 * NS_PER_S);
}

TEST(a_recorder_that_goes_on_changes_no_stamp_but_late_readings_do)
{
    AUTO(drop_bench) struct bench bench = bench_new(SITE("'a/1'"));
    assert_true(stamp(&bench) == 0);
    RECORD(&bench, "a/1", 100, 119, 500);
    uint64_t partial = stamp(&bench);
    RECORD(&bench, "a/1", 120, 121, 500);
    uint64_t whole = stamp(&bench);
    RECORD(&bench, "a@1", 122, 140, 500);
    assert_true(whole != partial && stamp(&bench) == whole);
    RECORD(&bench, "b/1", 120, 150, 500);
    assert_true(stamp(&bench) != whole);
}

RUN_TESTS(CASE(a_recorder_that_goes_on_changes_no_stamp_but_late_readings_do),
          CASE(feeds_add_up_and_neighbouring_runs_do_not_leak_in), CASE(a_second_feed_decides),
          CASE(a_site_that_does_not_fit_gives_no_figure), CASE(each_run_has_the_site_of_its_time),
          CASE(a_pair_has_the_power_of_both_nodes),
          CASE(gpus_side_by_side_have_only_their_nodes_power),
          CASE(the_rest_needs_every_cpu_and_gpu_once),
          CASE(a_database_from_before_wall_power_is_read_and_then_extended))
