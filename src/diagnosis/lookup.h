/* Finding a finding by its id. */
#pragma once

#include "diagnosis/study.h"

/* Starts as {0}. */
struct found_finding {
    const struct finding *finding;
    bool current;       /* else a check once gave it, and later runs have overtaken it */
    struct study study; /* of the whole store */
    struct findings other;
    struct study comparison;
};

/* Looks among what holds now, then in past checks, the newest first, then in what a comparison with
 * the first campaign gives. ERR_INPUT if it is nowhere. */
MUST_CHECK int finding_look_up(const struct workspace *workspace, const struct duck *duck,
                               const char *id, struct found_finding *out, struct error *err);
void drop_found_finding(struct found_finding *found);
