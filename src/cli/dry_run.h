/* Printing what a campaign would do. */
#pragma once

#include "cli/command.h"
#include "sweep/sweep.h"

void dry_run_print(const struct campaign *campaign, enum format format);
/* The same, with what the sweep would vary. */
void dry_run_print_sweep(const struct sweep *sweep, enum format format);
/* Adds "skipped", the benchmarks that were left out for a fault, to a JSON answer. */
void answer_add_skipped(json_t *answer, const struct plan *plan);
