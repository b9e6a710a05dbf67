/* The feeds of a site file: which channels a pattern names, and that none is counted twice. */
#pragma once

#include "site/site.h"

/* Adds the channels of "pdu-a/[1-24]" or "meter[1-2]". */
MUST_CHECK int feeds_expand(const char *pattern, struct strlist *channels, struct error *err);
/* Gives each of the nodes its channel of `pattern`. */
MUST_CHECK int feeds_deal(const char *pattern, struct site_node *nodes, size_t count,
                          struct error *err);
/* Once all is read: gives each meter its `parts`. Refuses a name that is given twice, and a channel
 * that no meter has, or that two racks or two nodes name. */
MUST_CHECK int feeds_link(struct site *site, struct error *err);
