#include "support.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/process.h"
#include "job/pack.h"
#include "job/pack_folder.h"
#include "job/pack_launch.h"

/* Two sockets of four cores. CPUs 0-3 and 4-7 are their first threads, and 8-15 the siblings. */
static char *two_sockets(void)
{
    char *root = scratch_new();
    for (unsigned cpu = 0; cpu < 16; cpu++) {
        AUTO(drop_memory) char *folder = xformat("%s/sys/devices/system/cpu/cpu%u", root, cpu);
        AUTO(drop_memory) char *siblings = xformat("%u,%u\n", cpu % 8, cpu % 8 + 8);
        scratch_write(folder, "topology/thread_siblings_list", siblings);
        scratch_write(folder, "topology/physical_package_id", cpu % 8 < 4 ? "0\n" : "1\n");
    }
    return root;
}

/* "CPUS | CPUS; threads, threads per core, sockets", or the error. */
static char *place(const struct host *host, const char *allowed, const char *setting_text)
{
    struct error err;
    struct pack_shape shape;
    struct cpu_place places[16];
    AUTO(drop_cpus) struct cpus cpus = {0};
    AUTO(drop_pack_layout) struct pack_layout layout = {0};
    AUTO(drop_json) json_t *setting = json_loads(setting_text, 0, NULL);
    assert_works(cpus_parse(allowed, &cpus, &err));
    assert_works(pack_shape_read(setting, &shape, &err));
    for (size_t i = 0; i < cpus.count; i++)
        places[i] = topology_locate(host, cpus.ids[i]);
    if (pack_layout_make(places, cpus.count, &shape, &layout, &err) < 0) {
        assert_int_equal(err.kind, ERR_UNAVAILABLE);
        return xformat("%s", err.message);
    }
    struct text text = {0};
    for (size_t job = 0; job < layout.jobs; job++) {
        AUTO(drop_memory) char *list = cpus_format(&layout.cpus[job]);
        text_format(&text, "%s%s", job ? " | " : "", list);
    }
    text_format(&text, "; %zu %zu %zu", layout.threads, layout.threads_per_core, layout.sockets);
    return text_take(&text);
}

TEST(jobs_get_the_cpus_that_the_setting_asks_for)
{
    static const char *const cases[][3] = {
        {"0-15", "{}", "0-15; 16 2 2"},
        {"0-15", "{\"jobs\":2}", "0-3 | 4-7; 4 1 2"},
        {"0-15", "{\"jobs\":2,\"cores\":2}", "0-1 | 2-3; 2 1 1"},
        {"0-15", "{\"jobs\":2,\"cores\":2,\"pinning\":\"spread\"}", "0-1 | 4-5; 2 1 2"},
        {"0-15", "{\"cores\":4,\"pinning\":\"spread\"}", "0-1,4-5; 4 1 2"},
        {"0-15", "{\"jobs\":2,\"cores\":2,\"smt\":\"on\"}", "0-1,8-9 | 2-3,10-11; 4 2 1"},
        {"0-15", "{\"jobs\":2,\"cores\":1,\"smt\":\"on\",\"pinning\":\"spread\"}",
         "0,8 | 4,12; 2 2 2"},
        {"0-15", "{\"jobs\":3,\"cores\":4}", "0-1,8-9 | 2-3,10-11 | 4-7; 4 2 2"},
        {"0-15", "{\"jobs\":2,\"cores\":2,\"pinning\":\"none\"}", "0-15 | 0-15; 2 2 2"},
        {"0-15", "{\"jobs\":2,\"smt\":\"off\",\"pinning\":\"none\"}", "0-7 | 0-7; 4 1 2"},
        {"2-5,10,13", "{\"jobs\":2,\"smt\":\"on\"}", "2,10 | 5,13; 2 2 2"},
        {"9,12", "{\"jobs\":2,\"smt\":\"off\"}", "9 | 12; 1 1 2"},
        {"0-15", "{\"jobs\":3,\"cores\":4,\"smt\":\"off\"}",
         "it needs 12 physical cores, and only 8 may be used"},
        {"0-15", "{\"jobs\":17}", "it needs 17 logical cores, and only 16 may be used"},
        {"0-7", "{\"smt\":\"on\"}", "no allowed core has a second SMT thread"},
    };
    AUTO(drop_scratch) char *root = two_sockets();
    AUTO(drop_host) struct host *host = scratch_host(root);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_memory) char *found = place(host, cases[i][0], cases[i][1]);
        assert_string_equal(found, cases[i][2]);
    }
}

TEST(lists_become_values_or_say_what_is_wrong)
{
    static const char *const cases[][3] = {
        {"jobs", "1, 4:16:6,4", "[1,4,10,16]"},
        {"stagger", "0,1.5s,2m", "[0,1.5,120]"},
        {"smt", "off,on", "[\"off\",\"on\"]"},
        {"cores", "0", "is not a count"},
        {"cores", "8:4", "rising range"},
        {"cores", "4::8", "rising range"},
        {"jobs", ",", "is empty"},
        {"stagger", "30", "unit"},
        {"pinning", "spred", "did you mean 'spread'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        AUTO(drop_json) json_t *values = NULL;
        AUTO(drop_memory) char *text = pack_parse_list(cases[i][0], cases[i][1], &values, &err) < 0
                                           ? error_sentence(&err)
                                           : json_canonical(values);
        assert_contains(text, cases[i][2]);
    }
    AUTO(drop_json) json_t *setting = json_pack("{sisf}", "jobs", 3, "stagger", 1.5);
    assert_int_equal(pack_delay_ns(setting), 3 * NS_PER_S);
}

struct trial {
    char *folder;
    json_t *result;
    int exit_status;
};

static void drop_trial(struct trial *trial)
{
    drop_scratch(&trial->folder);
    json_decref(trial->result);
}

/* Runs the set-up and what pack_add_call() puts after it, less the call itself. */
static void set_up(const struct attempt *attempt, const char *work, const char *setup)
{
    struct error err;
    AUTO(drop_text) struct text script = {0};
    text_format(&script, "%s\n", setup);
    pack_add_call(attempt, &script);
    *strchr(strstr(script.data, PACK_SHELL_FILE), '\n') = '\0';
    char *argv[] = {"bash", "-c", script.data, NULL};
    pid_t pid;
    int status;
    assert_works(folder_make(work, &err));
    assert_works(process_start(&(struct spawn){.argv = argv, .folder = work}, &pid, &err));
    assert_true(process_wait(pid, NO_DEADLINE, &status) && status == 0);
}

/* Two jobs on the real CPUs, whose command prints "score: NUMBER". */
static int run_two(const char *setup, const char *command, double stagger_s, struct trial *out,
                   struct error *err)
{
    AUTO(drop_cpus) struct cpus allowed = {0};
    if (cpus_allowed(&allowed, err) < 0 || allowed.count < 2)
        skip();
    *out = (struct trial){scratch_new(), json_pack("{s[]}", "warnings"), 0};
    AUTO(drop_host) struct host *host = scratch_host(out->folder);
    AUTO(drop_memory) char *work = path_join(out->folder, "work");
    AUTO(drop_json) json_t *setting =
        json_pack("{sisisf}", "jobs", 2, "cores", 1, "stagger", stagger_s);
    struct metric_rule rule = {.name = "score", .regex = "score: (\\S+)"};
    AUTO(drop_pattern) struct pattern *pattern = NULL;
    assert_true(pattern_compile(rule.regex, &pattern, err) == 0);
    rule.pattern = pattern;
    struct benchmark benchmark = {.name = "b", .command = command, .rules = &rule, .rule_count = 1};
    struct job job = {.context = &(struct job_context){.inputs_folder = out->folder}};
    struct attempt attempt = {.job = &job, .run = {.benchmark = &benchmark}, .folder = out->folder};
    set_up(&attempt, work, setup);
    assert_true(pack_prepare(&attempt, host, setting, work, err) == 0 && chdir(work) == 0);
    int launched = pack_launch(out->folder, command, &out->exit_status, err);
    assert_int_equal(chdir("/"), 0);
    return launched < 0 ? -1 : pack_harvest(&attempt, NULL, out->result, err);
}

static char *job_file(const struct trial *trial, size_t job, const char *name)
{
    struct error err;
    struct text text = {0};
    AUTO(drop_memory) char *path = pack_job_path(trial->folder, job, name);
    assert_works(file_read(path, MIB, &text, &err));
    return text_take(&text);
}

TEST(each_job_is_pinned_and_inherits_the_set_up_in_a_folder_of_its_own)
{
    struct error err;
    AUTO(drop_trial) struct trial trial = {0};
    assert_works(
        run_two("set -eu; echo made > deck; weights=(0 10 30); export OMP_NUM_THREADS=9\n"
                "score() { echo score: ${weights[RACKDYNO_JOB]}; }",
                "score; echo $OMP_NUM_THREADS $RACKDYNO_PARAM_JOBS $RACKDYNO_CPUS >> deck\n"
                "grep Cpus_allowed_list /proc/self/status | cut -f2 >> deck",
                0.2, &trial, &err));
    const json_t *copies = json_object_get(json_object_get(trial.result, "packing"), "copies");
    for (size_t job = 0; job < 2; job++) {
        const char *cpus = json_get_text(json_array_get(copies, job), "cpus");
        AUTO(drop_memory) char *deck = job_file(&trial, job, "work/deck");
        AUTO(drop_memory) char *expected = xformat("made\n1 2 %s\n%s\n", cpus, cpus);
        assert_string_equal(deck, expected);
    }
    assert_string_not_equal(json_get_text(json_array_get(copies, 0), "cpus"),
                            json_get_text(json_array_get(copies, 1), "cpus"));
    assert_true(json_get_number(json_array_get(copies, 1), "start_s") >= 0.2);
    const json_t *headline = json_array_get(json_object_get(trial.result, "metrics"), 0);
    assert_near(json_get_number(headline, "value"), 20, 0);
}

TEST(one_failure_ends_the_other_jobs_and_is_named)
{
    struct error err;
    AUTO(drop_trial) struct trial trial = {0};
    int64_t start_ns = clock_mono_ns();
    assert_fails(run_two("", "[ $RACKDYNO_JOB = 1 ] && sleep 100; echo no licence >&2; exit 7", 0,
                         &trial, &err),
                 "job 2 of 2 exited with status 7:\nno licence");
    assert_int_equal(trial.exit_status, 7);
    assert_true(clock_mono_ns() - start_ns < 50 * NS_PER_S);
}

TEST(a_job_without_its_metric_fails_the_run)
{
    struct error err;
    AUTO(drop_trial) struct trial trial = {0};
    assert_fails(run_two("", "[ $RACKDYNO_JOB = 2 ] || echo score: 1", 0, &trial, &err), "job 2: ");
    assert_null(json_object_get(trial.result, "metrics"));
}

TEST(tidying_keeps_only_what_the_job_wrote)
{
    struct error err;
    AUTO(drop_scratch) char *root = scratch_new();
    AUTO(drop_memory) char *original = path_join(root, "work");
    AUTO(drop_memory) char *copy = path_join(root, "job/work");
    AUTO(drop_memory) char *link = path_join(original, "data");
    AUTO(drop_memory) char *stamp = path_join(root, "stamp");
    scratch_write(original, "lib/same", "1");
    scratch_write(original, "changed", "1");
    scratch_write(root, "outside", "shared");
    assert_int_equal(symlink("../outside", link), 0);
    assert_works(pack_folder_copy(original, copy, &err));
    AUTO(drop_memory) char *copied_link = path_join(copy, "data");
    struct stat info;
    assert_true(lstat(copied_link, &info) == 0 && S_ISLNK(info.st_mode) &&
                file_exists(copied_link));

    clock_sleep_ns(50 * NS_PER_MS);
    scratch_write(root, "stamp", "");
    scratch_write(copy, "changed", "2");
    scratch_write(copy, "new", "3");
    pack_folder_tidy(original, copy, stamp);
    AUTO(drop_strlist) struct strlist names = {0};
    assert_works(folder_list(copy, &names, &err));
    AUTO(drop_memory) char *left = strlist_join(&names, " ");
    assert_string_equal(left, "changed new");
    assert_true(file_exists(link));
}

RUN_TESTS(CASE(jobs_get_the_cpus_that_the_setting_asks_for),
          CASE(lists_become_values_or_say_what_is_wrong),
          CASE(each_job_is_pinned_and_inherits_the_set_up_in_a_folder_of_its_own),
          CASE(one_failure_ends_the_other_jobs_and_is_named),
          CASE(a_job_without_its_metric_fails_the_run), CASE(tidying_keeps_only_what_the_job_wrote))
