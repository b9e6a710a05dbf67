/* Planning the further rounds of a campaign. It touches no file and asks no scheduler. */
#pragma once

#include "campaign/placement.h"
#include "diagnosis/verdict.h"

enum { LAST_ROUND = 3 };

/* Adds the jobs of `round` (2 or 3) to the placement, given the verdict on the rounds before, and
 * to `notes` a sentence on each thing that it leaves untried. It may add no job. */
void retest_place(const struct plan *plan, const struct roster *roster,
                  const struct job_context *context, const struct verdict *verdict, int round,
                  struct placement *placement, struct strlist *notes);
/* Whether the plan lets bad runs of the benchmark lead to further rounds. */
bool retest_may_follow(const struct plan *plan, const struct benchmark *benchmark);
