/* What the last check of each target made of it. A check knows the plan's limits, its failures and
 * its re-tests, which the stored results do not show. */
#pragma once

#include "base/json.h"
#include "store/duck.h"
#include "store/workspace.h"

struct last_check {
    const char *cluster, *benchmark, *name; /* the name is a target's or a node's */
    const char *target;                     /* for a node, a pair or group that it was in */
    const char *campaign;
    bool passed;       /* the check called it healthy */
    const char *doubt; /* NULL, or why it is not healthy, whatever its history says */
};

/* Starts as {0}. */
struct last_checks {
    struct last_check *targets;
    size_t target_count;
    /* The nodes of pairs and groups. Each has the best of its targets in its last check. */
    struct last_check *members;
    size_t member_count;
    json_t *target_places, *member_places, *texts;
};

MUST_CHECK int last_checks_load(const struct workspace *workspace, const struct duck *duck,
                                struct last_checks *out, struct error *err);
void drop_last_checks(struct last_checks *checks);

/* Both give NULL if no check has tested it with the benchmark. */
const struct last_check *last_check_of_target(const struct last_checks *checks, const char *cluster,
                                              const char *benchmark, const char *target);
const struct last_check *last_check_of_member(const struct last_checks *checks, const char *cluster,
                                              const char *benchmark, const char *node);
