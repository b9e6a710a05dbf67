/* Campaigns on the simulated cluster. They are placed, judged and filed like real ones. */
#pragma once

#include "campaign/campaign.h"
#include "demo/cluster.h"

/* Reads the cluster's plan. `nodes` is a host list, or NULL for all. */
MUST_CHECK int demo_plan(const struct demo *demo, const char *nodes, struct plan *out,
                         struct error *err);
/* In the place of campaign_prepare() and campaign_begin(). */
MUST_CHECK int demo_campaign_begin(const struct demo *demo, struct plan *plan, int week,
                                   int64_t start_utc_ns, struct campaign *out, struct error *err);
MUST_CHECK int demo_campaign_finish(const struct campaign *campaign, int64_t end_utc_ns,
                                    struct error *err);
