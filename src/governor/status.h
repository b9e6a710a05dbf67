/* What the control loops have done: as JSON, and from that as Prometheus's metrics. */
#pragma once

#include "governor/loop.h"

/* One item of "engines", for the caller to release. docs/govern.md has the keys. */
NEVER_NULL json_t *status_describe(struct loop *loop);
/* Adds the metrics for a whole answer: "mode", "observe" and "engines". */
void status_add_metrics(const json_t *answer, struct text *out);
