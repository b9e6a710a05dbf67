/* What is different about a run of a sweep. */
#pragma once

#include "job/station.h"

/* The option that tells a worker which run to carry out. The caller frees it. */
NEVER_NULL char *sweep_run_argument(const struct attempt *attempt);
/* Reads that option's value. `out` points into `json`. */
MUST_CHECK int sweep_run_read(const struct job *job, json_t *json, struct job_run *out,
                              struct error *err);

/* The first attempt at the run that has not been begun. `*settled`, which must start as NULL,
 * becomes the result that counts, if an earlier one has it. */
struct attempt sweep_run_find(const struct job *job, struct job_run run, json_t **settled);

/* False outside a sweep. */
bool sweep_run_is_packed(const struct attempt *attempt);
/* Adds the variables that tell the command its setting. */
void sweep_run_export(const struct attempt *attempt, struct strlist *variables);
/* Adds "achieved_mhz" and "knobs" to a result that has its metrics and telemetry. Fails unless it
 * has a performance and a power, and each of its knobs had an effect. */
MUST_CHECK int sweep_run_accept(const struct attempt *attempt, const struct station *station,
                                json_t *result, struct error *err);
