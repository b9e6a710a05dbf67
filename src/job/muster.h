/* How the jobs of a campaign start a benchmark together. They meet in a folder of the campaign, so
 * that it works with nobody following it: each node leaves its name there, and the job that finds
 * them all, or has waited long enough, fixes the time and the order of the start. */
#pragma once

#include "job/job.h"

/* Starts as {0}. */
struct muster {
    int64_t start_mono_ns; /* when this job is to start */
    int64_t ramp_left_ns;  /* from then until the last node has started */
    int64_t delay_ns;      /* from the first node's start to this job's */
    char *remark;          /* NULL, or why not all the nodes are loaded together */
};

/* Blocks for the benchmark's "wait" at most. It returns early if we are told to stop. */
MUST_CHECK int muster_attend(const struct job *job, struct job_run run, struct muster *out,
                             struct error *err);
void drop_muster(struct muster *muster);
