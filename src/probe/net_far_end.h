/* The far end of the network probe: starting it through a launcher, and being it. */
#pragma once

#include <sys/types.h>

#include "probe/net_link.h"

/* The option of the network probe that makes it the far end. */
#define NET_FAR_END_OPTION "far-end"

/* The near end pings, then sends, then receives. */
struct net_schedule {
    int64_t ping_ns;
    int64_t flow_ns; /* for each direction */
};

/* The far end's first message. */
struct net_greeting {
    char interface[IF_NAMESIZE];
    char same_machine; /* not 0 if it runs under the near end's kernel */
};

/* Starts as {.fd = -1}. */
struct far_end {
    pid_t pid; /* of the launcher */
    int fd;    /* a pipe with all that it prints */
};

/* Runs this installation's rackdyno-node after the words of `launcher`, and invites it. */
MUST_CHECK int far_end_start(const struct host *host, const char *launcher,
                             const struct net_invitation *invitation, struct net_schedule schedule,
                             struct far_end *out, struct error *err);
/* Gives it `patience_ns` to end by itself, and then ends it. Returns the last that it printed, on
 * one line, which the caller frees. */
NEVER_NULL char *far_end_stop(struct far_end *far, int64_t patience_ns);

/* Reads an invitation from standard input, and plays its part in that run. */
MUST_CHECK int far_end_serve(const struct host *host, struct error *err);
