/* Telling a plan's command of each new finding once. */
#pragma once

#include "campaign/campaign.h"
#include "diagnosis/study.h"

/* Queues the findings of the verdict and of the study that are new, and forgets those of the plan's
 * benchmarks that no longer hold. With no `study`, it forgets none. */
MUST_CHECK int notify_queue(const struct campaign *campaign, const struct verdict *verdict,
                            const struct study *study, struct error *err);
/* Runs the plan's command on what is queued for its benchmarks, if anything is. After a failure
 * that stays queued. `campaign` may be NULL. Adds to `notes` what it did. */
MUST_CHECK int notify_send(const struct workspace *workspace, const struct plan *plan,
                           const char *campaign, struct strlist *notes, struct error *err);
/* Adds the queued findings to the array. */
MUST_CHECK int notify_list_waiting(const struct workspace *workspace, json_t *findings,
                                   struct error *err);
