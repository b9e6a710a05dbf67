#include "site/redfish_client.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "base/quantity.h"
#include "base/suggest.h"

#define ROOT_PATH "/redfish/v1/"
#define REPLY_LIMIT_BYTES (4 * MIB)
#define LONGEST_LOGOUT_NS (3 * NS_PER_S)
enum { MOST_PAGES = 200 };

static void drop_secret(char **secret)
{
    if (*secret)
        explicit_bzero(*secret, strlen(*secret));
    free(TAKE(*secret));
}

void drop_redfish_ticket(struct redfish_ticket *ticket)
{
    drop_secret(&ticket->header);
    free(TAKE(ticket->path));
}

const char *redfish_link(const json_t *resource, const char *key)
{
    return json_get_text(json_object_get(resource, key), "@odata.id");
}

char *redfish_id(const char *link)
{
    size_t end = strlen(link);
    while (end > 0 && link[end - 1] == '/')
        end--;
    const char *slash = memrchr(link, '/', end);
    const char *start = slash ? slash + 1 : link;
    return xstrndup(start, (size_t)(link + end - start));
}

int redfish_pick(const struct strlist *links, const char *what, const char *id, const char **out,
                 struct error *err)
{
    AUTO(drop_strlist) struct strlist ids = {0};
    for (size_t i = 0; i < links->count; i++) {
        strlist_adopt(&ids, redfish_id(links->items[i]));
        if (str_equal(ids.items[i], id)) {
            *out = links->items[i];
            return 0;
        }
    }
    if (ids.count == 0)
        return error_set(err, ERR_INPUT, "there is no %s '%s', nor any other", what, id);
    error_unknown(err, what, id, &ids);
    return -1;
}

static int send_request(struct redfish_client *client, struct http_request request,
                        struct http_reply *reply, struct error *err)
{
    request.limit_bytes = REPLY_LIMIT_BYTES;
    request.timeout_ns =
        client->deadline_mono_ns ? client->deadline_mono_ns - clock_mono_ns() : client->timeout_ns;
    if (http_send(client->http, &request, reply, err) == 0)
        return 0;
    if (!reply->timed_out)
        return -1;
    error_set(err, ERR_UNAVAILABLE, "%s timed out after %s", client->server->url.origin,
              format_duration(client->timeout_ns).text);
    return error_hint(err, "check that it is up, or raise the meter's \"timeout\"");
}

static int refused(const struct redfish_client *client, long status, struct error *err)
{
    const char *origin = client->server->url.origin;
    if (!client->credentials->user) {
        error_set(err, ERR_DENIED, "%s wants a user and a password (HTTP %ld)", origin, status);
        return error_hint(err, "give the meter \"credentials\"");
    }
    error_set(err, ERR_DENIED, "%s refused the user or the password (HTTP %ld)", origin, status);
    return error_hint(err, "check the meter's credentials, and that the account may log in and is "
                           "not locked");
}

/* A service may name itself otherwise than we do, so only the path of the session counts. */
static char *session_path(const struct http_reply *reply)
{
    AUTO(drop_json) json_t *body = json_loads(text_str(&reply->body), 0, NULL);
    const char *link = http_header(reply, "Location");
    link = link ? link : json_get_text(body, "@odata.id");
    AUTO(drop_http_url) struct http_url url = {0};
    struct error is_a_path;
    return link && http_url_parse(link, &url, &is_a_path) == 0 ? TAKE(url.path) : xstrdup(link);
}

/* The reply is never quoted, since services repeat the values that they dislike. */
static int log_in(struct redfish_client *client, struct error *err)
{
    drop_redfish_ticket(client->ticket);
    const char *sessions = redfish_link(json_object_get(client->root, "Links"), "Sessions");
    client->basic = !sessions;
    if (!sessions)
        return 0;
    AUTO(drop_json)
    json_t *form = json_pack("{ssss}", "UserName", client->credentials->user, "Password",
                             client->credentials->password);
    if (!form)
        return error_set(err, ERR_INPUT, "the user or the password is not valid UTF-8");
    AUTO(drop_secret) char *body = json_canonical(form);
    AUTO(drop_http_reply) struct http_reply reply = {0};
    struct http_request request = {"POST", sessions, body, .json_is_secret = true};
    if (send_request(client, request, &reply, err) < 0)
        return -1;
    const char *token = http_header(&reply, "X-Auth-Token");
    if (reply.status / 100 == 2 && token && *token) {
        client->ticket->header = xformat("X-Auth-Token: %s", token);
        client->ticket->path = session_path(&reply);
        return 0;
    }
    /* Trying a wrong password a second way would only get the account locked sooner. */
    bool full = strstr(text_str(&reply.body), "SessionLimitExceeded");
    if (!full && (reply.status == 400 || reply.status == 401 || reply.status == 403))
        return refused(client, reply.status, err);
    client->basic = true;
    return 0;
}

static int send_get(struct redfish_client *client, const char *link, struct http_reply *reply,
                    struct error *err)
{
    struct http_request request = {.link = link, .secret_header = client->ticket->header};
    if (client->basic) {
        request.user = client->credentials->user;
        request.password = client->credentials->password;
    }
    return send_request(client, request, reply, err);
}

static int read_reply(const struct redfish_client *client, const char *link,
                      const struct http_reply *reply, json_t **out, struct error *err)
{
    const char *origin = client->server->url.origin;
    *out = NULL;
    if (reply->status == 401)
        return refused(client, reply->status, err);
    if (reply->status == 404 || reply->status == 410 || reply->status == 501)
        return 0;
    AUTO(drop_text) struct text shown = {0};
    text_add_printable(&shown, link, strnlen(link, 200));
    if (reply->status == 403) {
        error_set(err, ERR_DENIED, "%s forbids reading %s (HTTP 403)", origin, text_str(&shown));
        return error_hint(err, "the account may lack the ReadOnly role or need a new password, or "
                               "the BMC may need a licence");
    }
    if (reply->status != 200)
        return error_set(err, ERR_SYSTEM, "%s answered HTTP %ld for %s", origin, reply->status,
                         text_str(&shown));
    AUTO(drop_json)
    json_t *resource =
        json_loadb(text_str(&reply->body), reply->body.length, JSON_DECODE_INT_AS_REAL, NULL);
    if (!json_is_object(resource)) {
        error_set(err, ERR_SYSTEM, "%s gave no JSON object for %s", origin, text_str(&shown));
        return error_hint(err, "check that the URL is that of a Redfish service");
    }
    *out = TAKE(resource);
    return 0;
}

int redfish_get(struct redfish_client *client, const char *link, json_t **out, struct error *err)
{
    *out = NULL;
    if (!link)
        return 0;
    /* Finding the sensors has no deadline, and can take minutes. */
    if (!client->deadline_mono_ns && interrupt_signal())
        return error_set(err, ERR_UNAVAILABLE, "stopped while looking for sensors");
    AUTO(drop_http_reply) struct http_reply reply = {0};
    if (send_get(client, link, &reply, err) < 0)
        return -1;
    if (reply.status == 401 && client->ticket->header &&
        (log_in(client, err) < 0 || send_get(client, link, &reply, err) < 0))
        return -1;
    return read_reply(client, link, &reply, out, err);
}

int redfish_members(struct redfish_client *client, const char *link, struct strlist *out,
                    struct error *err)
{
    const char *origin = client->server->url.origin;
    AUTO(drop_memory) char *next = xstrdup(link);
    for (int pages = 0; next; pages++) {
        if (pages == MOST_PAGES)
            return error_set(err, ERR_SYSTEM, "a list of %s has pages without end", origin);
        AUTO(drop_json) json_t *page = NULL;
        if (redfish_get(client, next, &page, err) < 0)
            return -1;
        if (!page && pages > 0)
            return error_set(err, ERR_SYSTEM, "a list of %s lacks its page %d", origin, pages + 1);
        const json_t *members = json_object_get(page, "Members");
        for (size_t i = 0; i < json_array_size(members); i++) {
            const char *member = json_get_text(json_array_get(members, i), "@odata.id");
            if (member)
                strlist_add_new(out, member);
        }
        free(next);
        next = xstrdup(json_get_text(page, "Members@odata.nextLink"));
    }
    return 0;
}

int redfish_connect(struct redfish_client *client, struct error *err)
{
    const struct credentials *credentials = client->credentials;
    if (!credentials->user != !credentials->password || (credentials->token && !credentials->user))
        return error_set(err, ERR_INPUT, "Redfish needs both a user and a password");
    AUTO(drop_http_reply) struct http_reply reply = {0};
    if (http_open(client->server, &client->http, err) < 0 ||
        send_request(client, (struct http_request){.link = ROOT_PATH}, &reply, err) < 0)
        return -1;
    /* The root should be open to all, but a proxy in front of it may ask. */
    if (reply.status == 401 && credentials->user) {
        client->basic = true;
        if (send_get(client, ROOT_PATH, &reply, err) < 0)
            return -1;
    }
    if (read_reply(client, ROOT_PATH, &reply, &client->root, err) < 0)
        return -1;
    if (!client->root) {
        error_set(err, ERR_UNAVAILABLE, "%s has no " ROOT_PATH, client->server->url.origin);
        return error_hint(err, "check the URL, and that Redfish is switched on there");
    }
    return credentials->user && !client->basic && !client->ticket->header ? log_in(client, err) : 0;
}

void redfish_disconnect(struct redfish_client *client)
{
    struct redfish_ticket *ticket = client->ticket;
    if (client->http && ticket->path) {
        AUTO(drop_http_reply) struct http_reply reply = {0};
        struct http_request request = {"DELETE", ticket->path, .secret_header = ticket->header};
        struct error ticket_is_kept;
        client->deadline_mono_ns =
            clock_mono_ns() +
            (client->timeout_ns < LONGEST_LOGOUT_NS ? client->timeout_ns : LONGEST_LOGOUT_NS);
        if (send_request(client, request, &reply, &ticket_is_kept) == 0 && reply.status < 500)
            drop_redfish_ticket(ticket);
    }
    drop_http_client(&client->http);
    json_decref(TAKE(client->root));
}
