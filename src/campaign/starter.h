/* Plans that we write ourselves. */
#pragma once

#include "base/json.h"
#include "scheduler/scheduler.h"

/* The built-in suite, short enough for a first look: what `check` runs when given no plan. */
NEVER_NULL json_t *starter_suite(void);
/* A plan that works as it stands on the cluster that `ops` describes: what `init` writes. */
MUST_CHECK int starter_plan(const struct scheduler_ops *ops, json_t **out, struct error *err);
