/* A check's plan.json: its plan as the command line left it. */
#pragma once

#include "campaign/campaign.h"

MUST_CHECK int saved_plan_write(const struct campaign *campaign, struct error *err);
/* The benchmarks' inputs are the campaign's copies. */
MUST_CHECK int saved_plan_read(const char *campaign_folder, struct plan *out, struct error *err);
/* False for a sweep, and for a check of a release that could not resume. */
bool saved_plan_exists(const char *campaign_folder);
