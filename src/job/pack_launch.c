#include "job/pack_launch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/process.h"
#include "device/topology.h"
#include "job/extract.h"

#define WATCH_INTERVAL_NS NS_PER_S

static const char *const output_names[] = {"stdout.txt", "stderr.txt"};

struct copy {
    pid_t pid; /* 0 unless it is running */
    int64_t start_ns, end_ns;
};

struct launch {
    const char *folder, *command;
    const json_t *plan;
    struct copy *copies;
    size_t count, started, ended;
    int exit_status;
};

char *pack_job_path(const char *run_folder, size_t job, const char *name)
{
    return xformat("%s/job-%zu%s%s", run_folder, job + 1, name ? "/" : "", name ? name : "");
}

/* The job's counterpart of the folder that the set-up ended in; that itself, if it is elsewhere. */
static char *starting_folder(const struct launch *launch, size_t job)
{
    AUTO(drop_memory) char *here = realpath(".", NULL);
    AUTO(drop_memory) char *shared = realpath(json_get_text(launch->plan, "work_folder"), NULL);
    AUTO(drop_memory) char *own = pack_job_path(launch->folder, job, "work");
    const char *rest = here && shared && str_starts(here, shared) ? here + strlen(shared) : NULL;
    return rest && (!*rest || *rest == '/') ? xformat("%s%s", own, rest) : xstrdup(".");
}

static void add_line(struct text *script, const char *before, const char *word, const char *after)
{
    text_add(script, before);
    text_add_shell_word(script, word);
    text_format(script, "%s\n", after);
}

static char *compose(const struct launch *launch, size_t job, const char *cpus)
{
    struct text script = {0};
    AUTO(drop_memory) char *state = path_join(launch->folder, PACK_SHELL_FILE);
    AUTO(drop_memory) char *start = starting_folder(launch, job);
    int64_t threads = json_get_integer(launch->plan, "threads");
    add_line(&script, ". ", state, " 2>/dev/null");
    add_line(&script, "cd ", start, " || exit");
    text_format(&script,
                "export OMP_NUM_THREADS=%" PRId64 " RACKDYNO_PARAM_THREADS=%" PRId64
                " RACKDYNO_PARAM_CORES=%" PRId64 " RACKDYNO_PARAM_JOBS=%zu RACKDYNO_JOB=%zu\n",
                threads, threads, json_get_integer(launch->plan, "cores"), launch->count, job + 1);
    add_line(&script, "export RACKDYNO_CPUS=", cpus, "");
    add_line(&script, "eval ", launch->command, "");
    return text_take(&script);
}

static int create_output(const struct launch *launch, size_t job, const char *name,
                         struct error *err)
{
    AUTO(drop_memory) char *path = pack_job_path(launch->folder, job, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
    return fd < 0 ? error_from_errno(err, errno, "cannot create '%s'", path) : fd;
}

/* A child inherits our binding, so it never runs or allocates memory anywhere else. */
static int start_bound(const struct spawn *spawn, const char *list, pid_t *pid, struct error *err)
{
    AUTO(drop_cpus) struct cpus ours = {0};
    AUTO(drop_cpus) struct cpus theirs = {0};
    if (cpus_allowed(&ours, err) < 0 || cpus_parse(list, &theirs, err) < 0 ||
        cpus_bind(&theirs, err) < 0 || process_start(spawn, pid, err) < 0)
        return -1;
    return cpus_bind(&ours, err);
}

static int start_next(struct launch *launch, struct error *err)
{
    size_t job = launch->started++;
    const char *cpus =
        json_get_text(json_array_get(json_object_get(launch->plan, "copies"), job), "cpus");
    if (!cpus)
        return error_set(err, ERR_INPUT, "%s gives job %zu no CPUs", PACK_FILE, job + 1);
    AUTO(drop_memory) char *script = compose(launch, job, cpus);
    AUTO(drop_fd) int output = create_output(launch, job, output_names[0], err);
    AUTO(drop_fd) int errors = create_output(launch, job, output_names[1], err);
    if (output < 0 || errors < 0)
        return -1;
    char *argv[] = {"bash", "--noprofile", "--norc", "-c", script, NULL};
    struct spawn spawn = {.argv = argv,
                          .stdin_fd = SPAWN_NULL,
                          .stdout_fd = output,
                          .stderr_fd = errors,
                          .die_with_us = true};
    launch->copies[job].start_ns = clock_mono_ns();
    return start_bound(&spawn, cpus, &launch->copies[job].pid, err);
}

static int blame(struct launch *launch, size_t job, int status, struct error *err)
{
    AUTO(drop_text) struct text tail = {0};
    for (size_t i = COUNT_OF(output_names); i-- > 0 && !tail.length;) {
        AUTO(drop_memory) char *path = pack_job_path(launch->folder, job, output_names[i]);
        file_tail(path, 4, &tail);
    }
    AUTO(drop_memory) char *end = process_describe(status);
    launch->exit_status = process_exit_status(status);
    return error_set(err, ERR_SYSTEM, "job %zu of %zu %s%s%s", job + 1, launch->count, end,
                     tail.length ? ":\n" : "", text_str(&tail));
}

static int reap(struct launch *launch, struct error *err)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (size_t job = 0; job < launch->started; job++) {
            if (launch->copies[job].pid != pid)
                continue;
            launch->copies[job].pid = 0;
            launch->copies[job].end_ns = clock_mono_ns();
            launch->ended++;
            if (status != 0)
                return blame(launch, job, status, err);
        }
    }
    return 0;
}

static int check_output_sizes(const struct launch *launch, struct error *err)
{
    for (size_t job = 0; job < launch->started; job++) {
        for (size_t i = 0; i < COUNT_OF(output_names); i++) {
            AUTO(drop_memory) char *path = pack_job_path(launch->folder, job, output_names[i]);
            struct stat info;
            if (stat(path, &info) == 0 && (size_t)info.st_size > OUTPUT_LIMIT_BYTES)
                return error_set(err, ERR_SYSTEM, "job %zu printed more than 64 MiB%s", job + 1,
                                 truncate(path, (off_t)MIB) == 0 ? "; the first 1 MiB is kept"
                                                                 : "");
        }
    }
    return 0;
}

static int supervise(struct launch *launch, struct error *err)
{
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &child_ended, NULL);
    int64_t stagger_ns = json_get_integer(launch->plan, "stagger_ns");
    int64_t next_start_ns = clock_mono_ns();
    int64_t next_look_ns = next_start_ns + WATCH_INTERVAL_NS;
    for (;;) {
        if (reap(launch, err) < 0)
            return -1;
        if (launch->ended == launch->count)
            return check_output_sizes(launch, err);
        int64_t now_ns = clock_mono_ns();
        bool pending = launch->started < launch->count;
        if (pending && now_ns >= next_start_ns) {
            if (start_next(launch, err) < 0)
                return -1;
            next_start_ns = launch->copies[0].start_ns + (int64_t)launch->started * stagger_ns;
        } else if (now_ns >= next_look_ns) {
            next_look_ns = now_ns + WATCH_INTERVAL_NS;
            if (check_output_sizes(launch, err) < 0)
                return -1;
        } else {
            int64_t wait_ns =
                (pending && next_start_ns < next_look_ns ? next_start_ns : next_look_ns) - now_ns;
            sigtimedwait(&child_ended, NULL,
                         &(struct timespec){wait_ns / NS_PER_S, wait_ns % NS_PER_S});
        }
    }
}

/* Not json_save(): the meters are still running, and would count its wait for the disk. */
static int write_times(const struct launch *launch, struct error *err)
{
    AUTO(drop_json) json_t *times = json_document();
    json_t *copies = json_put_array(times, "copies");
    for (size_t job = 0; job < launch->count; job++) {
        const struct copy *copy = &launch->copies[job];
        json_t *entry = json_append_object(copies);
        json_put_number(entry, "start_s", ns_to_s(copy->start_ns - launch->copies[0].start_ns));
        json_put_number(entry, "elapsed_s", ns_to_s(copy->end_ns - copy->start_ns));
    }
    AUTO(drop_memory) char *path = path_join(launch->folder, PACK_TIMES_FILE);
    AUTO(drop_memory) char *text = json_pretty(times);
    AUTO(drop_fd) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot create '%s'", path);
    return fd_write_all(fd, text, strlen(text), err) < 0 ? error_wrap(err, "%s", path) : 0;
}

int pack_launch(const char *run_folder, const char *command, int *exit_status, struct error *err)
{
    AUTO(drop_memory) char *folder = path_absolute(run_folder);
    AUTO(drop_memory) char *path = path_join(folder, PACK_FILE);
    AUTO(drop_json) json_t *plan = NULL;
    *exit_status = 0;
    if (json_load_document(path, 64 * MIB, &plan, err) < 0)
        return -1;
    size_t count = json_array_size(json_object_get(plan, "copies"));
    if (!count || !json_get_text(plan, "work_folder"))
        return error_set(err, ERR_INPUT, "'%s' lays out no jobs", path);
    AUTO(drop_memory) struct copy *copies = xcalloc(count, sizeof *copies);
    struct launch launch = {folder, command, plan, copies, .count = count};
    process_adopt_orphans();
    if (supervise(&launch, err) == 0)
        return write_times(&launch, err);
    process_stop_children(2 * NS_PER_S);
    *exit_status = launch.exit_status;
    return -1;
}
