/* Judging the runs of one campaign. docs/verdict.md gives the rules. */
#pragma once

#include "diagnosis/ack.h"
#include "diagnosis/groups.h"
#include "diagnosis/idle_ratio.h"
#include "diagnosis/inquiry.h"
#include "plan/plan.h"

/* "unjudged", "healthy", "suspect", "untested". */
extern const char *const health_names[];

/* Starts as {0}. It points into the runs that it was made from. */
struct verdict {
    struct groups groups;
    struct findings findings;
    struct acknowledged acknowledged; /* filled by the caller, from the findings */
    struct idle_ratios idle_ratios;
    struct judgement *judgements; /* one for each run, in their order */
    struct inquiries inquiries;   /* what further rounds are planned from */
    struct strlist notes;         /* that the judgements point to */
    struct run *first_round;      /* shallow copies, that the idle ratios point to */
};

/* The plan gives the limits that its benchmarks expect. Later rounds are held against the first,
 * and settle its findings. */
struct verdict verdict_make(const struct runs *runs, const struct plan *plan);
void drop_verdict(struct verdict *verdict);
