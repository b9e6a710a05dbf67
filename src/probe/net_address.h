/* IP addresses, and the choice of the interface to measure. Nothing here sends to the peer. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>

#include "device/host.h"

struct net_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

struct net_interface {
    char name[IF_NAMESIZE];
    struct net_address address; /* with port 0 */
};

struct net_address_text {
    char text[INET6_ADDRSTRLEN];
};

socklen_t net_address_size(const struct net_address *address);
uint16_t net_address_port(const struct net_address *address);
bool net_address_is_loopback(const struct net_address *address);
/* Without the port. */
struct net_address_text net_address_format(const struct net_address *address);
/* Reads what net_address_format() writes. */
MUST_CHECK bool net_address_parse(const char *text, uint16_t port, struct net_address *out);

/* The interface must be up and have an address of `family`. AF_UNSPEC prefers IPv4. */
MUST_CHECK int net_interface_named(const char *name, int family, struct net_interface *out,
                                   struct error *err);
/* The one whose address the kernel would send from. False if there is no route. */
MUST_CHECK bool net_interface_towards(const struct net_address *to, struct net_interface *out);
/* The one that leads to `peer`, if that is not NULL and resolves within a few seconds; else the one
 * with the default route; else the only one besides loopback; else loopback, if it is alone. */
MUST_CHECK int net_interface_default(const struct host *host, const char *peer,
                                     struct net_interface *out, struct error *err);
