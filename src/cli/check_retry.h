/* The steps by which `check --retry` differs from `check`. */
#pragma once

#include "cli/conclude.h"

/* Fills `campaign->retry_of`, and gives the plan: the stored one, unless `plan` is loaded already.
 */
MUST_CHECK int check_retry_open(const char *word, struct workspace *workspace, struct plan *plan,
                                struct campaign *campaign, struct error *err);
/* Cuts a prepared campaign down to what is to run again, of `benchmarks` if that has names. */
MUST_CHECK int check_retry_place(struct campaign *campaign, const struct strlist *benchmarks,
                                 struct error *err);
/* For a retry that has no job: prints the verdict as it stands, and gives the exit status. */
int check_retry_nothing(struct campaign *campaign, const struct verdict_form *form,
                        struct error *err);
