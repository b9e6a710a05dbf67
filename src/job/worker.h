/* Carrying out one attempt. Each has a process of its own, so that a driver that hangs or crashes
 * costs one run, and so that whatever the benchmark leaves running can be found and ended. */
#pragma once

#include "base/process.h"
#include "job/result.h"

/* The workers of a node's GPUs start their commands together. Each holds the writing end of one
 * pipe here, and its reading end as standard input. It closes this when it is ready, and waits for
 * the end of the input, which comes when all are ready or dead. */
enum { WORKER_BARRIER_FD = SPAWN_CONTROL_FD };

/* Adds the command line of the process that calls worker_run() for the job's `run_index`-th run. */
void worker_command(const struct attempt *attempt, size_t run_index, struct strlist *argv);

/* Runs the attempt, whose folder exists, and commits its result, good or bad. It commits nothing if
 * it is told to stop, since that says nothing about the node. Ends every child of this process. */
MUST_CHECK int worker_run(const struct attempt *attempt, size_t run_index, struct error *err);
