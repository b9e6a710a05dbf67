/* Thousands of HTTP requests to one server at once, on one thread, each reply handed over as it
 * comes. Connections are kept between requests. No redirect is followed. */
#pragma once

#include "base/http.h"

enum http_ending {
    HTTP_WHOLE,
    HTTP_UNREACHABLE,
    HTTP_TIMED_OUT,
    HTTP_UNTRUSTED, /* the server's certificate, or our file of authorities */
    HTTP_BROKEN,
};

/* It and what it points to must stay in place until it has ended, or the pool is dropped. */
struct http_call {
    const char *path;
    const char *json; /* the body of a POST, or NULL for a GET */
    int64_t timeout_ns;
    /* Gets each piece of the body, with `status` set. False ends the call as HTTP_BROKEN. */
    bool (*take)(struct http_call *call, const char *bytes, size_t length);

    long status; /* 0 until there is one */
    enum http_ending ending;
    char detail[256];  /* unless HTTP_WHOLE */
    bool same_machine; /* the connection's two ends were on this one */
};

struct http_pool;
/* Touches no network. `server` must outlive the pool. `secret_header` ("Name: value", or NULL) goes
 * with each call; for a server that may not have it, that is ERR_INPUT. The calling thread holds
 * SIGPIPE until it drops the pool. */
MUST_CHECK int http_pool_open(const struct http_server *server, const char *secret_header,
                              struct http_pool **out, struct error *err);
/* Cuts off the calls that are under way. */
void drop_http_pool(struct http_pool **variable);
MUST_CHECK int http_pool_start(struct http_pool *pool, struct http_call *call, struct error *err);
/* Does a round of what there is to do, waiting for some until `until_mono_ns` or a signal. Gives
 * the nanoseconds that it waited. */
int64_t http_pool_work(struct http_pool *pool, int64_t until_mono_ns);
/* The next call that has ended, or NULL. */
struct http_call *http_pool_ended(struct http_pool *pool);
