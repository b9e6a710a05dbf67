/* A plan's "on_finding": what may be done about findings. docs/acting.md describes it. */
#pragma once

#include "base/fields.h"

/* Starts as {0}, which asks for nothing. Its text points into the plan. */
struct actions {
    const char *command;     /* shell code that is given new findings; or NULL */
    int64_t time_limit_ns;   /* of that command */
    struct strlist kinds;    /* that it is told of; if empty, all but those of severity info */
    int64_t max_drained;     /* 0 if no node may be drained */
    int64_t retest_after_ns; /* 0 if a drained node waits for the operator */
};

/* Reads the key "on_finding" of `plan`, where any error stays. */
void actions_read(struct fields *plan, struct actions *out);
void drop_actions(struct actions *actions);
