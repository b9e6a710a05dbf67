/* RAPL's energy counters, which only root may read, passed on by `rackdyno-knob rapl`. */
#pragma once

#include "base/clock.h"
#include "knob/helper.h"

/* The kernel closes these files because fast readings can leak secrets. */
#define RELAY_PERIOD_NS (10 * NS_PER_MS)

/* Starts as {0}. */
struct rapl_relay {
    struct helper helper;
    json_t *latest;
};

/* Once sudo has refused, this fails without asking it again. */
MUST_CHECK int rapl_relay_open(const struct host *host, struct rapl_relay *out, struct error *err);
/* Has all zones read in natural order, and then all again. Calls are slowed to one in each
 * RELAY_PERIOD_NS, on average. */
MUST_CHECK int rapl_relay_fetch(struct rapl_relay *relay, struct error *err);
/* What the first or the `second` of those readings gave for a zone, such as "intel-rapl:0". */
MUST_CHECK int rapl_relay_value(const struct rapl_relay *relay, const char *zone, bool second,
                                uint64_t *out_uj, struct error *err);
void drop_rapl_relay(struct rapl_relay *relay);

/* The other end: answers each line of standard input, until that ends. */
void rapl_relay_serve(const struct host *host);
