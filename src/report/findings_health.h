/* How each node stands now, for the overview. */
#pragma once

#include "report/report.h"

/* Adds to `section`:
 *   "nodes": [{cluster, name, verdict, target}], where `target` is the part that decided it;
 *   "benchmarks": [{cluster, name, last, why_unjudged} and a count of nodes by verdict].
 * A node has the worst verdict of its GPUs, pairs and benchmarks. */
MUST_CHECK int health_put(const struct report_source *source, json_t *section, struct error *err);
