/* Running Slurm's commands, in an environment that cannot reshape their work or their output. */
#pragma once

#include "base/capture.h"

/* As process_capture(). */
MUST_CHECK int slurm_capture(char *const *argv, int64_t limit_ns, struct captured *out,
                             struct error *err);
/* Fails unless the command succeeds within a minute. */
MUST_CHECK int slurm_ask(char *const *argv, struct captured *out, struct error *err);
/* The same, with the times in its arguments and its output in UTC. */
MUST_CHECK int slurm_ask_in_utc(char *const *argv, struct captured *out, struct error *err);
