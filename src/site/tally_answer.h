/* A tally as JSON. docs/energy.md lists the keys. */
#pragma once

#include "base/json.h"
#include "site/tally.h"

/* Adds the total's figures, and an array of rows for each kind of load. */
void tally_answer(const struct tally *tally, const struct loads *loads,
                  const struct weighting *weighting, json_t *answer);
