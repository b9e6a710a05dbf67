/* What each scheduler looks like from inside one of its jobs. */
#pragma once

#include "job/job.h"

struct allocation_ops {
    const char *scheduler;
    const char *job_id_variable; /* NULL if its jobs have no id in their environment */
    /* Optional. Sets what makes a bare `srun` or `mpirun` start the benchmark's tasks. */
    void (*shape_tasks)(const struct job *job, const struct benchmark *benchmark,
                        struct strlist *env);
    /* Optional. Sees to it that `variables` (NAME=VALUE) also hold in tasks that the benchmark
     * starts through the scheduler, by a file in `folder` and an addition to `env`. */
    int (*pin_variables)(const char *folder, const struct strlist *variables, struct strlist *env,
                         struct error *err);
    /* Adds the words that run a program once on each of these nodes of the job, beside the
     * benchmark, with our input going to all. NULL if its jobs have one node. */
    void (*remote_prefix)(const struct strlist *nodes, struct strlist *argv);
};

/* NULL, with ERR_INPUT, if the job names a scheduler that this program does not know. */
const struct allocation_ops *allocation_find(const struct job *job, struct error *err);
