/* Printing what a campaign would do. */
#pragma once

#include "campaign/campaign.h"
#include "cli/command.h"

void dry_run_print(const struct campaign *campaign, enum format format);
/* Adds "skipped", the benchmarks that were left out for a fault, to a JSON answer. */
void answer_add_skipped(json_t *answer, const struct plan *plan);
