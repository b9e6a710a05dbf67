/* Running another program for its output. */
#pragma once

#include "base/process.h"
#include "base/text.h"

struct captured {
    struct text out, err;
    int status;     /* from waitpid; meaningless if timed out */
    bool timed_out; /* it was killed, and may or may not have done its work */
};
void drop_captured(struct captured *captured);

/* Runs a child in its own session to its end or for `timeout_ns`, keeping its output. Its input
 * is /dev/null unless `stdin_fd` is set. Fails only if it cannot start or prints more than
 * 64 MiB: look at `timed_out` and `status`. */
MUST_CHECK int process_capture(struct spawn spawn, int64_t timeout_ns, struct captured *out,
                               struct error *err);
/* Turns a time-out or a non-zero status into ERR_SYSTEM, quoting the end of standard error. */
MUST_CHECK int captured_check(const struct captured *captured, const char *program,
                              struct error *err);
