#include "base/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"

#define OUTPUT_LIMIT_BYTES (64 * MIB)

void drop_captured(struct captured *captured)
{
    drop_text(&captured->out);
    drop_text(&captured->err);
}

/* Takes what has arrived within `wait_ms`. False if nothing did. */
static bool gather(struct pollfd watches[2], struct captured *out, int wait_ms)
{
    if (poll(watches, 2, wait_ms) <= 0)
        return false;
    for (int i = 0; i < 2; i++) {
        char buffer[16384];
        ssize_t count = watches[i].revents ? read(watches[i].fd, buffer, sizeof buffer) : -1;
        if (count > 0)
            text_add_bytes(i ? &out->err : &out->out, buffer, (size_t)count);
        else if (count == 0)
            watches[i].fd = -1;
    }
    return true;
}

int process_capture(struct spawn spawn, int64_t timeout_ns, struct captured *out, struct error *err)
{
    AUTO(drop_pipe) struct pipe output = {{-1, -1}};
    AUTO(drop_pipe) struct pipe errors = {{-1, -1}};
    if (pipe2(output.ends, O_CLOEXEC) < 0 || pipe2(errors.ends, O_CLOEXEC) < 0)
        return error_from_errno(err, errno, "cannot start '%s'", spawn.argv[0]);
    spawn.stdin_fd = spawn.stdin_fd ? spawn.stdin_fd : SPAWN_NULL;
    spawn.stdout_fd = output.ends[1];
    spawn.stderr_fd = errors.ends[1];
    spawn.own_session = true;
    pid_t pid;
    if (process_start(&spawn, &pid, err) < 0)
        return -1;
    drop_fd(&output.ends[1]);
    drop_fd(&errors.ends[1]);

    int64_t deadline_ns = clock_mono_ns() + timeout_ns;
    struct pollfd watches[] = {{output.ends[0], POLLIN, 0}, {errors.ends[0], POLLIN, 0}};
    bool ended = false;
    /* The pipes can outlast the child if it left a daemon behind, so we watch for both. */
    while ((watches[0].fd >= 0 || watches[1].fd >= 0) && clock_mono_ns() < deadline_ns) {
        if (out->out.length + out->err.length > OUTPUT_LIMIT_BYTES) {
            if (!ended)
                process_stop(pid, 0);
            return error_set(err, ERR_SYSTEM, "'%s' printed more than 64 MiB", spawn.argv[0]);
        }
        if (gather(watches, out, ended ? 0 : 20))
            continue;
        if (ended)
            break;
        ended = process_wait(pid, 0, &out->status);
    }
    out->timed_out = !ended && !process_wait(pid, deadline_ns, &out->status);
    if (out->timed_out)
        process_stop(pid, 0);
    return 0;
}

int captured_check(const struct captured *captured, const char *program, struct error *err)
{
    if (!captured->timed_out && captured->status == 0)
        return 0;
    enum { QUOTED_BYTES = 300 };
    size_t skipped = captured->err.length > QUOTED_BYTES ? captured->err.length - QUOTED_BYTES : 0;
    AUTO(drop_text) struct text said = {0};
    text_add_printable(&said, text_str(&captured->err) + skipped, captured->err.length - skipped);
    AUTO(drop_strlist) struct strlist lines = {0};
    strlist_split(&lines, text_str(&said), "\n");
    AUTO(drop_memory) char *quote = strlist_join(&lines, "; ");
    AUTO(drop_memory) char *end = process_describe(captured->status);
    return error_set(err, ERR_SYSTEM, "%s %s%s%s", program,
                     captured->timed_out ? "did not answer in time" : end, quote[0] ? ": " : "",
                     quote);
}
