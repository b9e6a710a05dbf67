#include "scheduler/receipt.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"

#define RECEIPT_FILE "receipt"
#define ERRORS_FILE "receipt.err"
#define STATUS_LINE "\nreceipt: exit "

/* The receipt is the shell's standard input. No command runs before its process id is on file. */
static char *const scripts[] = {
    [RECEIPT_OF_COMMAND] = "echo $$ >&0 || exit; \"$@\" >&0; printf '" STATUS_LINE "%d\\n' $? >&0",
    [RECEIPT_OF_JOB] = "echo $$ >&0 && exec \"$@\"",
};

static int create(const char *folder, const char *name, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(folder, name);
    /* A new file, so that nothing left of an earlier command can write to it or hold its lock. */
    unlink(path);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
    return fd < 0 ? error_from_errno(err, errno, "cannot create '%s'", path) : fd;
}

int receipt_start(const char *folder, enum receipt_kind kind, struct spawn spawn, pid_t *pid,
                  struct error *err)
{
    AUTO(drop_fd) int fd = create(folder, RECEIPT_FILE, err);
    AUTO(drop_fd) int errors_fd = SPAWN_NULL;
    if (fd < 0 ||
        (kind == RECEIPT_OF_COMMAND && (errors_fd = create(folder, ERRORS_FILE, err)) < 0))
        return -1;
    /* Where there are no locks, the reader gets none either, and draws no conclusion. */
    flock(fd, LOCK_EX);
    AUTO(drop_strlist) struct strlist argv = {0};
    strlist_split(&argv, "/bin/sh -c", " ");
    strlist_add(&argv, scripts[kind]);
    strlist_add(&argv, "sh");
    for (char *const *word = spawn.argv; *word; word++)
        strlist_add(&argv, *word);
    spawn.argv = argv.items;
    spawn.stdin_fd = fd;
    spawn.stdout_fd = SPAWN_NULL;
    spawn.stderr_fd = errors_fd;
    spawn.own_session = true;
    return process_start(&spawn, pid, err);
}

void receipt_read(const char *folder, struct receipt *out)
{
    AUTO(drop_memory) char *path = path_join(folder, RECEIPT_FILE);
    AUTO(drop_memory) char *errors_path = path_join(folder, ERRORS_FILE);
    AUTO(drop_text) struct text text = {0};
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct error unreadable;
    if (fd < 0) {
        out->unused = errno == ENOENT;
        return;
    }
    bool released = flock(fd, LOCK_SH | LOCK_NB) == 0;
    out->underway = !released && errno == EWOULDBLOCK;
    if (fd_read_all(fd, MIB, &text, &unreadable) < 0)
        return;
    out->unused = released && text.length == 0;
    char *output;
    long pid = strtol(text_str(&text), &output, 10);
    if (*output != '\n' || pid <= 1 || pid > INT32_MAX)
        return;
    out->pid = (pid_t)pid;
    const char *status = strstr(++output, STATUS_LINE);
    text_add_bytes(&out->answer.out, output, status ? (size_t)(status - output) : strlen(output));
    if (!status || !str_ends(status, "\n"))
        return;
    out->ended = true;
    out->underway = false;
    out->answer.status =
        W_EXITCODE((int)(strtoul(status + strlen(STATUS_LINE), NULL, 10) % 256), 0);
    if (out->answer.status && file_read(errors_path, MIB, &out->answer.err, &unreadable) < 0)
        drop_text(&out->answer.err);
}

void drop_receipt(struct receipt *receipt)
{
    drop_captured(&receipt->answer);
}

/* The number may be of another host, or have been given out again. */
static bool works_in(pid_t pid, const char *folder)
{
    AUTO(drop_memory) char *path = xformat("/proc/%d/cmdline", (int)pid);
    AUTO(drop_text) struct text words = {0};
    struct error gone;
    return file_read(path, MIB, &words, &gone) == 0 &&
           memmem(text_str(&words), words.length, folder, strlen(folder));
}

void receipt_stop(const char *folder, int64_t grace_ns)
{
    int64_t kill_ns = clock_mono_ns() + grace_ns;
    bool asked = false;
    for (;; clock_sleep_ns(10 * NS_PER_MS)) {
        AUTO(drop_receipt) struct receipt receipt = {0};
        receipt_read(folder, &receipt);
        bool late = clock_mono_ns() > kill_ns;
        if (receipt.underway && (late || !asked) && receipt.pid && works_in(receipt.pid, folder)) {
            kill(-receipt.pid, late ? SIGKILL : SIGTERM);
            asked = true;
        }
        if (!receipt.underway || late)
            return;
    }
}
