/* Doing what a plan's "on_finding" asks. Without that key, these do nothing and cost nothing.
 * They add to `notes` a sentence for each thing done, also when they fail. */
#pragma once

#include "campaign/campaign.h"

/* Drains and notifies. Call it when the runs are in the database, the verdict is saved, and
 * acks_apply() has been through it. Calling it again for a campaign repeats only what failed. */
MUST_CHECK int actions_take(const struct campaign *campaign, const struct runs *runs,
                            const struct verdict *verdict, struct strlist *notes,
                            struct error *err);
/* For a campaign that is prepared and not yet begun; not for a dry run. Resumes the nodes that we
 * drained and that are due for another test, and if there are any, prepares the campaign afresh. */
MUST_CHECK int actions_prepare(struct plan *plan, struct campaign *campaign, struct strlist *notes,
                               struct error *err);
/* Adds sentences that say what may be done, for a dry run. */
void actions_describe(const struct plan *plan, struct strlist *sentences);
