/* From a site, a window and its rates to the answer of `energy`. docs/energy.md lists the keys. */
#pragma once

#include "base/json.h"
#include "site/tally.h"

/* Starts as {0}, with `workspace` and `period` set. Its steps are taken in the order below, and
 * `loads` is chosen before the last. */
struct account {
    const char *workspace;
    struct period period;
    const char *boundary; /* as the user gave it; may be NULL */
    struct site site;
    bool has_site;
    struct rate rates[WEIGHT_COUNT];
    struct loads loads;
    struct strlist notes, warnings;
};

void drop_account(struct account *account);
/* Takes the site as it was recorded at the period's end. */
MUST_CHECK int account_take_recorded_site(struct account *account, struct error *err);
/* `spec` is as for rate_load(), or "none", or NULL for the site's own. `sheet` may be NULL. */
MUST_CHECK int account_take_rate(struct account *account, enum rate_kind kind, const char *spec,
                                 enum carbon_scope scope, const struct sheet_options *sheet,
                                 struct error *err);
/* Adds the figures to `answer`. Of `request`, the account fills in what it knows itself. With
 * `trace_steps`, the answer also has "trace". */
MUST_CHECK int account_answer(struct account *account, struct tally_request request, json_t *answer,
                              struct error *err);
