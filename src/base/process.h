/* Child processes. No shell is involved, and every wait has a deadline. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strlist.h"

#define NO_DEADLINE INT64_MAX

/* For a stream of `struct spawn`. Zero leaves ours in place. */
enum { SPAWN_NULL = -1 };

/* The descriptor on which a child finds `control_fd`. */
enum { SPAWN_CONTROL_FD = 9 };

/* Starts as {{-1, -1}}. */
struct pipe {
    int ends[2];
};

static inline void drop_pipe(struct pipe *pipe)
{
    drop_fd(&pipe->ends[0]);
    drop_fd(&pipe->ends[1]);
}

struct spawn {
    char *const *argv;         /* argv[0] is looked up on our PATH */
    const struct strlist *env; /* NULL for ours */
    const char *folder;        /* NULL for ours */
    int stdin_fd, stdout_fd, stderr_fd, control_fd;
    bool own_session; /* detach it from our terminal and process group */
    bool die_with_us; /* SIGTERM it when the calling thread ends */
};

/* Starts a child with no signal blocked. A program that cannot be executed is an error here:
 * ERR_UNAVAILABLE if it was not found. The caller must wait for `*pid`. */
MUST_CHECK int process_start(const struct spawn *spawn, pid_t *pid, struct error *err);
/* True, with waitpid's `*status`, if the child ended before `deadline_mono_ns`. */
MUST_CHECK bool process_wait(pid_t pid, int64_t deadline_mono_ns, int *status);
/* SIGTERM to the child, and to its group if it leads one; SIGKILL after `grace_ns`. Gives up on
 * a child that is stuck in the kernel, so it returns within about a second more. */
void process_stop(pid_t pid, int64_t grace_ns);
/* Makes this process the parent of its descendants when their own parents end. */
void process_adopt_orphans(void);
/* Ends and reaps every child and, after process_adopt_orphans(), every descendant. */
void process_stop_children(int64_t grace_ns);
/* Likewise, but it neither ends nor reaps the child `spared`. 0 spares none. */
void process_stop_children_but(pid_t spared, int64_t grace_ns);

/* A wait status as a shell gives it: the exit code, or 128 plus the signal. */
int process_exit_status(int status);
/* "exited with status 3", "was killed by signal 11 (Segmentation fault)". The caller frees it. */
NEVER_NULL char *process_describe(int status);
