/* A node draining and resuming itself. Slurm's reason is the only record, so it survives reboots.
 * Both set "action" and "action_detail" in `answer`, and end at about `deadline_mono_ns`. */
#pragma once

#include "base/json.h"

/* Drains the node for a check of health_look(), unless `max_drained` nodes of the cluster already
 * bear a reason of ours. */
MUST_CHECK int health_drain(const char *node, const json_t *check, int64_t max_drained,
                            int64_t deadline_mono_ns, json_t *answer, struct error *err);
/* Resumes the node if health_drain() gave its present reason, for one of the `checks` that is now
 * "ok". */
MUST_CHECK int health_resume(const char *node, const json_t *checks, int64_t deadline_mono_ns,
                             json_t *answer, struct error *err);
