/* The power of a run's feeds, if their readings are good enough to tell. It does no I/O. */
#pragma once

#include "site/gauge.h"
#include "site/site.h"

/* Adds the channels that feed the node and nothing else, or fails with why there are none. */
MUST_CHECK int wall_feeds_of(const struct site *site, const char *cluster, const char *node,
                             struct strlist *feeds, struct error *err);

struct wall_sum {
    double power_w;
    double coverage; /* of the least covered feed */
};

/* Takes only the readings inside the run, since the others belong to what ran before and after it.
 * `gauges` is sorted by wall_sort_gauges(). A failure says why there is no figure. */
MUST_CHECK int wall_sum_feeds(const struct site *site, const struct gauges *gauges,
                              const struct strlist *feeds, struct period run, struct wall_sum *out,
                              struct error *err);
void wall_sort_gauges(struct gauges *gauges);
