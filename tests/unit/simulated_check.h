/* A check of a made-up cluster: the real planning and judging, with results from a function. */
#pragma once

#include "campaign/campaign.h"

/* The score of a run on nodes that are numbered from 1; `second` is 0 unless it is a pair.
 * NaN fails the run, and a negative score leaves it untested. */
typedef double simulated_score(void *context, size_t first, size_t second, int round);

/* Starts as {0}, and must not be moved. */
struct simulated_check {
    struct plan plan;
    struct campaign campaign;
    struct runs runs;
    struct verdict verdict;
    struct strlist notes;
    int rounds;
};

/* Runs all the rounds of a plan, written with ' for ", on like nodes n1, n2 and so on. `step` is
 * the number of campaigns before it. */
MUST_CHECK int simulated_check_run(const char *plan, size_t node_count, size_t step,
                                   simulated_score *score, void *context,
                                   struct simulated_check *out, struct error *err);
void drop_simulated_check(struct simulated_check *check);

/* The next of a seeded sequence of standard normal numbers. */
double simulated_normal(uint64_t *state);
