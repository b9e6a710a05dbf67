#include "site/snmp_address.h"

#include <netdb.h>
#include <string.h>

#include "base/background.h"

struct lookup {
    char host[256], port[8];
    struct sockaddr_storage storage;
    socklen_t length;
    int code;
    atomic_bool ended;
    atomic_bool one_left; /* of the owner and the thread, the second to leave frees this */
};

static void leave(struct lookup *lookup)
{
    if (lookup && atomic_exchange(&lookup->one_left, true))
        free(lookup);
}

void drop_snmp_address(struct snmp_address *address)
{
    leave(TAKE(address->lookup));
}

static void resolve(struct lookup *lookup, int flags)
{
    struct addrinfo hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = flags | AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    lookup->code = getaddrinfo(lookup->host, lookup->port, &hints, &found);
    if (lookup->code || !found)
        return;
    /* Many a PDU with both kinds of address has its agent on IPv4 alone. */
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *item = found; item && chosen->ai_family != AF_INET;
         item = item->ai_next)
        chosen = item->ai_family == AF_INET ? item : chosen;
    memcpy(&lookup->storage, chosen->ai_addr, chosen->ai_addrlen);
    lookup->length = chosen->ai_addrlen;
    freeaddrinfo(found);
}

static void *resolve_name(void *argument)
{
    struct lookup *lookup = argument;
    resolve(lookup, 0);
    atomic_store(&lookup->ended, true);
    leave(lookup);
    return NULL;
}

int snmp_address_look_up(struct snmp_address *address, const char *host, int64_t port,
                         struct error *err)
{
    if (address->lookup)
        return 0;
    AUTO(drop_memory) struct lookup *lookup = xcalloc(1, sizeof *lookup);
    pthread_t thread;
    snprintf(lookup->host, sizeof lookup->host, "%s", host);
    snprintf(lookup->port, sizeof lookup->port, "%u", (uint16_t)port);
    resolve(lookup, AI_NUMERICHOST);
    if (!lookup->code) {
        address->storage = lookup->storage;
        address->length = lookup->length;
        return 0;
    }
    if (background_start(resolve_name, lookup, &thread, err) < 0)
        return address->length ? 0 : -1;
    pthread_detach(thread);
    address->lookup = TAKE(lookup);
    return 0;
}

int snmp_address_collect(struct snmp_address *address, struct error *err)
{
    struct lookup *lookup = address->lookup;
    if (!lookup || !atomic_load(&lookup->ended))
        return 0;
    if (lookup->code) {
        error_set(err, ERR_UNAVAILABLE, "cannot look up '%s': %s", lookup->host,
                  gai_strerror(lookup->code));
        error_hint(err, "check its \"host\", or give its address");
    } else {
        address->storage = lookup->storage;
        address->length = lookup->length;
    }
    drop_snmp_address(address);
    return address->length ? 0 : -1;
}
