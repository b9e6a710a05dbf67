/* Carrying out a whole job on its first node. */
#pragma once

#include "job/job.h"

/* Gives each run that has no result yet a worker, and a result even if that worker dies. It keeps
 * status.json current. Fails if the workspace cannot be written, or if it is told to stop. */
MUST_CHECK int runner_run(const struct job *job, struct error *err);
