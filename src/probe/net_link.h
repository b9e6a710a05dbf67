/* The TCP connections between the two ends of the network probe. The near end listens, and admits
 * only connections that open with the run's token. */
#pragma once

#include "probe/net_address.h"

enum { NET_MAX_STREAMS = 64, NET_TOKEN_LENGTH = 32 };

/* What the far end must know to join. It holds the token, so it must stay off command lines. */
struct net_invitation {
    struct net_address address;
    char token[NET_TOKEN_LENGTH + 1];
    char interface[IF_NAMESIZE]; /* that both ends must use, or empty to follow the routes */
    size_t streams;
    int64_t timeout_ns; /* the longest that either end waits for the other */
};

/* Starts as {0}. Its sockets block, but for no longer than the timeout. */
struct net_link {
    int fds[1 + NET_MAX_STREAMS]; /* the first is for messages, the rest are the streams */
    size_t count;
    int64_t timeout_ns;
};

void drop_net_link(struct net_link *link);

/* Listens on the invitation's address alone, and fills in its port and a fresh token. Returns the
 * socket, or -1. */
MUST_CHECK int net_listen(struct net_invitation *invitation, struct error *err);
/* Waits for all the connections, and drops and counts those of strangers. Fails at the timeout, or
 * when the pipe `lifeline_fd` has no writer left. */
MUST_CHECK int net_link_accept(int listener_fd, const struct net_invitation *invitation,
                               int lifeline_fd, struct net_link *out, size_t *strangers,
                               struct error *err);
/* The far end's side. `from` is the interface that it uses. */
MUST_CHECK int net_link_join(const struct net_invitation *invitation,
                             const struct net_interface *from, struct net_link *out,
                             struct error *err);

/* Each moves exactly `length` bytes on the connection for messages. */
MUST_CHECK int net_link_send(const struct net_link *link, const void *bytes, size_t length,
                             struct error *err);
MUST_CHECK int net_link_receive(const struct net_link *link, void *bytes, size_t length,
                                struct error *err);
/* Fills `err` for a socket call's errno, where 0 is the end of the stream. Returns -1. */
int net_link_failure(const struct net_link *link, int code, struct error *err);
