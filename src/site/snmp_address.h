/* From a host's name to its address, without waiting for the name server. */
#pragma once

#include <sys/socket.h>

#include "base/error.h"

/* Starts as {0}. */
struct snmp_address {
    struct sockaddr_storage storage;
    socklen_t length;      /* 0 until it is known */
    struct lookup *lookup; /* under way */
};

void drop_snmp_address(struct snmp_address *address);
/* Starts a lookup, unless one is under way. An address in numbers is known at once. */
MUST_CHECK int snmp_address_look_up(struct snmp_address *address, const char *host, int64_t port,
                                    struct error *err);
/* Takes the result of a lookup that has ended. A failed one is an error only if no address is known
 * from before. */
MUST_CHECK int snmp_address_collect(struct snmp_address *address, struct error *err);
