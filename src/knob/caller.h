/* Which devices the user who called rackdyno-knob through sudo holds. It goes by what the kernel
 * shows of the calling process and of the others on the node, never by the environment. */
#pragma once

#include "knob/knob.h"

struct caller {
    bool restricted; /* it came through sudo, and is not root; else it may do anything */
    uid_t uid;
    pid_t pid; /* of the owner; see owner.h */
};

struct job_id {
    char text[24];
};

/* The Slurm job that a restricted caller is in, or "". */
struct job_id caller_job(const struct host *host, const struct caller *caller);
/* Whether a step of the job is still on this node. It needs root. */
bool slurm_job_is_here(const struct host *host, const char *job);

/* Fails with ERR_DENIED, saying why, unless the caller holds all that the knob reaches. `visible`
 * are the GPUs that this process can use, of which `gpu` is one; both are NULL for a CPU knob. */
MUST_CHECK int caller_check(const struct host *host, const struct caller *caller,
                            const struct knob *knob, const struct gpu *gpu,
                            const struct gpus *visible, struct error *err);
/* Likewise for --restore-clock, which outlasts the caller's job. */
MUST_CHECK int caller_check_restore_clock(const struct host *host, const struct caller *caller,
                                          double clock_mhz, struct error *err);
/* Whether it may change what `knob set` left for the user `uid`. */
bool caller_may_undo(const struct caller *caller, int64_t uid);
