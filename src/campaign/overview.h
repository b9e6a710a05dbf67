/* How far a campaign has come, in the form of the answer of `status`. It changes nothing. */
#pragma once

#include "base/json.h"
#include "scheduler/scheduler.h"
#include "store/workspace.h"

/* Slurm's queue, asked for when it is first needed, and then only once. Starts as {0}. */
struct queue_view {
    struct queue queue;
    bool asked, answered;
    struct error failure; /* if it was asked and did not answer */
};

void drop_queue_view(struct queue_view *view);

/* For the caller to release. docs/campaigns.md lists the keys. What cannot be read is null, and
 * "problem" says why. Without `view`, it goes by the files alone. */
NEVER_NULL json_t *overview_make(const struct workspace *workspace, const char *id,
                                 struct queue_view *view);
