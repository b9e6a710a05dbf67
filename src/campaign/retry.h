/* A retry is a check of its own, which runs what an earlier one left failed or untested, and is
 * judged together with it. The earlier check's files never change. */
#pragma once

#include "campaign/campaign.h"

/* Adds the check that `word` names, those that it retried and those that have retried it since,
 * the oldest first. Fails unless all are over. */
MUST_CHECK int retry_find(const struct workspace *workspace, const char *word,
                          struct strlist *chain, struct error *err);
/* Replaces the placement of a prepared campaign by the jobs that `earlier` calls for, which may be
 * none. If `benchmarks` has names, only those run. It notes what it cannot run. */
void retry_place(struct campaign *campaign, const struct runs *earlier,
                 const struct strlist *benchmarks);
/* Puts under `runs`, which may be empty, what still counts of the checks in `chain`. */
MUST_CHECK int retry_merge(const struct workspace *workspace, const struct strlist *chain,
                           struct runs *runs, struct error *err);
