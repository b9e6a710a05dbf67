/* Running Slurm's commands, in an environment that cannot reshape their work or their output. */
#pragma once

#include "base/capture.h"

/* Adds our environment without what would hide rows from a query, reshape a job, or carry over from
 * a job that we are running in. */
void slurm_env(struct strlist *env);
/* How long a command may take: RACKDYNO_SLURM_TIMEOUT, else `usual_ns`. */
int64_t slurm_limit_ns(int64_t usual_ns);
/* Fails unless the command succeeds in time, which is usually a minute. */
MUST_CHECK int slurm_ask(char *const *argv, struct captured *out, struct error *err);
/* The same, with the times in its arguments and its output in UTC. */
MUST_CHECK int slurm_ask_in_utc(char *const *argv, struct captured *out, struct error *err);
