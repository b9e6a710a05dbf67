/* A plain GET from a server on this host, over a connection that is kept. libcurl would do it, but
 * with the TLS libraries that it loads it takes more memory than the governor may have in all. */
#pragma once

#include "base/http.h"

/* Whether it is unencrypted, and on 127.0.0.1, ::1 or localhost. */
bool local_get_suits(const struct http_url *url);
/* As http_send(), but it takes only the request's `secret_header` and limits, gives no headers and
 * follows no redirect. `*fd` is the connection: -1 at first, and for the caller to close. */
MUST_CHECK int local_get(int *fd, const struct http_url *url, const struct http_request *request,
                         struct http_reply *reply, struct error *err);
