#include "base/http.h"

#include <string.h>

#include "base/clock.h"
#include "base/curl_handle.h"
#include "base/file.h"
#include "base/quantity.h"

enum { MOST_REDIRECTS = 5, MOST_HEADERS = 500 };

struct http_client {
    const struct http_server *server;
    const struct curl_library *curl;
    CURL *handle;
    char detail[CURL_ERROR_SIZE];
    struct http_reply *reply; /* of the request under way */
    size_t limit_bytes;
};

void drop_http_server(struct http_server *server)
{
    drop_http_url(&server->url);
    free(server->ca_file);
    *server = (struct http_server){0};
}

void http_server_read(struct fields *fields, const char *folder, struct http_server *out)
{
    const char *url = NULL;
    const char *ca_file = NULL;
    bool verify = true;
    field_text(fields, "url", &url);
    field_text(fields, "ca_file", &ca_file);
    field_bool(fields, "verify_tls", &verify);
    field_bool(fields, "credentials_over_http", &out->allow_plain_credentials);
    field_bool(fields, "use_proxy", &out->use_proxy);
    out->skip_tls_verification = !verify;
    out->ca_file = ca_file ? path_join(folder, ca_file) : NULL;

    struct error cause;
    if (!url)
        field_fail(fields, NULL, "add one, such as \"url\": \"https://name\"", "has no \"url\"");
    else if (http_url_parse(url, &out->url, &cause) < 0)
        field_fail_with(fields, "url", &cause);
    else if (strchr(out->url.path, '?'))
        field_fail(fields, "url", "leave out the '?' and what follows it", "must have no query");
    else if (ca_file && (!verify || !out->url.secure))
        field_fail(fields, "ca_file", "leave it out, or use https with verification",
                   "would not be used");
}

int http_server_check_secret(const struct http_server *server, const char *secret_header,
                             struct error *err)
{
    if (!server->url.secure && !server->allow_plain_credentials) {
        error_set(err, ERR_INPUT, "will not send credentials to %s unencrypted",
                  server->url.origin);
        return error_hint(err, "use https, or allow it with \"credentials_over_http\": true");
    }
    if (secret_header && strpbrk(secret_header, "\r\n"))
        return error_set(err, ERR_INPUT, "the token for %s holds a line break", server->url.origin);
    return 0;
}

void drop_http_reply(struct http_reply *reply)
{
    drop_strlist(&reply->headers);
    drop_text(&reply->body);
    *reply = (struct http_reply){0};
}

const char *http_header(const struct http_reply *reply, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < reply->headers.count; i++) {
        const char *line = reply->headers.items[i];
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
    struct http_client *client = context;
    struct http_reply *reply = client->reply;
    reply->too_large = size * count > client->limit_bytes - reply->body.length;
    if (reply->too_large)
        return 0;
    text_add_bytes(&reply->body, bytes, size * count);
    return size * count;
}

static size_t take_header(char *bytes, size_t size, size_t count, void *context)
{
    struct http_reply *reply = ((struct http_client *)context)->reply;
    reply->too_large = reply->headers.count >= MOST_HEADERS;
    if (reply->too_large)
        return 0;
    AUTO(drop_memory) char *line = xstrndup(bytes, size * count);
    strlist_add(&reply->headers, str_trim(line));
    return size * count;
}

#define SET(client, option, value) (client)->curl->easy_setopt((client)->handle, option, value)

int http_open(const struct http_server *server, struct http_client **out, struct error *err)
{
    const struct curl_library *curl;
    if (curl_library_load(&curl, err) < 0)
        return -1;
    CURL *handle = curl_handle_new(curl, server);
    if (!handle)
        return error_set(err, ERR_SYSTEM, "libcurl cannot make a client");
    struct http_client *client = xcalloc(1, sizeof *client);
    *client = (struct http_client){.server = server, .curl = curl, .handle = handle};
    SET(client, CURLOPT_ERRORBUFFER, client->detail);
    SET(client, CURLOPT_WRITEFUNCTION, take_body);
    SET(client, CURLOPT_WRITEDATA, client);
    SET(client, CURLOPT_HEADERFUNCTION, take_header);
    SET(client, CURLOPT_HEADERDATA, client);
    *out = client;
    return 0;
}

void drop_http_client(struct http_client **client)
{
    if (!*client)
        return;
    sigset_t before = sigpipe_hold();
    (*client)->curl->easy_cleanup((*client)->handle);
    sigpipe_release(&before);
    free(TAKE(*client));
}

static int explain(const struct http_client *client, const struct http_request *request,
                   CURLcode code, struct http_reply *reply, struct error *err)
{
    const char *origin = client->server->url.origin;
    const char *detail = client->detail[0] ? client->detail : client->curl->easy_strerror(code);
    if (reply->too_large)
        return error_set(err, ERR_SYSTEM, "the reply of %s is too large (the limit is %zu bytes)",
                         origin, request->limit_bytes);
    switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
        reply->timed_out = true;
        error_set(err, ERR_UNAVAILABLE, "%s timed out: no answer within %s", origin,
                  format_duration(request->timeout_ns).text);
        return error_hint(err, "check that it is up, or allow it a longer time-out");
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
        error_set(err, ERR_UNAVAILABLE, "cannot reach %s: %s", origin,
                  client->curl->easy_strerror(code));
        return error_hint(err, "check the URL, and that this host has a route to it");
    case CURLE_PEER_FAILED_VERIFICATION:
#if LIBCURL_VERSION_NUM < 0x073e00
    case CURLE_SSL_CACERT:
#endif
        error_set(err, ERR_SYSTEM, "cannot verify the certificate of %s: %s", origin, detail);
        return error_hint(err, "name its certificate or authority in \"ca_file\" and use the name "
                               "that it was issued for, or take the risk with \"verify_tls\": "
                               "false");
    case CURLE_SSL_CACERT_BADFILE:
        error_set(err, ERR_INPUT, "cannot read certificates from '%s'",
                  client->server->ca_file ? client->server->ca_file : "the system's store");
        return error_hint(err, "\"ca_file\" must name a file in PEM format");
    default:
        return error_set(err, ERR_SYSTEM, "cannot talk to %s: %s", origin, detail);
    }
}

static struct curl_slist *list_headers(const struct curl_library *curl,
                                       const struct http_request *request)
{
    /* Some embedded servers never answer "Expect: 100-continue". */
    const char *lines[] = {"Expect:", request->json ? "Content-Type: application/json" : NULL,
                           request->secret_header};
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        if (lines[i] && !(headers = curl->slist_append(headers, lines[i])))
            abort();
    return headers;
}

static int exchange(struct http_client *client, const struct http_request *request,
                    const char *path, int64_t deadline_mono_ns, struct http_reply *reply,
                    struct error *err)
{
    AUTO(drop_memory) char *url = xformat("%s%s", client->server->url.origin, path);
    struct curl_slist *headers = list_headers(client->curl, request);
    /* To libcurl, 0 means for ever. */
    long left_ms = (long)((deadline_mono_ns - clock_mono_ns()) / NS_PER_MS);
    SET(client, CURLOPT_TIMEOUT_MS, left_ms > 1 ? left_ms : 1L);
    SET(client, CURLOPT_URL, url);
    SET(client, CURLOPT_HTTPHEADER, headers);
    SET(client, CURLOPT_USERNAME, request->user);
    SET(client, CURLOPT_PASSWORD, request->user ? request->password : NULL);
    SET(client, CURLOPT_CUSTOMREQUEST, request->method);
    SET(client, CURLOPT_POSTFIELDS, request->json);
    if (!request->json)
        SET(client, CURLOPT_HTTPGET, 1L);

    drop_http_reply(reply);
    client->reply = reply;
    client->limit_bytes = request->limit_bytes;
    client->detail[0] = '\0';
    sigset_t before = sigpipe_hold();
    CURLcode code = client->curl->easy_perform(client->handle);
    sigpipe_release(&before);
    client->reply = NULL;
    SET(client, CURLOPT_HTTPHEADER, (struct curl_slist *)NULL);
    client->curl->slist_free_all(headers);
    if (code != CURLE_OK)
        return explain(client, request, code, reply, err);
    client->curl->easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    return 0;
}

/* Where the same request should go instead, or NULL. */
static const char *redirection(const struct http_request *request, const struct http_reply *reply)
{
    bool any_method = reply->status == 307 || reply->status == 308;
    bool get_only = reply->status >= 301 && reply->status <= 303;
    return any_method || (get_only && !request->method) ? http_header(reply, "Location") : NULL;
}

int http_send(struct http_client *client, const struct http_request *request,
              struct http_reply *reply, struct error *err)
{
    const struct http_server *server = client->server;
    drop_http_reply(reply);
    bool has_secret = request->user || request->secret_header || request->json_is_secret;
    if (has_secret && http_server_check_secret(server, request->secret_header, err) < 0)
        return -1;

    int64_t deadline_mono_ns = clock_mono_ns() + request->timeout_ns;
    const char *link = request->link;
    for (int redirects = 0; link; redirects++) {
        if (redirects > MOST_REDIRECTS)
            return error_set(err, ERR_SYSTEM, "%s redirects without end", server->url.origin);
        AUTO(drop_memory) char *path = NULL;
        if (http_url_follow(&server->url, link, &path, err) < 0 ||
            exchange(client, request, path, deadline_mono_ns, reply, err) < 0)
            return -1;
        link = redirection(request, reply);
    }
    return 0;
}
