/* What can be read and set on this node, by this user. It changes nothing. */
#pragma once

#include "base/json.h"
#include "job/benchmark.h"

/* {format_version, node, checks[]}. Each check has:
 *   name, kind ("read", "run" or "set"), status ("ok", "absent" or "blocked"),
 *   benchmark: null, or the one whose settings it is about
 *   detail: what was found, or what is in the way
 *   remedy: null if it is ok */
NEVER_NULL json_t *readiness_report(const struct host *host);
/* Likewise, of the meters that a benchmark names and of its probe, in this process's environment.
 * What is absent counts as blocked, unless the benchmark is optional. */
NEVER_NULL json_t *readiness_report_for(const struct host *host, const struct benchmark *benchmark);
