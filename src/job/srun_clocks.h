/* Clocks through Slurm, which sets them for as long as a job step lasts. So we keep a step that
 * does nothing, on all the job's CPUs and GPUs of this node, beside the run. The run itself is
 * started as always, and its time does not include srun's. */
#pragma once

#include <sys/types.h>

#include "base/json.h"

/* Starts as {0}. */
struct srun_clocks {
    pid_t pid;
    int fd;
};

/* Returns once the step runs. It starts none if the setting has no clock. Slurm does not say
 * whether it could set them. */
MUST_CHECK int srun_clocks_set(const json_t *setting, struct srun_clocks *out, struct error *err);
/* Ends the step. It also ends when this process does. */
void drop_srun_clocks(struct srun_clocks *clocks);
/* Makes the benchmark's own steps ask for the same clocks, and not for the site's defaults. */
void srun_clocks_export(const json_t *setting, struct strlist *env);
