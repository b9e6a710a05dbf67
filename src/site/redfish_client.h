/* Getting resources from a Redfish service: logging in and out, links and pages. */
#pragma once

#include "base/http.h"
#include "site/credentials.h"

/* Starts as {0}. It outlives the client, so that a session that could not be closed is taken up
 * again: a BMC has only a few, and each retry would else leave one behind. */
struct redfish_ticket {
    char *header; /* with the token; NULL if there is no session */
    char *path;
};
void drop_redfish_ticket(struct redfish_ticket *ticket);

/* The caller fills in the first group. What that points to must outlive the client. */
struct redfish_client {
    const struct http_server *server;
    const struct credentials *credentials;
    struct redfish_ticket *ticket;
    int64_t timeout_ns; /* of each request */
    bool basic;         /* use no session; it is also set when the service offers none */

    int64_t deadline_mono_ns; /* while it is not 0, no request lasts beyond it */
    struct http_client *http;
    json_t *root;
};

/* Gets the service root, and logs in. Call redfish_disconnect() even if it fails. */
MUST_CHECK int redfish_connect(struct redfish_client *client, struct error *err);
/* Logs out. */
void redfish_disconnect(struct redfish_client *client);

/* Logs in again, once, if the session has ended. `*out` is NULL, which is no error, if `link` is
 * NULL or the service has no such resource. */
MUST_CHECK int redfish_get(struct redfish_client *client, const char *link, json_t **out,
                           struct error *err);
/* Adds the links of a collection's members, from all its pages. A missing one has none. */
MUST_CHECK int redfish_members(struct redfish_client *client, const char *link, struct strlist *out,
                               struct error *err);

/* Where the property `key` leads, or NULL. `resource` may be NULL. */
const char *redfish_link(const json_t *resource, const char *key);
/* The last part of a link, which is the resource's Id. The caller frees it. */
NEVER_NULL char *redfish_id(const char *link);
/* The one of `links` with that Id. If there is none, the error calls it a `what`, and names the
 * choices. */
MUST_CHECK int redfish_pick(const struct strlist *links, const char *what, const char *id,
                            const char **out, struct error *err);
