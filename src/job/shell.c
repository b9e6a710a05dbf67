#include "job/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "job/pack.h"
#include "job/setting.h"
#include "job/shell_facts.h"
#include "job/sweep_run.h"

#define WATCH_INTERVAL_MS 100

static void add_words(struct text *script, const char *before, const char *word, const char *after)
{
    text_add(script, before);
    text_add_shell_word(script, word);
    text_add(script, after);
}

static void add_probe_call(struct text *script, const struct attempt *attempt)
{
    const struct benchmark *benchmark = attempt->run.benchmark;
    AUTO(drop_memory) char *program = path_beside_program("rackdyno-node");
    add_words(script, "exec ", program, " probe ");
    text_format(script, "%s --format=json --duration=%" PRId64 "ms", benchmark->probe->name,
                benchmark->duration_ns / NS_PER_MS);
    for (size_t i = 0; i < benchmark->probe_flags.count; i++)
        add_words(script, " ", benchmark->probe_flags.items[i], "");
    struct options options = {.specs = benchmark->probe->options};
    const char *name;
    json_t *value;
    /* A sweep's parameters are the probe's options. */
    json_object_foreach (attempt->run.setting, name, value) {
        AUTO(drop_memory) char *text = setting_value_text(value);
        AUTO(drop_memory) char *flag = xformat("--%s=%s", name, text);
        if (options_find(&options, name))
            add_words(script, " ", flag, "");
    }
    for (size_t i = 0; options_find(&options, "meter") && i < benchmark->meters.count; i++)
        add_words(script, " --meter ", benchmark->meters.items[i], "");
    text_add(script, "\n");
}

static char *compose(const struct attempt *attempt, const char *work_folder,
                     const struct strlist *variables, const struct strlist *pinned)
{
    const struct benchmark *benchmark = attempt->run.benchmark;
    struct text script = {0};
    add_words(&script, "cd ", work_folder, " || exit\n");
    for (size_t i = 0; i < variables->count; i++)
        add_words(&script, "export ", variables->items[i], "\n");
    /* eval keeps a stray quote or brace in one line from swallowing the rest of the script. */
    for (size_t i = 0; i < benchmark->setup.count; i++)
        add_words(&script, "eval ", benchmark->setup.items[i], " || exit\n");
    for (size_t i = 0; i < pinned->count; i++)
        add_words(&script, "export ", pinned->items[i], "\n");
    shell_facts_add_script(attempt, &script);
    text_format(&script,
                "if [ -S /dev/fd/%d ]; then echo >&%d; read -r _ <&%d || exit; exec %d>&-; fi\n",
                SPAWN_CONTROL_FD, SPAWN_CONTROL_FD, SPAWN_CONTROL_FD, SPAWN_CONTROL_FD);
    if (benchmark->probe)
        add_probe_call(&script, attempt);
    else if (sweep_run_is_packed(attempt))
        pack_add_call(attempt, &script);
    else
        add_words(&script, "eval ", benchmark->command, "\n");
    return text_take(&script);
}

static int create_file(const struct attempt *attempt, const char *name, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(attempt->folder, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
    return fd < 0 ? error_from_errno(err, errno, "cannot create '%s'", path) : fd;
}

static int write_script(const struct attempt *attempt, const char *script, struct error *err)
{
    AUTO(drop_fd) int fd = create_file(attempt, "run.sh", err);
    return fd < 0 ? -1 : fd_write_all(fd, script, strlen(script), err);
}

int shell_start(const struct attempt *attempt, const char *work_folder, const struct strlist *env,
                const struct strlist *variables, const struct strlist *pinned, struct shell *out,
                struct error *err)
{
    const struct benchmark *benchmark = attempt->run.benchmark;
    AUTO(drop_memory) char *script = compose(attempt, work_folder, variables, pinned);
    if (write_script(attempt, script, err) < 0)
        return -1;
    if (benchmark->output_file)
        out->output_path = path_join(work_folder, benchmark->output_file);
    out->work_folder = realpath(work_folder, NULL);
    out->stdout_fd = create_file(attempt, "stdout.txt", err);
    out->stderr_fd = create_file(attempt, "stderr.txt", err);
    if (out->stdout_fd < 0 || out->stderr_fd < 0)
        return -1;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(err, errno, "cannot make a socket pair");
    out->control_fd = ends[0];
    AUTO(drop_fd) int far_end = ends[1];

    /* The login files define `module`, but can take seconds, so only a set-up gets them. */
    char *argv[] = {"bash", benchmark->setup.count ? "--login" : "--noprofile", NULL, NULL};
    AUTO(drop_memory) char *path = path_join(attempt->folder, "run.sh");
    argv[2] = path;
    struct spawn spawn = {.argv = argv,
                          .env = env,
                          .folder = work_folder,
                          .stdin_fd = SPAWN_NULL,
                          .stdout_fd = out->stdout_fd,
                          .stderr_fd = out->stderr_fd,
                          .control_fd = far_end,
                          .own_session = true,
                          .die_with_us = true};
    return process_start(&spawn, &out->pid, err);
}

static bool overlong(int fd)
{
    struct stat info;
    return fd >= 0 && fstat(fd, &info) == 0 && (size_t)info.st_size > OUTPUT_LIMIT_BYTES;
}

static bool overlong_file(const char *path)
{
    struct stat info;
    return path && stat(path, &info) == 0 && (size_t)info.st_size > OUTPUT_LIMIT_BYTES;
}

bool shell_is_flooded(const struct shell *shell)
{
    return overlong(shell->stdout_fd) || overlong(shell->stderr_fd) ||
           overlong_file(shell->output_path);
}

/* Waits a moment for the shell to say that it is ready. */
static bool became_ready(struct shell *shell)
{
    struct pollfd watch = {.fd = shell->control_fd, .events = POLLIN};
    char byte;
    if (poll(&watch, 1, WATCH_INTERVAL_MS) <= 0)
        return false;
    if (read(shell->control_fd, &byte, 1) == 1)
        return true;
    drop_fd(&shell->control_fd);
    return false;
}

enum shell_event shell_wait(struct shell *shell, int64_t deadline_mono_ns)
{
    for (;;) {
        if (shell->control_fd >= 0 && became_ready(shell))
            return SHELL_READY;
        int64_t until_ns =
            shell->control_fd >= 0 ? 0 : clock_mono_ns() + WATCH_INTERVAL_MS * NS_PER_MS;
        if (process_wait(shell->pid, until_ns < deadline_mono_ns ? until_ns : deadline_mono_ns,
                         &shell->status))
            shell->pid = 0;
        if (interrupt_signal())
            return SHELL_INTERRUPTED;
        if (shell_is_flooded(shell))
            return SHELL_FLOODED;
        if (!shell->pid)
            return SHELL_ENDED;
        if (clock_mono_ns() >= deadline_mono_ns)
            return SHELL_TIMED_OUT;
    }
}

void shell_set_output_aside(const struct shell *shell, const struct attempt *attempt)
{
    static const char *const names[] = {"stdout.txt", "stderr.txt"};
    int fds[] = {shell->stdout_fd, shell->stderr_fd};
    AUTO(drop_text) struct text printed = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO(drop_memory) char *path = path_join(attempt->folder, names[i]);
        if (file_read(path, OUTPUT_LIMIT_BYTES, &printed, &err) < 0)
            fprintf(stderr, "warning: %s\n", err.message);
        if (ftruncate(fds[i], 0) < 0)
            perror("cannot set the set-up's output aside");
    }
    AUTO(drop_memory) char *path = path_join(attempt->folder, "setup.txt");
    if (printed.length && file_commit(path, printed.data, printed.length, &err) < 0)
        fprintf(stderr, "warning: %s\n", err.message);
}

void shell_release(struct shell *shell)
{
    send(shell->control_fd, "\n", 1, MSG_NOSIGNAL);
    drop_fd(&shell->control_fd);
}

void shell_stop(struct shell *shell, int64_t grace_ns)
{
    if (shell->pid)
        process_stop(shell->pid, grace_ns);
    shell->pid = 0;
}

/* -1 unless it is the run's own: what a link leads to may be anybody's data. */
static int open_output_file(const struct shell *shell)
{
    if (!overlong_file(shell->output_path))
        return -1;
    struct stat info;
    AUTO(drop_memory) char *real = realpath(shell->output_path, NULL);
    AUTO(drop_memory) char *home = xformat("%s/", shell->work_folder ? shell->work_folder : "?");
    bool own = real && str_starts(real, home) && stat(real, &info) == 0 && info.st_nlink == 1;
    return own ? open(real, O_WRONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

void drop_shell(struct shell *shell)
{
    shell_stop(shell, 2 * NS_PER_S);
    int outputs[] = {shell->stdout_fd, shell->stderr_fd, open_output_file(shell)};
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        if (overlong(outputs[i]) && ftruncate(outputs[i], (off_t)MIB) < 0)
            perror("cannot cut a run's output");
        drop_fd(&outputs[i]);
    }
    drop_fd(&shell->control_fd);
    free(shell->output_path);
    free(shell->work_folder);
    *shell = SHELL_NONE;
}
