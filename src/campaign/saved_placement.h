/* A check's placement.json: its nodes as they were at the start, and the jobs of every round so
 * far. A round is saved before its first job is submitted. */
#pragma once

#include "campaign/campaign.h"

MUST_CHECK int saved_placement_write(const struct campaign *campaign, struct error *err);
/* Fills the inventory, roster and placement of a campaign that has its plan and folder. */
MUST_CHECK int saved_placement_read(struct campaign *campaign, struct error *err);
/* For the caller to release: an object for each job, with "nodes", "round" and "runs". NULL if the
 * file cannot be read. */
json_t *saved_placement_jobs(const char *campaign_folder);
