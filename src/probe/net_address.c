#include "probe/net_address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <string.h>

#include "base/background.h"
#include "base/clock.h"

#define LOOK_UP_NS (5 * NS_PER_S)

socklen_t net_address_size(const struct net_address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

uint16_t net_address_port(const struct net_address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

bool net_address_is_loopback(const struct net_address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

struct net_address_text net_address_format(const struct net_address *address)
{
    struct net_address_text out = {""};
    if (address->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &address->v4.sin_addr, out.text, sizeof out.text);
    else
        inet_ntop(AF_INET6, &address->v6.sin6_addr, out.text, sizeof out.text);
    return out;
}

bool net_address_parse(const char *text, uint16_t port, struct net_address *out)
{
    if (strchr(text, ':')) {
        out->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        return inet_pton(AF_INET6, text, &out->v6.sin6_addr) == 1;
    }
    out->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    return inet_pton(AF_INET, text, &out->v4.sin_addr) == 1;
}

/* A link-local address means nothing on another node, so it does not count. */
static bool copy_usable(const struct sockaddr *from, struct net_address *out)
{
    if (!from || (from->sa_family != AF_INET && from->sa_family != AF_INET6))
        return false;
    out->any.sa_family = from->sa_family;
    memcpy(out, from, net_address_size(out));
    return from->sa_family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&out->v6.sin6_addr);
}

/* An item for each usable address, IPv4 first. */
struct interfaces {
    struct net_interface *items;
    size_t count;
};

static void drop_interfaces(struct interfaces *list)
{
    free(list->items);
}

static struct interfaces list_interfaces(void)
{
    static const int families[] = {AF_INET, AF_INET6};
    struct interfaces list = {0};
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return list;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
            struct net_interface found = {0};
            snprintf(found.name, sizeof found.name, "%s", one->ifa_name);
            if ((one->ifa_flags & IFF_UP) && copy_usable(one->ifa_addr, &found.address) &&
                found.address.any.sa_family == families[i])
                *APPEND(list.items, list.count) = found;
        }
    freeifaddrs(all);
    return list;
}

int net_interface_named(const char *name, int family, struct net_interface *out, struct error *err)
{
    AUTO(drop_interfaces) struct interfaces list = list_interfaces();
    AUTO(drop_strlist) struct strlist names = {0};
    for (size_t i = 0; i < list.count; i++) {
        if (family != AF_UNSPEC && list.items[i].address.any.sa_family != family)
            continue;
        if (str_equal(list.items[i].name, name)) {
            *out = list.items[i];
            return 0;
        }
        strlist_add_new(&names, list.items[i].name);
    }
    AUTO(drop_memory) char *choices = strlist_join(&names, ", ");
    error_set(err, ERR_DENIED, "no interface '%s' is up and has an IP address", name);
    return names.count ? error_hint(err, "set the option interface to one of %s", choices)
                       : error_hint(err, "bring an interface up");
}

bool net_interface_towards(const struct net_address *to, struct net_interface *out)
{
    /* Connecting a datagram socket looks up the route, and sends nothing. */
    AUTO(drop_fd) int fd = socket(to->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct net_address from = {0};
    socklen_t size = sizeof from;
    if (fd < 0 || connect(fd, &to->any, net_address_size(to)) < 0 ||
        getsockname(fd, &from.any, &size) < 0)
        return false;
    AUTO(drop_interfaces) struct interfaces list = list_interfaces();
    struct net_address_text wanted = net_address_format(&from);
    for (size_t i = 0; i < list.count; i++)
        if (str_equal(net_address_format(&list.items[i].address).text, wanted.text)) {
            *out = list.items[i];
            return true;
        }
    return false;
}

struct look_up {
    char name[NI_MAXHOST];
    struct net_interface interface;
    bool found;
};

static void look_up(void *data)
{
    struct look_up *job = data;
    struct addrinfo *all;
    if (getaddrinfo(job->name, "9", &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &all) != 0)
        return;
    for (const struct addrinfo *one = all; one && !job->found; one = one->ai_next) {
        struct net_address address;
        job->found =
            copy_usable(one->ai_addr, &address) && net_interface_towards(&address, &job->interface);
    }
    freeaddrinfo(all);
}

/* The name of the interface with the cheapest IPv4 default route, or NULL. */
static char *default_route(const struct host *host)
{
    enum { NAME, DESTINATION, METRIC = 6, MASK };
    AUTO(drop_memory) char *table = host_line(host, "proc/net/route");
    AUTO(drop_strlist) struct strlist lines = {0};
    strlist_split(&lines, table ? table : "", "\n");
    char *name = NULL;
    long least = LONG_MAX;
    for (size_t i = 0; i < lines.count; i++) {
        AUTO(drop_strlist) struct strlist words = {0};
        strlist_split(&words, lines.items[i], " \t");
        if (words.count <= MASK || !str_equal(words.items[DESTINATION], "00000000") ||
            !str_equal(words.items[MASK], "00000000"))
            continue;
        long metric = strtol(words.items[METRIC], NULL, 10);
        if (metric < least) {
            least = metric;
            free(name);
            name = xstrdup(words.items[NAME]);
        }
    }
    return name;
}

int net_interface_default(const struct host *host, const char *peer, struct net_interface *out,
                          struct error *err)
{
    AUTO(drop_interfaces) struct interfaces list = list_interfaces();
    AUTO(drop_strlist) struct strlist outward = {0};
    for (size_t i = 0; i < list.count; i++)
        if (!net_address_is_loopback(&list.items[i].address))
            strlist_add_new(&outward, list.items[i].name);
    if (!outward.count)
        return net_interface_named("lo", AF_UNSPEC, out, err);

    struct look_up job = {0};
    snprintf(job.name, sizeof job.name, "%s", peer ? peer : "");
    if (peer && background_call(look_up, &job, sizeof job, LOOK_UP_NS, err) == 0 && job.found) {
        *out = job.interface;
        return 0;
    }
    AUTO(drop_memory) char *routed = default_route(host);
    if (routed || outward.count == 1)
        return net_interface_named(routed ? routed : outward.items[0], AF_UNSPEC, out, err);
    AUTO(drop_memory) char *choices = strlist_join(&outward, ", ");
    error_set(err, ERR_DENIED, "cannot tell which interface leads to the peer");
    return error_hint(err, "set the option interface to one of %s", choices);
}
