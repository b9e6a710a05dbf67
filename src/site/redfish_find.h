/* Finding where a Redfish service keeps the power and the energy of a chassis, a PDU or an outlet.
 */
#pragma once

#include "site/redfish_tap.h"

enum redfish_source {
    REDFISH_FROM_ANY, /* the first of the others that has a reading */
    REDFISH_FROM_ENVIRONMENT,
    REDFISH_FROM_POWER,
    REDFISH_FROM_SENSORS,
    REDFISH_FROM_SUPPLIES,
};

/* What the site file asks for. Starts as {0}. */
struct redfish_wish {
    const char *chassis, *pdu; /* an Id; NULL to find the only one */
    enum redfish_source source;
    bool all_outlets;       /* and not only those among the parts */
    struct strlist sensors; /* the Ids of a chassis's sensors, in place of a source */
};

/* Finds the taps of the whole meter and of `parts`, which are a PDU's outlets or else other
 * chassis. A channel gets at most one tap of each kind. */
MUST_CHECK int redfish_find(struct redfish_client *client, const struct redfish_wish *wish,
                            const struct strlist *parts, struct redfish_taps *out,
                            struct error *err);
