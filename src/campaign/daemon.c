#include "campaign/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "device/host.h"

/* Sleep is counted on the monotonic clock, so this is how soon a step of the other is seen. */
#define LONGEST_SLEEP_NS (10 * NS_PER_S)

static sigset_t awaited_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGPIPE};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

void daemon_hold_signals(void)
{
    sigset_t set = awaited_signals();
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static int lock_workspace(struct daemon *daemon, struct error *err)
{
    const struct workspace *workspace = daemon->crew.workspace;
    AUTO(drop_memory) char *path = daemon_file(workspace, "lock");
    AUTO(drop_memory) char *folder = path_parent(path);
    AUTO(drop_memory) char *host = host_node_name();
    AUTO(drop_memory) char *us = xformat("process %d on %s\n", (int)getpid(), host);
    AUTO(drop_text) struct text holder = {0};
    if (folder_make(folder, err) < 0)
        return -1;
    daemon->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (daemon->lock_fd < 0)
        return error_from_errno(err, errno, "cannot open '%s'", path);
    /* A lock of the process, which no child shares even between fork and exec. */
    if (fcntl(daemon->lock_fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0) {
        if (ftruncate(daemon->lock_fd, 0) < 0)
            return error_from_errno(err, errno, "cannot write '%s'", path);
        return fd_write_all(daemon->lock_fd, us, strlen(us), err) < 0
                   ? error_wrap(err, "'%s'", path)
                   : 0;
    }
    if (errno != EAGAIN && errno != EACCES) {
        error_from_errno(err, errno, "cannot lock '%s'", path);
        return error_hint(err, "the daemon needs locks in the workspace: mount NFS without "
                               "'nolock', and Lustre with 'flock'");
    }
    file_tail(path, 1, &holder);
    error_set(err, ERR_SYSTEM, "'%s' has a daemon already: %s", workspace->root,
              holder.length ? str_trim(holder.data) : "it is just starting");
    return error_hint(err, "give one daemon all the plans, or choose another workspace with --dir");
}

int daemon_read_plans(struct daemon *daemon, const struct strlist *names, struct error *err)
{
    /* Now, since after an upgrade our own path is that of a deleted file. */
    daemon->crew.program = realpath("/proc/self/exe", NULL);
    if (!daemon->crew.program)
        return error_from_errno(err, errno, "cannot find this program's file");
    for (size_t i = 0; i < names->count; i++) {
        struct daemon_plan *plan = &APPEND(daemon->duties, daemon->duty_count)->plan;
        if (daemon_plan_open(daemon->crew.workspace, names->items[i], !daemon->crew.once, plan,
                             err) < 0)
            return -1;
        for (size_t j = 0; j < i; j++) {
            if (str_equal(daemon->duties[j].plan.identity, plan->identity)) {
                error_set(err, ERR_INPUT, "the plan '%s' is given twice", plan->identity);
                return error_hint(err, "name each plan once");
            }
        }
    }
    return 0;
}

/* A cluster that is down while we start is no reason to stay down, so this only warns. */
static void introduce(struct duty *duty, const struct crew *crew)
{
    const struct daemon_plan *plan = &duty->plan;
    struct error err;
    for (size_t i = 0; i < plan->accepted.faults.count; i++)
        crew_log(crew, "warning", plan->name, NULL, NULL, "skipping a benchmark: %s",
                 plan->accepted.faults.items[i]);
    if (!crew->once && !plan->accepted.faults.count && crew_vet(crew, plan->path, NULL, &err) < 0) {
        AUTO(drop_memory) char *sentence = error_sentence(&err);
        crew_log(crew, "warning", plan->name, NULL, NULL, "it could not run now: %s", sentence);
    }
    duty_log_next(duty, crew);
}

/* Gives how long to sleep, or -1 if nothing is left to do. */
static int64_t tend_all(struct daemon *daemon)
{
    int64_t sleep_ns = LONGEST_SLEEP_NS;
    bool finished = true;
    for (size_t i = 0; i < daemon->duty_count; i++) {
        struct duty *duty = &daemon->duties[i];
        if (duty_tend(duty, &daemon->crew)) {
            daemon->history.owed = true;
            daemon->textfile.due_mono_ns = 0;
        }
        int64_t rest_ns = duty_rest_ns(duty);
        sleep_ns = rest_ns < sleep_ns ? rest_ns : sleep_ns;
        finished = finished && duty->finished;
    }
    history_watch_tend(&daemon->history, &daemon->crew);
    textfile_watch_tend(&daemon->textfile, &daemon->crew);
    finished = finished && !daemon->history.errand.pid && !daemon->textfile.errand.pid;
    return finished ? -1 : sleep_ns < 0 ? 0 : sleep_ns;
}

static void follow_clock(struct daemon *daemon)
{
    struct error err;
    for (size_t i = 0; i < daemon->duty_count; i++)
        if (daemon_plan_follow_clock(&daemon->duties[i].plan, &err) < 0)
            crew_log_error(&daemon->crew, daemon->duties[i].plan.name, &err);
}

static void stop_all(struct daemon *daemon, int number)
{
    size_t busy = 0;
    /* All at once, so that their times to stop do not add up. */
    for (size_t i = 0; i < daemon->duty_count; i++)
        if (daemon->duties[i].errand.pid)
            kill(daemon->duties[i].errand.pid, SIGTERM);
    for (size_t i = 0; i < daemon->duty_count; i++) {
        struct duty *duty = &daemon->duties[i];
        busy += duty->stage == DUTY_CHECKING || duty->stage == DUTY_RESUMING;
        drop_errand(&duty->errand);
    }
    drop_errand(&daemon->history.errand);
    drop_errand(&daemon->textfile.errand);
    crew_log(&daemon->crew, "stopped", NULL, NULL, NULL, "by %s%s",
             number == SIGINT ? "SIGINT" : "SIGTERM",
             busy ? "; Slurm jobs stay queued, and the next daemon resumes their campaign" : "");
    crew_note_status(&daemon->crew, CHILD_UNFINISHED);
}

int daemon_run(struct daemon *daemon, struct error *err)
{
    sigset_t awaited = awaited_signals();
    if (lock_workspace(daemon, err) < 0)
        return -1;
    for (size_t i = 0; i < daemon->duty_count; i++) {
        struct daemon_plan *plan = &daemon->duties[i].plan;
        if (daemon_plan_recall(plan, daemon->crew.workspace, err) < 0 ||
            daemon_plan_save(plan, err) < 0)
            return -1;
        introduce(&daemon->duties[i], &daemon->crew);
    }
    for (int64_t sleep_ns; (sleep_ns = tend_all(daemon)) >= 0;) {
        /* A large answer's memory goes back to the system. */
        malloc_trim(0);
        int64_t before_ns = clock_utc_ns();
        struct timespec sleep = {sleep_ns / NS_PER_S, sleep_ns % NS_PER_S};
        int number = sigtimedwait(&awaited, NULL, &sleep);
        if (number == SIGINT || number == SIGTERM) {
            stop_all(daemon, number);
            break;
        }
        for (size_t i = 0; number == SIGHUP && !daemon->crew.once && i < daemon->duty_count; i++)
            duty_reload(&daemon->duties[i], &daemon->crew);
        if (clock_utc_ns() < before_ns)
            follow_clock(daemon);
    }
    return 0;
}

void drop_daemon(struct daemon *daemon)
{
    for (size_t i = 0; i < daemon->duty_count; i++)
        drop_duty(&daemon->duties[i]);
    drop_errand(&daemon->history.errand);
    drop_errand(&daemon->textfile.errand);
    free(daemon->duties);
    free(daemon->crew.program);
    if (daemon->lock_fd > 0)
        close(daemon->lock_fd);
}
