/* Telling the user that a command's workspace is simulated. */
#pragma once

#include "base/json.h"

/* Where a command works if no workspace is named. The demo keeps out of the place for real data. */
NEVER_NULL const char *default_workspace(const char *command);
/* If it is simulated, says so on standard error, and has simulated_mark() mark the answers from now
 * on. */
void simulated_notice(const char *workspace_root);
/* The answer, with "simulated_workspace" if that applies, for the caller to release. */
NEVER_NULL json_t *simulated_mark(const json_t *answer);
