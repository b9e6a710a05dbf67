/* The SNMP back end: one event loop, with a socket for each meter. */
#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "site/snmp_address.h"
#include "site/snmp_talk.h"

/* UDP loses packets, so each is sent up to this often within the time-out. */
enum { SENDS = 3, LARGEST_PACKET = 65536, MOST_PACKETS_AT_ONCE = 16 };
#define LOOKUP_CHECK_NS (10 * NS_PER_MS)
#define LOOKUP_LIMIT_NS (30 * NS_PER_S)
#define STOP_CHECK_NS (100 * NS_PER_MS)

struct link {
    struct watch *watch;
    struct snmp_talk talk;
    struct snmp_peer *peer;
    unsigned credentials_version; /* of the peer */
    struct snmp_address address;
    int fd;
    enum { LINK_IDLE, LINK_LOOKING_UP, LINK_ASKING, LINK_OVER } phase;
    int64_t wake_mono_ns, lookup_limit_mono_ns;
    struct text packet;
    int sends;
};

struct loop {
    struct link *links;
    size_t count, over;
    int epoll_fd;
    int64_t wake_mono_ns; /* no link wakes before this */
    struct snmp_keys keys;
    struct snmp_reply reply;
    unsigned char buffer[LARGEST_PACKET];
};

static void wake_at(struct loop *loop, struct link *link, int64_t mono_ns)
{
    link->wake_mono_ns = mono_ns;
    loop->wake_mono_ns = mono_ns < loop->wake_mono_ns ? mono_ns : loop->wake_mono_ns;
}

static void rest(struct loop *loop, struct link *link)
{
    bool over = watch_over(link->watch);
    link->phase = over ? LINK_OVER : LINK_IDLE;
    loop->over += over;
    wake_at(loop, link, over ? INT64_MAX : link->watch->due_mono_ns);
}

static void fail(struct loop *loop, struct link *link, const struct error *err)
{
    /* Closing is not enough while a child that another thread is starting has a copy. */
    if (link->fd >= 0)
        epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, link->fd, NULL);
    drop_fd(&link->fd);
    if (link->peer)
        snmp_peer_forget(link->peer);
    watch_end(link->watch, instant_now(), err);
    rest(loop, link);
}

static int network_error(const struct link *link, int code, struct error *err)
{
    const struct snmp_config *config = link->watch->meter->config;
    error_from_errno(err, code, "cannot reach %s, port %lld", config->host,
                     (long long)config->port);
    /* A firewall's refusal is not the meter's, which would be retried only slowly. */
    err->kind = ERR_UNAVAILABLE;
    return error_hint(err, "%s",
                      code == ECONNREFUSED
                          ? "nothing listens there: turn SNMP on, or check the port"
                      : code == EMFILE ? "each meter needs a socket: raise 'ulimit -Hn'"
                                       : "check its address and the network");
}

static int send_packet(struct loop *loop, struct link *link, struct error *err)
{
    link->phase = LINK_ASKING;
    link->sends++;
    wake_at(loop, link, clock_mono_ns() + link->watch->meter->timeout_ns / SENDS);
    /* A full queue is as a lost packet. */
    if (send(link->fd, link->packet.data, link->packet.length, 0) < 0 && errno != EAGAIN &&
        errno != ENOBUFS)
        return network_error(link, errno, err);
    return 0;
}

/* Sends the poll's next question, or ends the poll. */
static int go_on(struct loop *loop, struct link *link, struct error *err)
{
    struct snmp_request request;
    if (snmp_talk_question(&link->talk, &request)) {
        link->sends = 0;
        return snmp_encode(link->peer, &request, &link->packet, err) < 0
                   ? -1
                   : send_packet(loop, link, err);
    }
    struct instant now = instant_now();
    if (snmp_talk_finish(&link->talk, now, err) < 0)
        return -1;
    watch_end(link->watch, now, NULL);
    rest(loop, link);
    return 0;
}

/* Being connected, the socket hears no one else, and learns of a closed port at once. */
static int open_socket(struct loop *loop, struct link *link, struct error *err)
{
    const struct sockaddr *address = (const struct sockaddr *)&link->address.storage;
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = link};
    link->fd = socket(address->sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (link->fd < 0 || connect(link->fd, address, link->address.length) < 0 ||
        epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, link->fd, &event) < 0)
        return network_error(link, errno, err);
    return 0;
}

static int await_address(struct loop *loop, struct link *link, struct error *err)
{
    const struct snmp_config *config = link->watch->meter->config;
    int64_t now_ns = clock_mono_ns();
    if (snmp_address_collect(&link->address, err) < 0)
        return -1;
    if (link->address.length)
        return open_socket(loop, link, err) < 0 ? -1 : go_on(loop, link, err);
    if (now_ns >= link->lookup_limit_mono_ns || watch_over(link->watch)) {
        error_set(err, ERR_UNAVAILABLE, "no answer from the name server for '%s'", config->host);
        return error_hint(err, "give its address instead");
    }
    link->phase = LINK_LOOKING_UP;
    wake_at(loop, link, now_ns + LOOKUP_CHECK_NS);
    return 0;
}

static int begin_poll(struct loop *loop, struct link *link, struct error *err)
{
    struct watch *watch = link->watch;
    const struct snmp_config *config = watch->meter->config;
    struct instant now = instant_now();
    if (watch_over(watch) || !watch_begin(watch, now)) {
        rest(loop, link);
        return 0;
    }
    if (link->credentials_version != watch->credentials_version)
        drop_snmp_peer(&link->peer);
    link->credentials_version = watch->credentials_version;
    if (!link->peer &&
        snmp_peer_new(config, &watch->credentials, &loop->keys, &link->peer, err) < 0)
        return -1;
    snmp_talk_begin(&link->talk, now);
    if (link->fd >= 0)
        return go_on(loop, link, err);
    /* The address may have changed. The old one serves until the name server has answered. */
    link->lookup_limit_mono_ns = now.mono_ns + LOOKUP_LIMIT_NS;
    if (snmp_address_collect(&link->address, err) < 0 ||
        snmp_address_look_up(&link->address, config->host, config->port, err) < 0)
        return -1;
    return await_address(loop, link, err);
}

static int wake(struct loop *loop, struct link *link, struct error *err)
{
    const struct site_meter *meter = link->watch->meter;
    if (link->phase == LINK_IDLE)
        return begin_poll(loop, link, err);
    if (link->phase == LINK_LOOKING_UP)
        return await_address(loop, link, err);
    if (link->sends < SENDS)
        return send_packet(loop, link, err);
    error_set(err, ERR_UNAVAILABLE, "timed out: no answer from %s in %s", meter->address,
              format_duration(meter->timeout_ns).text);
    return error_hint(err, "%s", snmp_peer_silence_hint(link->peer));
}

static int receive(struct loop *loop, struct link *link, struct error *err)
{
    for (int i = 0; i < MOST_PACKETS_AT_ONCE; i++) {
        ssize_t length = recv(link->fd, loop->buffer, sizeof loop->buffer, 0);
        if (length < 0)
            return errno == EAGAIN || link->phase != LINK_ASKING ? 0
                                                                 : network_error(link, errno, err);
        enum snmp_outcome outcome =
            link->phase == LINK_ASKING
                ? snmp_decode(link->peer, loop->buffer, (size_t)length, &loop->reply, err)
                : SNMP_STRAY;
        if (outcome == SNMP_FAILED ||
            (outcome == SNMP_ANSWERED &&
             snmp_talk_hear(&link->talk, &loop->reply, instant_now(), err) < 0))
            return -1;
        if (outcome != SNMP_STRAY)
            return go_on(loop, link, err);
    }
    return 0;
}

static void wake_those_due(struct loop *loop, bool stopping)
{
    int64_t now_ns = clock_mono_ns();
    if (now_ns < loop->wake_mono_ns && !stopping)
        return;
    loop->wake_mono_ns = INT64_MAX;
    for (size_t i = 0; i < loop->count; i++) {
        struct link *link = &loop->links[i];
        struct error err;
        if (link->wake_mono_ns > now_ns && !(stopping && link->phase == LINK_IDLE))
            wake_at(loop, link, link->wake_mono_ns);
        else if (wake(loop, link, &err) < 0)
            fail(loop, link, &err);
    }
}

static void run(struct loop *loop)
{
    AUTO(drop_memory) struct epoll_event *events = xcalloc(loop->count, sizeof *events);
    struct bell *stop = &loop->links[0].watch->inbox->stop;
    for (wake_those_due(loop, false); loop->over < loop->count;
         wake_those_due(loop, bell_rings(stop))) {
        int64_t wait_ns = loop->wake_mono_ns - clock_mono_ns();
        wait_ns = wait_ns < 0 ? 0 : wait_ns > STOP_CHECK_NS ? STOP_CHECK_NS : wait_ns;
        int ready = epoll_wait(loop->epoll_fd, events, (int)loop->count,
                               (int)((wait_ns + NS_PER_MS - 1) / NS_PER_MS));
        for (int i = 0; i < ready; i++) {
            struct link *link = events[i].data.ptr;
            struct error err;
            if (link->fd >= 0 && receive(loop, link, &err) < 0)
                fail(loop, link, &err);
        }
    }
}

static void serve(struct watch *const *watches, size_t count)
{
    AUTO(drop_memory) struct loop *loop = xcalloc(1, sizeof *loop);
    AUTO(drop_memory) struct link *links = xcalloc(count, sizeof *links);
    AUTO(drop_fd) int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    struct error err;
    if (epoll_fd < 0) {
        error_from_errno(&err, errno, "cannot wait for SNMP answers");
        for (size_t i = 0; i < count; i++)
            if (watch_begin(watches[i], instant_now()))
                watch_end(watches[i], instant_now(), &err);
        return;
    }
    loop->links = links;
    loop->count = count;
    loop->epoll_fd = epoll_fd;
    for (size_t i = 0; i < count; i++)
        links[i] = (struct link){.watch = watches[i], .talk = {.watch = watches[i]}, .fd = -1};
    run(loop);
    for (size_t i = 0; i < count; i++) {
        drop_snmp_talk(&links[i].talk);
        drop_snmp_peer(&links[i].peer);
        drop_snmp_address(&links[i].address);
        drop_fd(&links[i].fd);
        drop_text(&links[i].packet);
    }
    drop_snmp_keys(&loop->keys);
}

const struct poller_ops snmp_poller = {
    .name = "snmp",
    .interval_ns = NS_PER_S,
    .timeout_ns = 2 * NS_PER_S,
    .read_config = snmp_read_config,
    .drop_config = snmp_drop_config,
    .check_part = snmp_check_part,
    .serve = serve,
};
