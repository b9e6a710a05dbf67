/* Judging the runs of one campaign. docs/verdict.md gives the rules. */
#pragma once

#include "diagnosis/ack.h"
#include "diagnosis/groups.h"
#include "diagnosis/idle_ratio.h"
#include "plan/plan.h"

enum health { HEALTH_UNJUDGED, HEALTH_HEALTHY, HEALTH_SUSPECT, HEALTH_UNTESTED, HEALTH_KINDS };
/* "unjudged", "healthy", "suspect", "untested". */
extern const char *const health_names[];

struct judgement {
    enum health health;
    const char *why_unjudged;
    double deviation_pct; /* of the headline from its peers' median; NaN if there are none */
};

/* Starts as {0}. It points into the runs that it was made from. */
struct verdict {
    struct groups groups;
    struct findings findings;
    struct acknowledged acknowledged; /* filled by the caller, from the findings */
    struct idle_ratios idle_ratios;
    struct judgement *judgements; /* one for each run, in their order */
};

/* The plan gives the limits that its benchmarks expect. */
struct verdict verdict_make(const struct runs *runs, const struct plan *plan);
void drop_verdict(struct verdict *verdict);
