#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "archive/bundle.h"
#include "archive/run_files.h"
#include "base/file.h"
#include "base/hash.h"
#include "store/archive.h"
#include "support.h"

/* The campaign "c", whose runs are c/b/nNUMBER/1.1.1. */
struct sample {
    char *folder, *archive;
    struct workspace workspace;
    int runs;
    size_t padding_bytes;
};

static void drop_sample(struct sample *sample)
{
    drop_workspace(&sample->workspace);
    drop_scratch(&sample->folder);
    free(sample->archive);
}

/* It hardly compresses, so that a changed byte of the archive is a changed byte of a file. */
static char *contents_of(const struct sample *sample, int run)
{
    struct text text = {0};
    uint64_t seed = (uint64_t)run;
    text_format(&text, "{\"run\": %d, \"padding\": \"", run);
    while (text.length < sample->padding_bytes)
        text_add(&text, hash_hex(random_next(&seed), 16).text);
    text_add(&text, "\"}");
    return text_take(&text);
}

static const char *const file_names[] = {RESULT_FILE, "stdout.txt", "work/\xff caf\xc3\xa9\n"};

static struct sample sample_new(int runs, size_t padding_bytes)
{
    struct error err;
    struct sample sample = {.folder = scratch_new(), .runs = runs, .padding_bytes = padding_bytes};
    assert_works(workspace_locate(sample.folder, NULL, &sample.workspace, &err));
    assert_works(workspace_open(&sample.workspace, true, &err));
    sample.archive = run_archive_path(sample.workspace.runs_folder, "c");
    scratch_write(sample.folder, "campaigns/c/" FINISHED_FILE, "{}");
    for (int run = 0; run < runs; run++)
        for (size_t i = 0; i < COUNT_OF(file_names); i++) {
            AUTO(drop_memory) char *path = xformat("runs/c/b/n%d/1.1.1/%s", run, file_names[i]);
            AUTO(drop_memory) char *contents = contents_of(&sample, run);
            scratch_write(sample.folder, path, contents);
        }
    return sample;
}

struct tally {
    const struct sample *sample;
    int results;
};

static void check_result(const char *path, const json_t *result, void *context)
{
    struct tally *tally = context;
    int run = (int)json_get_integer(result, "run");
    AUTO(drop_memory) char *home = xformat("/runs/c/b/n%d/1.1.1/" RESULT_FILE, run);
    AUTO(drop_memory) char *contents = contents_of(tally->sample, run);
    assert_true(str_ends(path, home));
    assert_non_null(strstr(contents, json_get_text(result, "padding")));
    tally->results++;
}

static void assert_whole(const struct sample *sample)
{
    struct error err;
    const char *runs_folder = sample->workspace.runs_folder;
    AUTO(drop_strlist) struct strlist damaged = {0};
    AUTO(drop_strlist) struct strlist paths = {0};
    struct tally tally = {sample, 0};
    assert_works(run_results_visit(runs_folder, "c", check_result, &tally, &damaged, &err));
    assert_works(run_results_find(runs_folder, "c", &paths, &err));
    assert_int_equal(tally.results, sample->runs);
    assert_int_equal(paths.count, sample->runs);
    assert_int_equal(damaged.count, 0);
    for (int run = 0; run < sample->runs; run++) {
        AUTO(drop_memory) char *id = xformat("c/b/n%d/1.1.1", run);
        AUTO(drop_memory) char *contents = contents_of(sample, run);
        AUTO(drop_strlist) struct strlist names = {0};
        assert_works(run_files_list(runs_folder, id, &names, &err));
        assert_int_equal(names.count, COUNT_OF(file_names));
        for (size_t i = 0; i < COUNT_OF(file_names); i++) {
            AUTO(drop_text) struct text read = {0};
            assert_works(run_file_read(runs_folder, id, file_names[i], MIB, &read, &err));
            assert_string_equal(text_str(&read), contents);
        }
    }
}

/* As a release that knows only format 1 reads it. */
static bool opens_in_first_release(const struct sample *sample)
{
    AUTO(drop_memory) char *path = path_join(sample->folder, "workspace.json");
    AUTO(drop_json) json_t *marker = json_load_file(path, 0, NULL);
    return json_get_integer(marker, "format_version") == 1;
}

static size_t entries_in_runs(const struct sample *sample)
{
    struct error err;
    AUTO(drop_strlist) struct strlist names = {0};
    assert_works(folder_list(sample->workspace.runs_folder, &names, &err));
    return names.count;
}

TEST(every_file_is_found_in_an_archive_of_many_frames)
{
    struct error err;
    AUTO(drop_sample) struct sample sample = sample_new(12, 150000);
    AUTO(drop_bundle) struct bundle bundle = {0};
    AUTO(drop_text) struct text none = {0};
    struct archive_report report;
    assert_works(archive_campaign(&sample.workspace, "c", &report, &err));
    assert_int_equal(report.files, 36);
    assert_int_equal(entries_in_runs(&sample), 1);
    assert_works(bundle_open(sample.archive, &bundle, &err));
    assert_true(bundle.count >= 12);
    assert_whole(&sample);
    assert_fails(run_file_read(sample.workspace.runs_folder, "c/b/n1/1.1.1", "x", MIB, &none, &err),
                 "No such file");
}

/* Stops at each system call, where a kill would leave the files as they are, and checks them. After
 * `calls` it kills. Returns whether it had to. */
static bool archive_until(const struct sample *sample, int calls, bool check_each)
{
    struct error err;
    int status;
    pid_t child = fork();
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            raise(SIGSTOP);
        _exit(archive_campaign(&sample->workspace, "c", NULL, &err) < 0);
    }
    waitpid(child, &status, 0);
    if (!WIFSTOPPED(status))
        skip();
    /* Each call stops it twice. */
    for (int stop = 0; stop < 2 * calls && WIFSTOPPED(status); stop++) {
        assert_int_equal(ptrace(PTRACE_SYSCALL, child, NULL, NULL), 0);
        waitpid(child, &status, 0);
        if (check_each && stop % 2) {
            assert_whole(sample);
            assert_false(file_exists(sample->archive) && opens_in_first_release(sample));
        }
    }
    if (!WIFSTOPPED(status)) {
        assert_int_equal(status, 0);
        return false;
    }
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    return true;
}

TEST(every_run_can_be_read_after_each_system_call)
{
    AUTO(drop_sample) struct sample sample = sample_new(1, 0);
    assert_false(archive_until(&sample, 100000, true));
    assert_true(file_exists(sample.archive));
}

TEST(what_a_kill_cut_short_is_finished_by_the_next_call)
{
    struct error err;
    int kills = 0;
    for (bool killed = true; killed; kills++) {
        AUTO(drop_sample) struct sample sample = sample_new(2, 0);
        killed = archive_until(&sample, 1 + 11 * kills, false);
        assert_works(archive_campaign(&sample.workspace, "c", NULL, &err));
        assert_whole(&sample);
        assert_int_equal(entries_in_runs(&sample), 1);
    }
    assert_true(kills > 10);
}

TEST(a_full_disk_costs_nothing)
{
    struct error err;
    struct rlimit usual;
    AUTO(drop_sample) struct sample sample = sample_new(2, 4000);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    for (rlim_t room = 0;; room += 500) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max});
        int status = archive_campaign(&sample.workspace, "c", NULL, &err);
        setrlimit(RLIMIT_FSIZE, &usual);
        assert_whole(&sample);
        assert_int_equal(entries_in_runs(&sample), 1);
        assert_int_equal(opens_in_first_release(&sample), status < 0);
        if (status == 0) {
            assert_true(room > 4000);
            return;
        }
        assert_contains(err.message, "File too large");
    }
}

TEST(files_that_differ_from_the_archive_stay_and_win)
{
    struct error err;
    AUTO(drop_sample) struct sample sample = sample_new(1, 0);
    AUTO(drop_memory) char *fifo = path_join(sample.folder, "runs/c/b/n0/1.1.1/work/fifo");
    AUTO(drop_text) struct text read = {0};
    struct archive_report report;
    assert_int_equal(mkfifo(fifo, 0600), 0);
    assert_works(archive_campaign(&sample.workspace, "c", &report, &err));
    assert_int_equal(report.left, 1);
    scratch_write(sample.folder, "runs/c/b/n0/1.1.1/stdout.txt", "{\"run\": 9, \"padding\": \"\"}");
    assert_works(archive_campaign(&sample.workspace, "c", &report, &err));
    assert_int_equal(report.left, 2);
    assert_works(run_file_read(sample.workspace.runs_folder, "c/b/n0/1.1.1", "stdout.txt", MIB,
                               &read, &err));
    assert_contains(read.data, "9");
}

TEST(a_changed_byte_never_gives_a_wrong_result_or_loses_one_silently)
{
    struct error err;
    AUTO(drop_sample) struct sample sample = sample_new(2, 600);
    AUTO(drop_text) struct text bytes = {0};
    assert_works(archive_campaign(&sample.workspace, "c", NULL, &err));
    assert_works(file_read(sample.archive, MIB, &bytes, &err));
    size_t noticed = 0;
    for (size_t i = 0; i < bytes.length; i += 3) {
        AUTO(drop_strlist) struct strlist damaged = {0};
        struct tally tally = {&sample, 0};
        FILE *file = fopen(sample.archive, "r+");
        bytes.data[i] ^= 1;
        fwrite(bytes.data, 1, bytes.length, file);
        fclose(file);
        bytes.data[i] ^= 1;
        bool refused = run_results_visit(sample.workspace.runs_folder, "c", check_result, &tally,
                                         &damaged, &err) < 0;
        assert_true(refused || damaged.count || tally.results == 2);
        noticed += damaged.count;
    }
    assert_true(noticed > 100);
}

RUN_TESTS(CASE(every_file_is_found_in_an_archive_of_many_frames),
          CASE(every_run_can_be_read_after_each_system_call),
          CASE(what_a_kill_cut_short_is_finished_by_the_next_call), CASE(a_full_disk_costs_nothing),
          CASE(files_that_differ_from_the_archive_stay_and_win),
          CASE(a_changed_byte_never_gives_a_wrong_result_or_loses_one_silently))
