/* Taking a check that we are the follower of to its end, or leaving it to go on without us.
 * Each function gives the exit status, or -1 with `err` filled. */
#pragma once

#include "cli/conclude.h"

/* Follows it through all its rounds, and concludes it. After an interrupt or a failure, it says
 * what is still queued and how to go on. */
int follow_to_end(const struct invocation *call, struct campaign *campaign,
                  const struct verdict_form *form, struct error *err);
/* Submits what can be submitted now, and says how to go on. */
int follow_detach(const struct invocation *call, struct campaign *campaign, struct error *err);
/* Cancels the open jobs, and concludes it. */
int follow_cancel(struct campaign *campaign, const struct verdict_form *form, struct error *err);
