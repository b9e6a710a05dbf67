#include "report/serve_http.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "output/exposition.h"

#if MHD_VERSION < 0x00097002
typedef int http_result;
#else
typedef enum MHD_Result http_result;
#endif

#define PLAIN_TEXT "text/plain; charset=utf-8"
enum { MOST_CONNECTIONS = 256, IDLE_TIMEOUT_S = 30 };

static const struct {
    const char *path, *type;
} routes[ROUTES] = {
    [ROUTE_PAGE] = {"/", "text/html; charset=utf-8"},
    [ROUTE_METRICS] = {"/metrics", EXPOSITION_CONTENT_TYPE},
    [ROUTE_VERSION] = {"/version", PLAIN_TEXT},
};

/* The library counts a response's users, so one serves any number of requests. */
struct document {
    struct MHD_Response *whole;
    struct MHD_Response *unchanged; /* for a client that has it already; NULL for a failure */
    char tag[24];
};

struct server {
    struct MHD_Daemon *daemon;
    char *url;
    bool loopback;
    struct strlist names;
    pthread_mutex_t lock; /* of the documents */
    struct document documents[ROUTES];
};

char *authority_split(const char *authority, const char **port)
{
    const char *colon = strchr(authority, ':');
    *port = NULL;
    if (authority[0] == '[') {
        const char *end = strchr(authority, ']');
        if (!end || (end[1] && end[1] != ':'))
            return NULL;
        *port = end[1] ? end + 2 : NULL;
        return xstrndup(authority + 1, (size_t)(end - authority - 1));
    }
    if (!colon || strchr(colon + 1, ':'))
        return xstrdup(authority);
    *port = colon + 1;
    return xstrndup(authority, (size_t)(colon - authority));
}

/* A foreign web page can point a name of its own at our address, and so read us through its
 * visitor's browser. It cannot do that with a bare address. The port is free, for tunnels. */
static bool is_our_name(const struct server *server, const char *authority)
{
    const char *port = NULL;
    AUTO(drop_memory) char *host = authority ? authority_split(authority, &port) : NULL;
    struct in6_addr address;
    if (!host || (port && port[strspn(port, "0123456789")]))
        return false;
    if (inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1)
        return true;
    if (str_ends(host, "."))
        host[strlen(host) - 1] = '\0';
    for (size_t i = 0; i < server->names.count; i++)
        if (strcasecmp(host, server->names.items[i]) == 0)
            return true;
    return false;
}

static struct MHD_Response *make_response(const char *type, const char *bytes, size_t length,
                                          const char *tag)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(length, (void *)bytes, MHD_RESPMEM_MUST_COPY);
    if (!response)
        abort(); /* out of memory */
    const char *headers[][2] = {{"Content-Type", type},
                                {"ETag", tag},
                                {"Allow", "GET, HEAD"},
                                {"Cache-Control", "no-cache"},
                                {"X-Content-Type-Options", "nosniff"},
                                {"Referrer-Policy", "no-referrer"}};
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    return response;
}

static http_result refuse(struct MHD_Connection *connection, unsigned status, const char *reason)
{
    struct MHD_Response *response = make_response(PLAIN_TEXT, reason, strlen(reason), NULL);
    http_result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static http_result send_document(struct server *server, enum route route,
                                 struct MHD_Connection *connection)
{
    const char *known = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "If-None-Match");
    const struct document *document = &server->documents[route];
    pthread_mutex_lock(&server->lock);
    bool unchanged = document->unchanged && known && strstr(known, document->tag);
    unsigned status = unchanged             ? MHD_HTTP_NOT_MODIFIED
                      : document->unchanged ? MHD_HTTP_OK
                                            : MHD_HTTP_SERVICE_UNAVAILABLE;
    http_result result =
        MHD_queue_response(connection, status, unchanged ? document->unchanged : document->whole);
    pthread_mutex_unlock(&server->lock);
    return result;
}

static http_result answer(void *context, struct MHD_Connection *connection, const char *path,
                          const char *method, const char *version, const char *upload,
                          size_t *upload_size, void **request)
{
    struct server *server = context;
    (void)version;
    (void)upload;
    if (!is_our_name(server, MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "This server does not go by that name. Use its address, or start "
                      "'rackdyno serve' with --allow-host NAME.\n");
    if (!str_equal(method, "GET") && !str_equal(method, "HEAD"))
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "This server is read-only.\n");
    /* An answer to the first call, before the request has ended, would close the connection. */
    if (!*request || *upload_size) {
        *request = server;
        *upload_size = 0;
        return MHD_YES;
    }
    for (int route = 0; route < ROUTES; route++)
        if (str_equal(path, routes[route].path))
            return send_document(server, (enum route)route, connection);
    return refuse(connection, MHD_HTTP_NOT_FOUND,
                  "There is no such page. The report is at /, and the metrics at /metrics.\n");
}

static void drop_document(struct document *document)
{
    if (document->whole)
        MHD_destroy_response(document->whole);
    if (document->unchanged)
        MHD_destroy_response(document->unchanged);
}

static void replace_document(struct server *server, enum route route, struct document document)
{
    pthread_mutex_lock(&server->lock);
    struct document old = server->documents[route];
    server->documents[route] = document;
    pthread_mutex_unlock(&server->lock);
    drop_document(&old);
}

void server_publish(struct server *server, enum route route, const struct text *body)
{
    struct document document = {0};
    snprintf(document.tag, sizeof document.tag, "\"%s\"",
             hash_hex(hash_bytes(HASH_START, text_str(body), body->length), 16).text);
    document.whole = make_response(routes[route].type, text_str(body), body->length, document.tag);
    document.unchanged = make_response(NULL, "", 0, document.tag);
    replace_document(server, route, document);
}

void server_withdraw(struct server *server, enum route route, const char *reason)
{
    AUTO(drop_memory) char *line = xformat("%s\n", reason);
    struct MHD_Response *response = make_response(PLAIN_TEXT, line, strlen(line), NULL);
    MHD_add_response_header(response, "Refresh", "5");
    replace_document(server, route, (struct document){.whole = response});
}

static void drop_addresses(struct addrinfo **addresses)
{
    if (*addresses)
        freeaddrinfo(*addresses);
}

/* Returns the socket. */
static int listen_on(const char *host, unsigned port, struct error *err)
{
    AUTO(drop_memory) char *service = xformat("%u", port);
    AUTO(drop_addresses) struct addrinfo *found = NULL;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int code = getaddrinfo(host, service, &hints, &found);
    if (code != 0) {
        error_set(err, ERR_INPUT, "cannot listen on '%s': %s", host, gai_strerror(code));
        return error_hint(err, "give an address of this machine, or 0.0.0.0 for all of them");
    }
    for (const struct addrinfo *at = found; at && code != EADDRINUSE; at = at->ai_next) {
        int fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
            bind(fd, at->ai_addr, at->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
            return fd;
        code = errno;
        drop_fd(&fd);
    }
    error_from_errno(err, code, "cannot listen on port %u of %s", port, host);
    if (code == EADDRINUSE || code == EACCES)
        return error_hint(err, "choose another with --port, or any free one with --port 0");
    return error_hint(err, "give an address of this machine, or 0.0.0.0 for all of them");
}

static void add_machine_names(struct strlist *names)
{
    char name[256] = "";
    AUTO(drop_addresses) struct addrinfo *found = NULL;
    if (gethostname(name, sizeof name - 1) < 0)
        return;
    strlist_add(names, name);
    strlist_adopt(names, xstrndup(name, strcspn(name, ".")));
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_flags = AI_CANONNAME}, &found) == 0 &&
        found->ai_canonname)
        strlist_add(names, found->ai_canonname);
}

static int learn_address(struct server *server, int fd, struct error *err)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return error_from_errno(err, errno, "cannot tell where the server listens");
    bool is_v6 = strchr(host, ':') != NULL;
    server->loopback = str_starts(host, "127.") || str_equal(host, "::1");
    server->url = xformat("http://%s%s%s:%s/", is_v6 ? "[" : "", host, is_v6 ? "]" : "", port);
    return 0;
}

int server_start(const char *host, unsigned port, const struct strlist *names, struct server **out,
                 struct error *err)
{
    AUTO(drop_server) struct server *server = xcalloc(1, sizeof *server);
    pthread_mutex_init(&server->lock, NULL);
    AUTO(drop_fd) int fd = listen_on(host, port, err);
    if (fd < 0 || learn_address(server, fd, err) < 0)
        return -1;
    strlist_add(&server->names, "localhost");
    strlist_add(&server->names, host);
    strlist_add_all(&server->names, names);
    if (!server->loopback)
        add_machine_names(&server->names);
    for (int route = 0; route < ROUTES; route++)
        server_withdraw(server, (enum route)route, "The workspace is still being read.");

    /* The library's thread inherits this mask, so that signals reach the caller's. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    server->daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, server,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S, MHD_OPTION_END);
    int code = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!server->daemon)
        return error_from_errno(err, code, "cannot start the server on %s", server->url);
    fd = -1;
    *out = TAKE(server);
    return 0;
}

void drop_server(struct server **server)
{
    AUTO(drop_memory) struct server *gone = TAKE(*server);
    if (!gone)
        return;
    if (gone->daemon)
        MHD_stop_daemon(gone->daemon);
    for (int route = 0; route < ROUTES; route++)
        drop_document(&gone->documents[route]);
    pthread_mutex_destroy(&gone->lock);
    drop_strlist(&gone->names);
    free(gone->url);
}

const char *server_url(const struct server *server)
{
    return server->url;
}

bool server_is_loopback(const struct server *server)
{
    return server->loopback;
}
