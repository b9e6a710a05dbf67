/* A blocking HTTP client for one server. Whatever a link or a redirect says, it talks to no other,
 * so credentials cannot stray. The connection is kept between requests. */
#pragma once

#include "base/fields.h"
#include "base/http_url.h"

/* Starts as {0}, which is the safe choice of each. */
struct http_server {
    struct http_url url;
    char *ca_file; /* trusted in place of the system's authorities */
    /* Passes over the system's folder of authorities. Only then does libcurl keep their file for
     * all of a client's connections, instead of reading it for each, which takes tens of ms. */
    bool ca_bundle_only;
    bool skip_tls_verification;
    bool allow_plain_credentials; /* over http */
    bool use_proxy;               /* the one that http_proxy or https_proxy names */
};
void drop_http_server(struct http_server *server);
/* Reads the keys "url", "ca_file", "verify_tls", "credentials_over_http" and "use_proxy". */
void http_server_read(struct fields *fields, const char *folder, struct http_server *out);
/* ERR_INPUT unless credentials may go to the server, and `secret_header`, if any, is one line. */
MUST_CHECK int http_server_check_secret(const struct http_server *server, const char *secret_header,
                                        struct error *err);

struct http_request {
    const char *method;          /* NULL for GET */
    const char *link;            /* as http_url_follow() takes it */
    const char *json;            /* the body, or NULL */
    bool json_is_secret;         /* it counts as credentials, as the next two lines always do */
    const char *user, *password; /* Basic authentication, unless `user` is NULL */
    const char *secret_header;   /* "Name: value", or NULL */
    int64_t timeout_ns;          /* for all of it, redirects included */
    size_t limit_bytes;          /* of the reply's body */
};

/* Starts as {0}. */
struct http_reply {
    long status;
    struct strlist headers;
    struct text body;
    bool timed_out, too_large; /* why http_send() failed, if for one of these */
};
void drop_http_reply(struct http_reply *reply);
/* NULL if there is none. The case of `name` does not matter. */
const char *http_header(const struct http_reply *reply, const char *name);

struct http_client;
/* Touches no network. `server` must outlive the client, which serves one thread at a time. */
MUST_CHECK int http_open(const struct http_server *server, struct http_client **out,
                         struct error *err);
void drop_http_client(struct http_client **client);
/* Replaces `*reply`, and succeeds whatever its status. Credentials for a server that may not have
 * them are ERR_INPUT, and nothing is sent. No error holds a secret. */
MUST_CHECK int http_send(struct http_client *client, const struct http_request *request,
                         struct http_reply *reply, struct error *err);
