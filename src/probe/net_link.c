#include "probe/net_link.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/time.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/quantity.h"

/* A connection opens with the token and one byte: its place in the link. */
enum { HELLO_LENGTH = NET_TOKEN_LENGTH + 1 };
/* Connections that have not yet said who they are. One more pushes out the oldest. */
enum { LOBBY_SEATS = 128 };

void drop_net_link(struct net_link *link)
{
    for (size_t i = 0; i < link->count; i++)
        drop_fd(&link->fds[i]);
    link->count = 0;
}

static void link_init(struct net_link *link, const struct net_invitation *invitation)
{
    link->count = 1 + invitation->streams;
    link->timeout_ns = invitation->timeout_ns;
    for (size_t i = 0; i < link->count; i++)
        link->fds[i] = -1;
}

static bool prepare(const struct net_link *link, size_t place)
{
    int fd = link->fds[place];
    int at_once = place == 0;
    struct timeval limit = {link->timeout_ns / NS_PER_S, link->timeout_ns % NS_PER_S / NS_PER_US};
    return setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0 &&
           setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
           setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &at_once, sizeof at_once) == 0;
}

static bool bind_to(int fd, const struct net_address *address, const char *interface)
{
    /* An address alone leaves the way out to the routes. Before Linux 5.7 only root may insist. */
    if (interface[0])
        setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, interface, (socklen_t)strcspn(interface, ":"));
    return bind(fd, &address->any, net_address_size(address)) == 0;
}

int net_listen(struct net_invitation *invitation, struct error *err)
{
    struct net_address *address = &invitation->address;
    socklen_t size = sizeof *address;
    snprintf(invitation->token, sizeof invitation->token, "%s%s", hash_hex(random_fresh(), 16).text,
             hash_hex(random_fresh(), 16).text);
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && bind_to(fd, address, invitation->interface) && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, &address->any, &size) == 0)
        return fd;
    int code = errno;
    drop_fd(&fd);
    return error_from_errno(err, code, "cannot listen on %s", net_address_format(address).text);
}

struct guest {
    int fd;
    unsigned char hello[HELLO_LENGTH];
    size_t length;
};

struct lobby {
    struct guest seats[LOBBY_SEATS];
    size_t arrivals, admitted;
};

static void drop_lobby(struct lobby *lobby)
{
    for (size_t i = 0; i < LOBBY_SEATS; i++)
        drop_fd(&lobby->seats[i].fd);
}

/* Takes the same time wherever the difference is. */
static bool shows_token(const struct guest *guest, const char *token)
{
    unsigned difference = 0;
    for (size_t i = 0; i < NET_TOKEN_LENGTH; i++)
        difference |= (unsigned)(guest->hello[i] ^ (unsigned char)token[i]);
    return !difference;
}

/* True if the guest has thereby joined the link. Never blocks. */
static bool hear(struct guest *guest, const char *token, struct net_link *link)
{
    ssize_t got =
        recv(guest->fd, guest->hello + guest->length, HELLO_LENGTH - guest->length, MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN)
        return false;
    guest->length += got > 0 ? (size_t)got : 0;
    if (got > 0 && guest->length < HELLO_LENGTH)
        return false;
    size_t place = guest->hello[NET_TOKEN_LENGTH];
    if (got <= 0 || !shows_token(guest, token) || place >= link->count || link->fds[place] >= 0) {
        drop_fd(&guest->fd);
        return false;
    }
    link->fds[place] = guest->fd;
    guest->fd = -1;
    return true;
}

static void seat(struct lobby *lobby, int listener_fd)
{
    int fd = accept4(listener_fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return;
    struct guest *guest = &lobby->seats[lobby->arrivals++ % LOBBY_SEATS];
    drop_fd(&guest->fd);
    *guest = (struct guest){.fd = fd};
}

int net_link_accept(int listener_fd, const struct net_invitation *invitation, int lifeline_fd,
                    struct net_link *out, size_t *strangers, struct error *err)
{
    enum { LISTENER = LOBBY_SEATS, LIFELINE, WATCHES };
    int64_t deadline_ns = clock_mono_ns() + invitation->timeout_ns;
    AUTO(drop_lobby) struct lobby lobby = {0};
    for (size_t i = 0; i < LOBBY_SEATS; i++)
        lobby.seats[i].fd = -1;
    link_init(out, invitation);
    while (lobby.admitted < out->count) {
        struct pollfd watches[WATCHES] = {
            [LISTENER] = {.fd = listener_fd, .events = POLLIN}, [LIFELINE] = {.fd = lifeline_fd}};
        for (size_t i = 0; i < LOBBY_SEATS; i++)
            watches[i] = (struct pollfd){.fd = lobby.seats[i].fd, .events = POLLIN};
        int64_t left_ns = deadline_ns - clock_mono_ns();
        if (left_ns <= 0)
            return error_set(err, ERR_SYSTEM, "nothing with this run's token reached %s within %s",
                             net_address_format(&invitation->address).text,
                             format_duration(invitation->timeout_ns).text);
        if (poll(watches, WATCHES, (int)(left_ns / NS_PER_MS) + 1) < 0 && errno != EINTR)
            return error_from_errno(err, errno, "cannot wait for connections");
        if (watches[LIFELINE].revents)
            return error_set(err, ERR_SYSTEM, "the far end stopped before it had connected");
        for (size_t i = 0; i < LOBBY_SEATS; i++)
            if (watches[i].revents)
                lobby.admitted += hear(&lobby.seats[i], invitation->token, out);
        if (watches[LISTENER].revents)
            seat(&lobby, listener_fd);
    }
    *strangers = lobby.arrivals - lobby.admitted;
    for (size_t i = 0; i < out->count; i++)
        if (!prepare(out, i))
            return error_from_errno(err, errno, "cannot set up a connection");
    return 0;
}

int net_link_join(const struct net_invitation *invitation, const struct net_interface *from,
                  struct net_link *out, struct error *err)
{
    const struct net_address *to = &invitation->address;
    unsigned char hello[HELLO_LENGTH];
    memcpy(hello, invitation->token, NET_TOKEN_LENGTH);
    link_init(out, invitation);
    for (size_t i = 0; i < out->count; i++) {
        int fd = out->fds[i] = socket(to->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        hello[NET_TOKEN_LENGTH] = (unsigned char)i;
        if (fd < 0 || !prepare(out, i) || !bind_to(fd, &from->address, invitation->interface) ||
            connect(fd, &to->any, net_address_size(to)) < 0 ||
            send(fd, hello, sizeof hello, MSG_NOSIGNAL) != sizeof hello)
            return error_from_errno(err, errno == EINPROGRESS ? ETIMEDOUT : errno,
                                    "cannot connect from %s to %s port %u", from->name,
                                    net_address_format(to).text, net_address_port(to));
    }
    return 0;
}

int net_link_failure(const struct net_link *link, int code, struct error *err)
{
    if (code == EAGAIN)
        return error_set(err, ERR_SYSTEM, "the other end stalled for %s",
                         format_duration(link->timeout_ns).text);
    if (code == 0 || code == EPIPE || code == ECONNRESET || code == ENOTCONN)
        return error_set(err, ERR_SYSTEM, "the other end closed the connection");
    return error_from_errno(err, code, "the connection failed");
}

int net_link_send(const struct net_link *link, const void *bytes, size_t length, struct error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent = send(link->fds[0], (const char *)bytes + done, length - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return net_link_failure(link, errno, err);
        done += sent > 0 ? (size_t)sent : 0;
    }
    return 0;
}

int net_link_receive(const struct net_link *link, void *bytes, size_t length, struct error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = recv(link->fds[0], (char *)bytes + done, length - done, 0);
        if (got == 0 || (got < 0 && errno != EINTR))
            return net_link_failure(link, got ? errno : 0, err);
        done += got > 0 ? (size_t)got : 0;
    }
    return 0;
}
