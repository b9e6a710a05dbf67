/* The attempts that go on at the same time, each in a worker of its own. */
#pragma once

#include <sys/types.h>

#include "job/result.h"

struct launch {
    struct attempt attempt;
    size_t run_index; /* in job_planned_runs() */
    pid_t pid;        /* 0 unless its worker may still run */
};

/* Starts as {0}. */
struct batch {
    struct launch *items;
    size_t count;
    pid_t spared; /* a child of ours that drop_batch() must leave alone, or 0 */
    /* Optional. Called when the set-ups are over; the commands start when it returns. */
    int (*gate)(void *context, struct error *err);
    void *context;
};

/* Takes over the attempt. */
void batch_add(struct batch *batch, struct attempt attempt, size_t run_index);
/* Returns when each attempt has a result, even if its worker died. If we are told to stop, it
 * passes that on and fails at once: the workers then commit nothing. */
MUST_CHECK int batch_run(struct batch *batch, struct error *err);
/* Ends every other child of this process, which can take some seconds. */
void drop_batch(struct batch *batch);
