#include "governor/local_get.h"

#include <ctype.h>
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"

enum { LINE_MOST_BYTES = 8192, READ_BYTES = 65536 };

struct exchange {
    int fd;
    int64_t deadline_mono_ns;
    size_t limit_bytes, received_bytes;
    bool closed;
    struct error *err;
    char *next, *end; /* of what has been received and not yet used */
    char *buffer;     /* of READ_BYTES; apart, so that it is not zeroed for each page */
};

static const struct place {
    const char *origin;
    bool ipv4, ipv6;
} places[] = {{"http://127.0.0.1", true, false},
              {"http://[::1]", false, true},
              {"http://localhost", true, true}};

static const struct place *find_place(const struct http_url *url)
{
    for (const struct place *place = places; place < places + COUNT_OF(places); place++)
        if (str_starts(url->origin, place->origin) &&
            strchr(":", url->origin[strlen(place->origin)]))
            return place;
    return NULL;
}

bool local_get_suits(const struct http_url *url)
{
    return find_place(url) != NULL;
}

static int await(const struct exchange *self, short event)
{
    int64_t left_ms = (self->deadline_mono_ns - clock_mono_ns()) / NS_PER_MS;
    if (left_ms > 0 && poll(&(struct pollfd){self->fd, event, 0}, 1, (int)left_ms) > 0)
        return 0;
    return error_set(self->err, ERR_UNAVAILABLE, "timed out");
}

static int connect_to(struct exchange *self, const struct sockaddr *address, socklen_t size)
{
    drop_fd(&self->fd);
    self->fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int code = self->fd < 0 || connect(self->fd, address, size) < 0 ? errno : 0;
    if (code == EINPROGRESS) {
        if (await(self, POLLOUT) < 0)
            return -1;
        getsockopt(self->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    }
    return code ? error_from_errno(self->err, code, "cannot connect") : 0;
}

static int open_connection(struct exchange *self, const struct http_url *url)
{
    const struct place *place = find_place(url);
    const char *colon = url->origin + strlen(place->origin);
    uint16_t port = htons(*colon ? (uint16_t)strtoul(colon + 1, NULL, 10) : 80);
    struct sockaddr_in ipv4 = {
        .sin_family = AF_INET, .sin_port = port, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in6 ipv6 = {
        .sin6_family = AF_INET6, .sin6_port = port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    if (place->ipv4 && connect_to(self, (struct sockaddr *)&ipv4, sizeof ipv4) == 0)
        return 0;
    return place->ipv6 ? connect_to(self, (struct sockaddr *)&ipv6, sizeof ipv6) : -1;
}

/* Leaves at least one byte to use. */
static int fill(struct exchange *self)
{
    while (self->next == self->end) {
        if (await(self, POLLIN) < 0)
            return -1;
        ssize_t count = recv(self->fd, self->buffer, READ_BYTES, 0);
        if (count < 0 && errno == EAGAIN)
            continue;
        self->closed = count == 0;
        if (count <= 0)
            return error_set(self->err, ERR_UNAVAILABLE, "it hung up before the reply's end");
        self->next = self->buffer;
        self->end = self->buffer + count;
        self->received_bytes += (size_t)count;
        if (self->received_bytes > self->limit_bytes)
            return error_set(self->err, ERR_SYSTEM, "the reply is over %zu bytes",
                             self->limit_bytes);
    }
    return 0;
}

static int not_http(const struct exchange *self)
{
    return error_set(self->err, ERR_SYSTEM, "the reply is not HTTP");
}

static int read_line(struct exchange *self, char line[LINE_MOST_BYTES])
{
    for (size_t length = 0; length < LINE_MOST_BYTES; length++) {
        if (fill(self) < 0)
            return -1;
        line[length] = *self->next++;
        if (line[length] == '\n') {
            line[length - (length && line[length - 1] == '\r')] = '\0';
            return 0;
        }
    }
    return not_http(self);
}

static int read_bytes(struct exchange *self, size_t count, struct text *body)
{
    while (count) {
        if (fill(self) < 0)
            return -1;
        size_t ready = (size_t)(self->end - self->next);
        ready = ready < count ? ready : count;
        text_add_bytes(body, self->next, ready);
        self->next += ready;
        count -= ready;
    }
    return 0;
}

static int read_chunks(struct exchange *self, struct text *body)
{
    char line[LINE_MOST_BYTES];
    for (size_t size = 1; size;) {
        if (read_line(self, line) < 0)
            return -1;
        if (!isxdigit((unsigned char)line[0]))
            return not_http(self);
        size = strtoul(line, NULL, 16);
        if (read_bytes(self, size, body) < 0)
            return -1;
        /* Trailers may follow the last chunk. */
        do {
            if (read_line(self, line) < 0)
                return -1;
        } while (line[0] && !size);
        if (line[0])
            return not_http(self);
    }
    return 0;
}

static int read_reply(struct exchange *self, struct http_reply *reply)
{
    static const char length_header[] = "Content-Length:", coding_header[] = "Transfer-Encoding:";
    char line[LINE_MOST_BYTES];
    size_t length = SIZE_MAX;
    bool chunked = false;
    if (read_line(self, line) < 0)
        return -1;
    const char *status = strchr(line, ' ');
    if (!str_starts(line, "HTTP/1.") || !status)
        return not_http(self);
    reply->status = strtol(status, NULL, 10);
    while (line[0]) {
        if (read_line(self, line) < 0)
            return -1;
        if (strncasecmp(line, length_header, strlen(length_header)) == 0)
            length = strtoul(line + strlen(length_header), NULL, 10);
        chunked |= strncasecmp(line, coding_header, strlen(coding_header)) == 0;
    }
    if (chunked)
        return read_chunks(self, &reply->body);
    /* With no length, it ends with the connection. */
    return read_bytes(self, length, &reply->body) == 0 || (length == SIZE_MAX && self->closed) ? 0
                                                                                               : -1;
}

static int ask(struct exchange *self, const char *message, struct http_reply *reply)
{
    if (send(self->fd, message, strlen(message), MSG_NOSIGNAL) != (ssize_t)strlen(message))
        return error_set(self->err, ERR_UNAVAILABLE, "it takes no request");
    return read_reply(self, reply);
}

int local_get(int *fd, const struct http_url *url, const struct http_request *request,
              struct http_reply *reply, struct error *err)
{
    char buffer[READ_BYTES];
    struct exchange self = {.fd = *fd,
                            .buffer = buffer,
                            .deadline_mono_ns = clock_mono_ns() + request->timeout_ns,
                            .limit_bytes = request->limit_bytes,
                            .err = err};
    const char *secret = request->secret_header;
    AUTO(drop_memory) char *message = xformat(
        "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: rackdyno/" RACKDYNO_VERSION "\r\n%s%s\r\n",
        url->path, url->origin + strlen("http://"), secret ? secret : "", secret ? "\r\n" : "");
    drop_http_reply(reply);
    int result = self.fd < 0 ? -1 : ask(&self, message, reply);
    /* A server may close a kept connection at any time. */
    if (result < 0 && !self.received_bytes) {
        self.closed = false;
        result = open_connection(&self, url) < 0 ? -1 : ask(&self, message, reply);
    }
    if (result < 0 || self.closed || self.next != self.end)
        drop_fd(&self.fd);
    *fd = self.fd;
    return result < 0 ? error_wrap(err, "%s", url->origin) : 0;
}
