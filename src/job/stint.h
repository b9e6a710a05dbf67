/* How far a job has come with benchmarks that run at once, start with other nodes or repeat for a
 * time. It is kept under "stints" in status.json, so that a job that is started again goes on where
 * it was, and the host learns how many runs there are. */
#pragma once

#include "job/job.h"

struct stint {
    int repeat;         /* the one under way, or the last; 0 before the start */
    int64_t left_ns;    /* when that repeat began */
    int64_t delay_ns;   /* its place in the ramp */
    bool stopped;       /* the job was told to stop in that repeat */
    bool done;          /* no repeat will follow */
    const char *remark; /* NULL, or a warning for its runs; it points into the stints */
};

/* An object, which is empty if the job has saved none. The caller releases it. */
NEVER_NULL json_t *stints_load(const struct job *job);
/* `run` is any run of the stint. */
struct stint stint_get(const json_t *stints, struct job_run run);
void stint_put(json_t *stints, struct job_run run, struct stint stint);
