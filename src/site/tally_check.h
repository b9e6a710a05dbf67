/* Whether a tally's total can be given, and what to warn of. */
#pragma once

#include "site/tally.h"

/* `offered` is every channel of the source, sorted. Adds to the tally's notes and warnings. */
MUST_CHECK int tally_check(const struct tally_request *request, const struct loads *loads,
                           const struct strlist *offered, struct tally *tally, struct error *err);
/* Whether a channel's name is, or matches, the pattern. In a recording '*' stops at a '/', so that
 * it takes no outlet together with its PDU. */
bool tally_matches(const struct tally_request *request, const char *pattern, const char *channel);
