/* What to ask an SNMP meter in each poll, and how its answers become readings. */
#pragma once

#include "site/poller.h"
#include "site/snmp_vendor.h"
#include "site/snmp_wire.h"

/* What the poll under way has brought for one OID. */
struct snmp_answer {
    int64_t utc_ns;
    double number; /* NaN if there is none */
    uint64_t hash; /* of the value, whatever its type; 0 if there is none */
    bool whole, wraps_at_32_bits;
};

/* Starts as {0}. */
struct snmp_plan {
    struct snmp_oid *oids;
    struct snmp_answer *answers; /* one for each OID */
    size_t oid_count;
    struct snmp_channel *channels;
    size_t channel_count;
    size_t inlets;
    bool lacks; /* some channel that is wanted could not be planned */
    struct error lack;
};

void drop_snmp_plan(struct snmp_plan *plan);
/* From the meter's own "oids". */
void snmp_plan_custom(const struct site_meter *meter, struct snmp_plan *out);
/* The whole meter is left out if it shows fewer inlets than it should, or than it did before. */
void snmp_plan_pdu(const struct site_meter *meter, enum pdu_vendor vendor,
                   const struct pdu_layout *layout, size_t inlets_before, struct snmp_plan *out);
/* Lets each counter of `plan` go on from `old`, or marks it as reset if it is made otherwise. */
void snmp_plan_succeed(struct snmp_plan *plan, const struct snmp_plan *old);

void snmp_plan_note(struct snmp_plan *plan, size_t index, const struct snmp_value *value,
                    int64_t utc_ns);
/* Gives the readings of a poll whose answers have all been noted, and returns how many. `*lacks`
 * says whether `lack` was filled, which it always is if there are none. */
size_t snmp_plan_read(struct snmp_plan *plan, const struct poll_sink *sink, bool *lacks,
                      struct error *lack);
