/* Choosing among the resources that may hold the readings of one Redfish chassis, PDU or outlet. */
#pragma once

#include "site/redfish_find.h"

/* Each adds up to one tap of each kind, for readings that are there now, to the empty `out`. To
 * find none is no error. */

MUST_CHECK int redfish_tap_chassis(struct redfish_client *client, const json_t *chassis,
                                   const struct redfish_wish *wish, struct redfish_taps *out,
                                   struct error *err);
/* `link` leads to an outlet, or to a PDU's metrics. Here a null reading counts as well, since there
 * is nowhere else to look. */
MUST_CHECK int redfish_tap_metrics(struct redfish_client *client, const char *link,
                                   struct redfish_taps *out, struct error *err);
