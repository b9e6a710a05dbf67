/* Which nodes a check drains, tries again and gives back. Both add to `notes` what they did. */
#pragma once

#include "campaign/campaign.h"

/* Settles the trials that the campaign could speak for, then drains for confirmed faults. */
MUST_CHECK int drain_after_check(const struct campaign *campaign, const struct runs *runs,
                                 const struct verdict *verdict, struct strlist *notes,
                                 struct error *err);
/* Puts on trial the held nodes that are due, and that the prepared campaign would test with the
 * benchmarks that found their faults. `*resumed` counts them, also after a failure. */
MUST_CHECK int drain_before_check(const struct campaign *campaign, size_t *resumed,
                                  struct strlist *notes, struct error *err);
