/* The part of URL syntax that talking to one HTTP server needs. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Starts as {0}. */
struct http_url {
    char *origin; /* "https://bmc7:8443", in lower case, and without the port if it is the usual */
    char *path;   /* starts with '/', and has the query but not the fragment */
    bool secure;  /* https */
};
void drop_http_url(struct http_url *url);

/* Takes only http and https, and no user or password. An error is ERR_INPUT, and never quotes
 * `text`, which may hold a secret. */
MUST_CHECK int http_url_parse(const char *text, struct http_url *out, struct error *err);
/* The path on `base`'s server that `link` names, for the caller to free. `link` is a path from the
 * root or a whole URL. One that leads to another scheme, host or port is ERR_SYSTEM. */
MUST_CHECK int http_url_follow(const struct http_url *base, const char *link, char **path,
                               struct error *err);
/* Adds `value` as it must be written in a query. */
void http_url_add_escaped(struct text *url, const char *value);
