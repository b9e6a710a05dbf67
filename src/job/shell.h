/* The bash process that carries out a run: its set-up, a pause, then its command. One shell does
 * both, so that modules and ulimits carry over, and the pause keeps the set-up out of the
 * measurement. The script stays in the run folder as run.sh. */
#pragma once

#include <sys/types.h>

#include "job/result.h"

enum shell_event {
    SHELL_READY,       /* the set-up is over */
    SHELL_ENDED,       /* see `status` */
    SHELL_TIMED_OUT,   /* the deadline passed */
    SHELL_FLOODED,     /* it printed more than OUTPUT_LIMIT_BYTES */
    SHELL_INTERRUPTED, /* we were told to stop */
};

/* Starts as SHELL_NONE. */
struct shell {
    pid_t pid; /* 0 once it has been reaped */
    int control_fd, stdout_fd, stderr_fd;
    int status;
    char *output_path; /* of the benchmark's output_file, or NULL */
    char *work_folder; /* without links */
};
#define SHELL_NONE ((struct shell){0, -1, -1, -1, 0, NULL, NULL})

/* Starts the set-up in `work_folder`. `variables` (NAME=VALUE) are exported after the login files
 * have been read, so that those cannot undo them, and `pinned` again after the set-up. */
MUST_CHECK int shell_start(const struct attempt *attempt, const char *work_folder,
                           const struct strlist *env, const struct strlist *variables,
                           const struct strlist *pinned, struct shell *out, struct error *err);
/* Waits for the next event. After SHELL_READY, call shell_release() and wait again. */
enum shell_event shell_wait(struct shell *shell, int64_t deadline_mono_ns);
/* Moves what the set-up printed to setup.txt, where no metric will find it. */
void shell_set_output_aside(const struct shell *shell, const struct attempt *attempt);
void shell_release(struct shell *shell);
/* Whether a stream or the output_file is past OUTPUT_LIMIT_BYTES. */
bool shell_is_flooded(const struct shell *shell);
/* Ends the shell's process group if the shell still runs. */
void shell_stop(struct shell *shell, int64_t grace_ns);
/* Stops the shell, and cuts overlong output. */
void drop_shell(struct shell *shell);
