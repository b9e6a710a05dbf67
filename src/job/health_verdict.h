/* What a look at this node means, and whether to drain or resume it for that. */
#pragma once

#include "job/health.h"

struct health_policy {
    bool drain, resume, dry_run;
    int64_t max_drained;
    int64_t time_limit_ns; /* for all of it */
};

/* Looks, acts, and fills in `answer`, which is whole even if the action fails. A node is drained
 * only for a fault that a second look shows again. Call it before starting threads. */
MUST_CHECK int health_judge(const struct health_request *request,
                            const struct health_policy *policy, json_t *answer, struct error *err);
