/* What every use of libcurl shares. */
#pragma once

#include <signal.h>

#include "base/curl_library.h"
#include "base/http.h"

/* A handle that follows `server`'s rules on certificates and proxies, or NULL. */
CURL *curl_handle_new(const struct curl_library *curl, const struct http_server *server);

/* Writing to a TLS connection that the server has closed raises SIGPIPE, unless that is held. */
sigset_t sigpipe_hold(void);
void sigpipe_release(const sigset_t *before);
