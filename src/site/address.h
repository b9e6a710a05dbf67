/* A meter's "host" and "port" in a site file. */
#pragma once

#include "base/fields.h"

/* Reads "pdu", "pdu:1161", "fd00::7" or "[fd00::7]:1161", and never a list of hosts, which some
 * clients would take. `*port` stays unless one is given. The caller frees `*host`, also after an
 * error, which stays in `fields`. */
void address_read(struct fields *fields, char **host, int64_t *port);
