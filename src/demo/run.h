/* Carrying out a run on simulated nodes, in the place of a job's worker. */
#pragma once

#include "demo/cluster.h"
#include "job/result.h"

#define DEMO_RUN_NS (5 * NS_PER_MIN)
/* From the start of one run to that of the next. */
#define DEMO_TURN_NS (6 * NS_PER_MIN)

/* Writes the run's folder but for result.json, and gives the result for the caller to release. */
MUST_CHECK int demo_run(struct demo *demo, const struct attempt *attempt, int week,
                        int64_t start_utc_ns, json_t **out, struct error *err);
/* A result with the origin "simulated", and no outcome yet. */
NEVER_NULL json_t *demo_result_new(const struct attempt *attempt, int64_t start_utc_ns);
MUST_CHECK int demo_result_commit(struct demo *demo, const struct attempt *attempt,
                                  const json_t *result, struct error *err);
