/* How a job says that it ended for want of disk space, when it can write nothing. That is no fault
 * of its node, and the job is worth submitting again. */
#pragma once

#include "job/job.h"

/* In the job's folder: its last status, which says how far a burn-in had come. */
#define NO_SPACE_STATUS_FILE "status-before.json"

/* Whether an error's message tells of a full disk or quota. */
bool no_space_is_told(const char *message);
/* Leaves a mark in the job's folder if `failure` is a full disk or quota. */
void no_space_note(const struct job *job, const struct error *failure);
bool no_space_noted(const struct job *job);
/* Removes the mark and sets the job's status aside, before the job is submitted again. */
void no_space_clear(const struct job *job);
