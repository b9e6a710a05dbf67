/* Cancelling by the journal alone: for a sweep, and for a check that cannot be loaded. */
#pragma once

#include "base/error.h"
#include "store/workspace.h"

/* Cancels the campaign's open jobs and journals that. It files no run. If it fails, the campaign is
 * as it was. The caller must be its follower. */
MUST_CHECK int withdraw_jobs(const struct workspace *workspace, const char *id, struct error *err);
/* Only the first half of that: it writes nothing. */
MUST_CHECK int withdraw_from_queue(const char *campaign_folder, const char *scheduler,
                                   struct error *err);
