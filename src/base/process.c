#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"

/* The tarball is built with the headers of a kernel that lacks the call, and runs on those that
 * have it. Its number is the same on x86-64 and arm64. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* Runs between fork and exec, where only async-signal-safe calls are allowed. It borrows our memory
 * meanwhile, so it may write nothing but its own variables. */
__attribute__((noinline, noreturn)) static void become_child(const struct spawn *spawn,
                                                             pid_t parent, int report_fd)
{
    static const int places[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, SPAWN_CONTROL_FD};
    int sources[] = {spawn->stdin_fd, spawn->stdout_fd, spawn->stderr_fd, spawn->control_fd};
    /* Everything first moves above the places, so that filling one cannot close a source. */
    report_fd = fcntl(report_fd, F_DUPFD_CLOEXEC, SPAWN_CONTROL_FD + 1);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        int source = sources[i] == SPAWN_NULL ? open("/dev/null", O_RDWR | O_CLOEXEC) : sources[i];
        sources[i] = sources[i] ? fcntl(source, F_DUPFD_CLOEXEC, SPAWN_CONTROL_FD + 1) : 0;
    }
    bool ready = !spawn->folder || chdir(spawn->folder) == 0;
    for (size_t i = 0; ready && i < COUNT_OF(places); i++)
        ready = !sources[i] || dup2(sources[i], places[i]) >= 0;
    if (spawn->own_session)
        setsid();
    if (spawn->die_with_us && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() != parent)
        _exit(127);

    /* Our handlers must not swallow a signal that is meant for the child. */
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            signal(number, SIG_DFL);
    }
    if (spawn->die_with_us)
        signal(SIGTERM, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (ready)
        execvpe(spawn->argv[0], spawn->argv, spawn->env ? spawn->env->items : environ);
    int code = errno;
    _exit(write(report_fd, &code, sizeof code) < 0 ? 126 : 127);
}

int process_start(const struct spawn *spawn, pid_t *pid, struct error *err)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) < 0)
        return error_from_errno(err, errno, "cannot start '%s'", spawn->argv[0]);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t parent = getpid();
    /* fork() takes a millisecond to copy the maps of the large libraries, and posix_spawn() cannot
     * tie a child's life to ours. */
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0)
        become_child(spawn, parent, report[1]); // NOLINT(clang-analyzer-unix.Vfork)
    int code = child < 0 ? errno : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(report[1]);
    while (child > 0 && read(report[0], &code, sizeof code) < 0 && errno == EINTR)
        continue;
    close(report[0]);
    if (code && child > 0)
        waitpid(child, NULL, 0);
    if (code)
        return error_from_errno(err, code, "cannot start '%s'", spawn->argv[0]);
    *pid = child;
    return 0;
}

bool process_wait(pid_t pid, int64_t deadline_mono_ns, int *status)
{
    /* Kernels before 5.3 have no pidfd; poll() then ignores it and merely sleeps. */
    AUTO(drop_fd) int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    int64_t longest_ms = pidfd < 0 ? 1 : 1000;
    for (;;) {
        pid_t ended = waitpid(pid, status, deadline_mono_ns == NO_DEADLINE ? 0 : WNOHANG);
        if (ended == pid)
            return true;
        int64_t left_ns = deadline_mono_ns - clock_mono_ns();
        if (left_ns <= 0 || (ended < 0 && errno != EINTR))
            return false;
        int64_t left_ms = left_ns / NS_PER_MS + 1;
        struct pollfd watch = {.fd = pidfd, .events = POLLIN};
        poll(&watch, 1, (int)(left_ms < longest_ms ? left_ms : longest_ms));
    }
}

/* Only for a child that has not been reaped, whose id therefore cannot have been reused. */
static void signal_child(pid_t pid, int number)
{
    kill(getpgid(pid) == pid ? -pid : pid, number);
}

void process_stop(pid_t pid, int64_t grace_ns)
{
    int status;
    signal_child(pid, SIGTERM);
    if (process_wait(pid, clock_mono_ns() + grace_ns, &status))
        return;
    signal_child(pid, SIGKILL);
    bool reaped = process_wait(pid, clock_mono_ns() + NS_PER_S, &status);
    (void)reaped;
}

void process_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* Reaps the children that have ended, and signals the others unless they are in `signalled`. False
 * if there were none. This is the real /proc on purpose. */
static bool signal_new_children(int number, pid_t spared, struct strlist *signalled)
{
    struct error ignored;
    AUTO(drop_strlist) struct strlist names = {0};
    bool found = false;
    if (folder_list("/proc", &names, &ignored) < 0)
        return false;
    for (size_t i = 0; i < names.count; i++) {
        pid_t pid = (pid_t)strtol(names.items[i], NULL, 10);
        /* waitpid succeeds only for a child of ours. One that has ended may have left us more. */
        pid_t ended = pid > 0 && pid != spared ? waitpid(pid, NULL, WNOHANG) : -1;
        found = found || ended >= 0;
        if (ended == 0 && !strlist_has(signalled, names.items[i])) {
            signal_child(pid, number);
            strlist_add(signalled, names.items[i]);
        }
    }
    return found;
}

static bool children_remain(void)
{
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return reaped == 0;
}

static void signal_children_until_gone(int number, pid_t spared, int64_t duration_ns)
{
    AUTO(drop_strlist) struct strlist signalled = {0};
    int64_t deadline_ns = clock_mono_ns() + duration_ns;
    while ((spared || children_remain()) && clock_mono_ns() < deadline_ns &&
           signal_new_children(number, spared, &signalled))
        clock_sleep_ns(10 * NS_PER_MS);
}

void process_stop_children_but(pid_t spared, int64_t grace_ns)
{
    signal_children_until_gone(SIGTERM, spared, grace_ns);
    signal_children_until_gone(SIGKILL, spared, 2 * NS_PER_S);
}

void process_stop_children(int64_t grace_ns)
{
    process_stop_children_but(0, grace_ns);
}

int process_exit_status(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

char *process_describe(int status)
{
    if (WIFSIGNALED(status))
        return xformat("was killed by signal %d (%s)", WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
    return xformat("exited with status %d", WEXITSTATUS(status));
}
