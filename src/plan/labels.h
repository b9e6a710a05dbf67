/* What a plan says about its nodes, such as their rack or cooling, for grouping results by. */
#pragma once

#include "base/fields.h"

/* Every node has this label, so a plan may not give it. */
#define PARTITION_LABEL "partition"

/* Reads "labels": {KEY: {VALUE: HOSTLIST}}, and gives {NODE: {KEY: VALUE}} for the caller to
 * release. Any error stays in `fields`. */
NEVER_NULL json_t *labels_read(struct fields *fields);
