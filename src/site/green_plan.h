/* What to meter for a level, and a submission to fill in. docs/green500.md lists the answer's keys.
 */
#pragma once

#include "site/green_machine.h"
#include "site/green_rules.h"

struct green_wish {
    enum green_rules rules;
    int level;
    int64_t seed;
    double core_s;     /* expected; NaN if unknown */
    double cv_pct;     /* assumed between nodes */
    double margin_pct; /* wanted at 95 % confidence; NaN for no more than the rules ask */
};

/* Shuffles the machine's units, and takes the first of them. The same machine and seed give the
 * same order, so a higher level's sample holds a lower one's. `site` may be NULL. */
NEVER_NULL json_t *green_plan(struct green_machine *machine, const struct site *site,
                              const struct green_wish *wish);
