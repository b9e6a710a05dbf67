/* Bringing the databases up to date with a campaign. */
#pragma once

#include "campaign/campaign.h"

/* With `whole`, no more runs will come. The runs are safe in their folders, so a failure is only
 * printed, and gives false. */
bool store_record(const struct campaign *campaign, bool whole);
/* The same, for a caller that holds the campaign's `runs`. */
bool store_record_loaded(const struct campaign *campaign, const struct runs *runs, bool whole);
