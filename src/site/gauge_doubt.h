/* What looks wrong in the readings of some channels. */
#pragma once

#include "base/strlist.h"
#include "site/integrator.h"

struct channel_integral {
    const char *channel;
    struct integral integral;
};

/* Adds sentences about coarse or broken counters, doubtful units, and a channel that seems to sum
 * the others. Each channel comes once. */
void doubt_channels(const struct channel_integral *channels, size_t count, bool device_only,
                    struct strlist *warnings);
/* Whether what was given as a counter falls too often to be one. */
bool doubt_is_no_counter(const struct integral *integral);
/* The one of `names` that calls itself a total while others do not, or NULL. */
const char *doubt_named_total(const struct strlist *names);
