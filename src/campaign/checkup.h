/* Asking a node of each of a plan's partitions what it can read and set. That goes through a real
 * job with the plan's account and sbatch options, so it also shows that such jobs start. */
#pragma once

#include "campaign/tracker.h"

/* Adds to the array `reports` an object for each partition: its "partition" and "node", and either
 * the "checks" of readiness_report() or a "reason" why there are none. They include
 * those of readiness_report_for() each benchmark, made after its set-up. The jobs' files go into a
 * folder of their own under `workspace_root`, which is removed again. */
MUST_CHECK int checkup_run(struct plan *plan, const char *workspace_root,
                           const struct observer *observer, json_t *reports, struct error *err);
