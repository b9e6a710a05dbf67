/* What can be read and set on this node, by this user. It changes nothing. */
#pragma once

#include "base/json.h"
#include "device/host.h"

/* {format_version, node, checks[]}. Each check has:
 *   name, kind ("read", "run" or "set"), status ("ok", "absent" or "blocked"),
 *   detail: what was found, or what is in the way
 *   remedy: null if it is ok */
NEVER_NULL json_t *readiness_report(const struct host *host);
