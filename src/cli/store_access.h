/* Opening the store for a command that reads it. */
#pragma once

#include "cli/command.h"
#include "store/results_db.h"

/* Prints what was left out, and any advice, on standard error. */
void store_report_update(const struct results_update *update);
/* Opens the workspace that the user named, and its results for reading, brought up to date. */
MUST_CHECK int store_open(const struct invocation *call, struct workspace *workspace,
                          struct duck *duck, struct error *err);
