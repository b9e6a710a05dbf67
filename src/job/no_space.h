/* How a job says that it ended for want of disk space, when it can write nothing. That is no fault
 * of its node, and the job is worth submitting again. */
#pragma once

#include "job/job.h"

/* Leaves a mark in the job's folder if `failure` is a full disk or quota. */
void no_space_note(const struct job *job, const struct error *failure);
bool no_space_noted(const struct job *job);
/* Removes the mark and the job's status, before the job is submitted again. */
void no_space_clear(const struct job *job);
