/* A history as independent observations: the repeats of one campaign count once. */
#pragma once

#include "analysis/change.h"

/* A longer history is cut into this many equal blocks, which bounds the working memory. */
enum { OBSERVATIONS_MOST = 32768 };

/* Starts as {0}, and may be filled again and again. */
struct observations {
    double *values; /* each the median of its results */
    size_t *firsts; /* the first result of each, and after the last the history's count */
    size_t count;
    double *scratch;
    size_t room;
};

void observations_fill(struct observations *observations, const struct history *history);
void drop_observations(struct observations *observations);
