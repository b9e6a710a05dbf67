#include "knob/wire.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"

#define WRITE_PATIENCE_MS 500

int wire_read(int fd, struct text *pending, size_t limit_bytes, int64_t deadline_mono_ns,
              char **line)
{
    for (;;) {
        const char *end = pending->length ? memchr(pending->data, '\n', pending->length) : NULL;
        size_t length = end ? (size_t)(end - pending->data) : pending->length;
        if (length > limit_bytes)
            return -1;
        if (end) {
            *line = xstrndup(pending->data, length);
            pending->length -= length + 1;
            memmove(pending->data, end + 1, pending->length + 1);
            return 1;
        }
        int64_t left_ms = (deadline_mono_ns - clock_mono_ns()) / NS_PER_MS;
        if (left_ms <= 0)
            return 0;
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, left_ms < 1000 ? (int)left_ms : 1000) <= 0)
            continue;
        char buffer[4096];
        ssize_t count = read(fd, buffer, sizeof buffer);
        if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN))
            return -1;
        text_add_bytes(pending, buffer, count > 0 ? (size_t)count : 0);
    }
}

bool wire_answer(json_t *answer, const struct error *failure)
{
    if (failure) {
        json_put_integer(answer, "error_kind", failure->kind);
        json_put_text(answer, "error", failure->message);
        json_put_text(answer, "hint", failure->hint);
    }
    AUTO(drop_memory) char *json = json_canonical(answer);
    AUTO(drop_memory) char *line = xformat("%s\n", json);
    /* A stream that polls as writable takes this much at once. */
    for (size_t done = 0, length = strlen(line); done < length;) {
        if (poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, WRITE_PATIENCE_MS) <= 0)
            return false;
        size_t rest = length - done;
        ssize_t count = write(STDOUT_FILENO, line + done, rest < PIPE_BUF ? rest : PIPE_BUF);
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

int wire_failure(const json_t *answer, struct error *err)
{
    const char *message = json_get_text(answer, "error");
    const char *hint = json_get_text(answer, "hint");
    int64_t kind = json_get_integer(answer, "error_kind");
    if (!message)
        return 0;
    error_set(err, kind >= ERR_INPUT && kind <= ERR_SYSTEM ? (enum error_kind)kind : ERR_SYSTEM,
              "%s", message);
    return error_hint(err, "%s", hint ? hint : "");
}
