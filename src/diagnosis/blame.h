/* Which nodes are at fault, given how each did with its partners. It only counts. */
#pragma once

#include "base/base.h"

enum outcome {
    OUTCOME_UNKNOWN, /* untested, or behind by too little to tell */
    OUTCOME_SOUND,   /* it kept up with its peers */
    OUTCOME_RAN,     /* nothing went wrong, but it has no peers to show that it is not slow */
    OUTCOME_SLOW,    /* an outlier */
    OUTCOME_BROKEN,  /* it failed, or missed a limit */
};

static inline bool outcome_is_bad(enum outcome outcome)
{
    return outcome >= OUTCOME_SLOW;
}

/* Whether `again` shows that what `before` found is gone. */
bool outcome_clears(enum outcome again, enum outcome before);

/* Two nodes, by their numbers from 0, and how they did together the first time. */
struct pairing {
    size_t ends[2];
    enum outcome outcome;
};

enum guilt { GUILT_OPEN, GUILT_CLEARED, GUILT_BLAMED };

struct node_record {
    enum guilt guilt;
    enum outcome charge; /* OUTCOME_SLOW if any of its pairings was */
    size_t sound, bad;   /* its pairings */
    size_t witnesses;    /* the bad ones whose partner did well with another node */
};

/* A record for each node, for the caller to free. No two pairings may have the same ends. */
NEVER_NULL struct node_record *blame_nodes(const struct pairing *pairings, size_t count,
                                           size_t node_count);
/* Whether a test with one more healthy partner could change or firm up its guilt. */
bool blame_wants_partner(const struct node_record *node);
