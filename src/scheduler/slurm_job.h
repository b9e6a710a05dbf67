/* Where and when a Slurm job ran, and who else was there. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

/* Starts as {0}. */
struct slurm_job {
    char *id, *state;
    struct strlist nodes;             /* sorted */
    int64_t start_utc_ns, end_utc_ns; /* a running job ends now */
    bool running;
    size_t earlier_runs;        /* before it was requeued or resized */
    bool accounted;             /* sacct knew it; else jobs that have left the queue are unseen */
    struct strlist shared_with; /* the jobs on any of its nodes at the same time */
};

void drop_slurm_job(struct slurm_job *job);
/* Asks sacct, else squeue, for the job's latest run. ERR_INPUT: it is unknown, has not started, or
 * is several jobs. */
MUST_CHECK int slurm_job_find(const char *id, struct slurm_job *out, struct error *err);
