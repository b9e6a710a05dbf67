#include "probe/net_traffic.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

#include "base/background.h"
#include "base/clock.h"
#include "base/hash.h"

/* Large enough to make system calls cheap, and small enough to stay in a level 2 cache. */
#define CHUNK_BYTES ((size_t)128 << 10)
/* One read in so many is copied and compared. The kernel counts and drops the others, so that the
 * speed of a core's copying does not hide that of the link. */
enum { CHECK_EVERY = 16 };

/* Pings count from 1. */
enum { LAST_PING = 0, READY = 1 };

static int send_number(const struct net_link *link, uint64_t number, struct error *err)
{
    uint64_t wire = htobe64(number);
    return net_link_send(link, &wire, sizeof wire, err);
}

static int receive_number(const struct net_link *link, uint64_t *number, struct error *err)
{
    uint64_t wire = 0;
    int status = net_link_receive(link, &wire, sizeof wire, err);
    *number = be64toh(wire);
    return status;
}

int net_ping(const struct net_link *link, int64_t duration_ns, struct histogram *round_trips,
             struct error *err)
{
    int64_t end_ns = clock_mono_ns() + duration_ns;
    for (uint64_t number = 1;; number++) {
        uint64_t echo;
        int64_t sent_ns = clock_mono_ns();
        if (send_number(link, number, err) < 0 || receive_number(link, &echo, err) < 0)
            return -1;
        int64_t now_ns = clock_mono_ns();
        if (echo != number)
            return error_set(err, ERR_SYSTEM, "a message came back changed");
        histogram_add(round_trips, now_ns - sent_ns);
        if (now_ns >= end_ns)
            return send_number(link, LAST_PING, err);
    }
}

int net_echo(const struct net_link *link, int64_t duration_ns, struct error *err)
{
    int64_t deadline_ns = clock_mono_ns() + duration_ns + link->timeout_ns;
    while (clock_mono_ns() < deadline_ns) {
        uint64_t number;
        if (receive_number(link, &number, err) < 0)
            return -1;
        if (number == LAST_PING)
            return 0;
        if (send_number(link, number, err) < 0)
            return -1;
    }
    return net_link_failure(link, EAGAIN, err);
}

struct stream {
    pthread_t thread;
    int fd;
    const char *noise; /* CHUNK_BYTES, which the stream repeats */
    int64_t end_ns;
    uint64_t bytes;
    bool wrong;
    int code; /* an errno value, or 0 */
};

static void *pour_stream(void *argument)
{
    struct stream *stream = argument;
    while (!stream->code && (!stream->bytes || clock_mono_ns() < stream->end_ns)) {
        size_t at = stream->bytes % CHUNK_BYTES;
        ssize_t sent = send(stream->fd, stream->noise + at, CHUNK_BYTES - at, MSG_NOSIGNAL);
        if (sent >= 0)
            stream->bytes += (uint64_t)sent;
        else if (errno != EINTR)
            stream->code = errno;
    }
    if (!stream->code && shutdown(stream->fd, SHUT_WR) < 0)
        stream->code = errno;
    return NULL;
}

static void *drain_stream(void *argument)
{
    struct stream *stream = argument;
    AUTO(drop_memory) char *buffer = xcalloc(1, CHUNK_BYTES);
    for (uint64_t reads = 0; clock_mono_ns() < stream->end_ns; reads++) {
        bool check = reads % CHECK_EVERY == 0;
        size_t at = stream->bytes % CHUNK_BYTES;
        ssize_t got = check ? recv(stream->fd, buffer, CHUNK_BYTES - at, 0)
                            : recv(stream->fd, buffer, CHUNK_BYTES, MSG_TRUNC);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0) {
            stream->code = got ? errno : 0;
            return NULL;
        }
        stream->wrong |= check && memcmp(buffer, stream->noise + at, (size_t)got) != 0;
        stream->bytes += (uint64_t)got;
    }
    stream->code = EAGAIN;
    return NULL;
}

/* The same at both ends. */
static char *noise_new(void)
{
    uint64_t state = 0;
    uint64_t *words = xcalloc(1, CHUNK_BYTES);
    for (size_t i = 0; i < CHUNK_BYTES / sizeof *words; i++)
        words[i] = htole64(random_next(&state));
    return (char *)words;
}

static int run_streams(const struct net_link *link, void *(*work)(void *), const char *noise,
                       int64_t end_ns, struct net_flow *flow, struct error *err)
{
    struct stream streams[NET_MAX_STREAMS];
    size_t started = 0;
    int status = 0;
    while (status == 0 && started + 1 < link->count) {
        struct stream *stream = &streams[started];
        *stream = (struct stream){.fd = link->fds[started + 1], .noise = noise, .end_ns = end_ns};
        status = background_start(work, stream, &stream->thread, err);
        started += status == 0;
    }
    *flow = (struct net_flow){0};
    for (size_t i = 0; i < started; i++) {
        /* After a failure, the rest need not run their course. */
        if (status < 0)
            shutdown(streams[i].fd, SHUT_RDWR);
        pthread_join(streams[i].thread, NULL);
        flow->bytes += streams[i].bytes;
        flow->wrong |= streams[i].wrong;
        if (status == 0 && streams[i].code)
            status = net_link_failure(link, streams[i].code, err);
    }
    return status;
}

int net_pour(const struct net_link *link, int64_t duration_ns, struct net_flow *out,
             struct error *err)
{
    AUTO(drop_memory) char *noise = noise_new();
    uint64_t ready;
    uint64_t elapsed_ns;
    uint64_t wrong;
    if (send_number(link, READY, err) < 0 || receive_number(link, &ready, err) < 0 ||
        run_streams(link, pour_stream, noise, clock_mono_ns() + duration_ns, out, err) < 0 ||
        send_number(link, out->bytes, err) < 0 || receive_number(link, &out->bytes, err) < 0 ||
        receive_number(link, &elapsed_ns, err) < 0 || receive_number(link, &wrong, err) < 0)
        return -1;
    out->elapsed_ns = (int64_t)elapsed_ns;
    out->wrong = wrong;
    return 0;
}

int net_drain(const struct net_link *link, int64_t duration_ns, struct net_flow *out,
              struct error *err)
{
    AUTO(drop_memory) char *noise = noise_new();
    uint64_t ready;
    if (receive_number(link, &ready, err) < 0)
        return -1;
    /* The sender waits for our word, so no byte can be in a buffer before the clock starts. */
    int64_t start_ns = clock_mono_ns();
    int64_t deadline_ns = start_ns + duration_ns + link->timeout_ns;
    if (send_number(link, READY, err) < 0 ||
        run_streams(link, drain_stream, noise, deadline_ns, out, err) < 0)
        return -1;
    out->elapsed_ns = clock_mono_ns() - start_ns;
    /* A sender that dies also ends its streams, but it does not then give its count. */
    uint64_t sent_bytes;
    if (receive_number(link, &sent_bytes, err) < 0)
        return -1;
    out->wrong |= sent_bytes != out->bytes;
    if (send_number(link, out->bytes, err) < 0 ||
        send_number(link, (uint64_t)out->elapsed_ns, err) < 0)
        return -1;
    return send_number(link, out->wrong, err);
}
