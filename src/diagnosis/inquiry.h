/* How each target of a benchmark did in each round, and what that says about the nodes of pairs. */
#pragma once

#include "diagnosis/blame.h"
#include "diagnosis/judgement.h"
#include "store/runs.h"

/* The repeats of one target in one round. */
struct trial {
    const struct run *runs; /* superseded ones among them */
    size_t run_count;
    enum outcome outcome;
    const struct trial *first; /* of its target; itself, unless it is a re-run */
    const struct trial *again; /* the last re-run of its target, or NULL */
    bool paired;
    size_t ends[2]; /* if it is paired: places in the inquiry's nodes */
};

/* It points into the runs. */
struct inquiry {
    const char *benchmark;
    struct trial *trials; /* by target and round */
    size_t trial_count;
    struct strlist nodes;        /* of its pairs, sorted */
    struct node_record *records; /* one for each of them */
};

/* Starts as {0}. */
struct inquiries {
    struct inquiry *items;
    size_t count;
};

/* One for each benchmark. `judgements` has one for each run, made of that run's round alone. */
struct inquiries inquiries_make(const struct runs *runs, const struct judgement *judgements);
void drop_inquiries(struct inquiries *inquiries);

/* Whether it is of a pair whose ends both did well with other partners. */
bool trial_has_sound_ends(const struct inquiry *inquiry, const struct trial *trial);
/* Whether so many targets were bad in the first round that the cause is hardly in any of them. */
bool inquiry_is_bad_everywhere(const struct inquiry *inquiry);
