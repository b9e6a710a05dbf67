/* A small HTTP server that hands out documents from memory, on a thread of its own. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"
#include "base/text.h"

/* In the order in which they are made. */
enum route { ROUTE_METRICS, ROUTE_PAGE, ROUTE_VERSION, ROUTES };

struct server;

/* Listens on `host`, an address or a name; a `port` of 0 takes any free one. It answers requests
 * that call it by an address, "localhost", `host` or one of `names`, and for a `host` that is not
 * loopback by the machine's name. Every route gives 503 until something is published on it. */
MUST_CHECK int server_start(const char *host, unsigned port, const struct strlist *names,
                            struct server **out, struct error *err);
/* Closes every connection. */
void drop_server(struct server **server);

/* "http://127.0.0.1:9466/". */
NEVER_NULL const char *server_url(const struct server *server);
bool server_is_loopback(const struct server *server);

/* Replaces the route's document by a copy of `body`. Transfers under way finish with the old. */
void server_publish(struct server *server, enum route route, const struct text *body);
/* Has the route answer 503 with this reason. */
void server_withdraw(struct server *server, enum route route, const char *reason);

/* Splits "HOST", "HOST:PORT", "[V6]:PORT" or a bare IPv6 address. `*port` points into `authority`,
 * and is NULL if there is none. Gives the host for the caller to free, or NULL if it is malformed.
 */
char *authority_split(const char *authority, const char **port);
