/* Carrying out one attempt. Each has a process of its own, so that a driver that hangs or crashes
 * costs one run, and so that whatever the benchmark leaves running can be found and ended. */
#pragma once

#include "base/process.h"
#include "job/result.h"

/* The workers of a batch start their commands together. When its set-up is over, each writes a byte
 * to the pipe that it has here, and closes it. It then waits for the end of its standard input. */
enum { WORKER_BARRIER_FD = SPAWN_CONTROL_FD };

/* Adds the command line of the process that calls worker_run() for the attempt, which is at
 * `run_index` in job_planned_runs() or a further repeat of that run. */
void worker_command(const struct attempt *attempt, size_t run_index, struct strlist *argv);

/* Runs the attempt, whose folder exists, and commits its result, good or bad. It commits nothing if
 * it is told to stop or the workspace's disk was full, since that says nothing about the node. Ends
 * every child of this process. */
MUST_CHECK int worker_run(const struct attempt *attempt, size_t run_index, struct error *err);
