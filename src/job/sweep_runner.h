/* Carrying out a whole sweep of a node's targets, in one job. */
#pragma once

#include "job/job.h"

/* In the job's folder: a line for each run as it starts, with its `folder`, `name`, and the job's
 * `runs_done`, `runs` and `left_s`. */
#define SWEEP_JOURNAL "journal.jsonl"

/* Carries out the runs that have no good result yet, and stops at the first that fails. Every knob
 * is back when it returns. status.json then says what stopped it, unless that was a signal. */
MUST_CHECK int sweep_runner_run(const struct job *job, struct error *err);
