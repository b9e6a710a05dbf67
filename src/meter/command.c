/* The node's power from a shell command, which is run once for each reading. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/capture.h"
#include "base/clock.h"
#include "meter/watts.h"

/* Just inside the time after which any reading is a gap. */
#define ANSWER_LIMIT_NS (900 * NS_PER_MS)

/* If we are killed the kernel signals only this shell, which then takes its group along. */
#define GUARD "trap 'kill -s KILL 0' TERM; /bin/sh -c \"$1\" & wait $!"

static int command_open(const struct meter_request *request, struct meters *out, struct error *err)
{
    (void)err;
    watts_add_meter(out, &command_meter, request->ordinal, xstrdup(request->argument),
                    500 * NS_PER_MS);
    return 0;
}

static void take_output(struct pipe *pipe, struct text *out)
{
    char bytes[4096];
    drop_fd(&pipe->ends[1]);
    if (poll(&(struct pollfd){.fd = pipe->ends[0], .events = POLLIN}, 1, 0) <= 0)
        return;
    ssize_t length = read(pipe->ends[0], bytes, sizeof bytes);
    text_add_bytes(out, bytes, length > 0 ? (size_t)length : 0);
}

/* Unlike process_capture(), this ends whatever the command leaves behind. The shell is reaped only
 * after that, so that its group's id cannot have gone to another. */
static int finish(pid_t pid, struct captured *out, struct error *err)
{
    int64_t deadline_ns = clock_mono_ns() + ANSWER_LIMIT_NS;
    siginfo_t info = {0};
    for (int64_t pause_ns = NS_PER_MS; !info.si_pid && clock_mono_ns() < deadline_ns;
         pause_ns += NS_PER_MS) {
        clock_sleep_ns(pause_ns);
        if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0)
            return error_from_errno(err, errno, "cannot wait for the command");
    }
    kill(-pid, SIGKILL);
    out->timed_out = !process_wait(pid, NO_DEADLINE, &out->status) || !info.si_pid;
    return 0;
}

static int command_read(struct meter *meter, int64_t now_mono_ns, struct reading *out,
                        struct error *err)
{
    (void)now_mono_ns;
    AUTO(drop_pipe) struct pipe output = {{-1, -1}};
    AUTO(drop_pipe) struct pipe errors = {{-1, -1}};
    if (pipe2(output.ends, O_CLOEXEC) < 0 || pipe2(errors.ends, O_CLOEXEC) < 0)
        return error_from_errno(err, errno, "cannot start the command");
    struct spawn spawn = {.argv = (char *[]){"/bin/sh", "-c", GUARD, "sh", meter->state, NULL},
                          .stdin_fd = SPAWN_NULL,
                          .stdout_fd = output.ends[1],
                          .stderr_fd = errors.ends[1],
                          .own_session = true,
                          .die_with_us = true};
    pid_t pid;
    AUTO(drop_captured) struct captured captured = {0};
    if (process_start(&spawn, &pid, err) < 0 || finish(pid, &captured, err) < 0)
        return -1;
    take_output(&output, &captured.out);
    take_output(&errors, &captured.err);
    if (captured_check(&captured, "the command", err) < 0)
        return error_hint(err, "it must print the watts and exit within 900ms; have a slower one "
                               "write a file, and use --meter file:PATH");
    AUTO(drop_memory) char *text = text_take(&captured.out);
    return watts_parse(text, &out->power_w, err);
}

const struct meter_ops command_meter = {
    .name = "command",
    .metered = true,
    .whole_node = true,
    .argument_name = "CMD",
    .open = command_open,
    .read = command_read,
    .close = watts_close,
};
