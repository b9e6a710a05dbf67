/* What the two ends of the network probe send each other. These come in pairs, one for each end. */
#pragma once

#include "probe/histogram.h"
#include "probe/net_link.h"

/* Times round trips of eight bytes, one after another. */
MUST_CHECK int net_ping(const struct net_link *link, int64_t duration_ns,
                        struct histogram *round_trips, struct error *err);
MUST_CHECK int net_echo(const struct net_link *link, int64_t duration_ns, struct error *err);

/* One direction, as its receiver saw it. */
struct net_flow {
    uint64_t bytes;
    int64_t elapsed_ns; /* from asking for the first byte to having the last */
    bool wrong;         /* other bytes arrived than were sent, or another number of them */
};

/* Fills every stream, with a thread for each. Both ends learn the outcome. A link can do this once
 * in each direction. */
MUST_CHECK int net_pour(const struct net_link *link, int64_t duration_ns, struct net_flow *out,
                        struct error *err);
MUST_CHECK int net_drain(const struct net_link *link, int64_t duration_ns, struct net_flow *out,
                         struct error *err);
