#include "site/prometheus_api.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"

/* Parsed, a reply takes about ten times this. */
#define REPLY_LIMIT_BYTES (8 * MIB)

static void add_time(struct text *link, const char *name, int64_t ms)
{
    text_format(link, "&%s=%" PRId64 ".%03" PRId64, name, ms / 1000, ms % 1000);
}

static char *make_link(const struct prometheus_api *api, struct prometheus_span span)
{
    const char *prefix = api->server->url.path;
    struct text link = {0};
    text_format(&link, "%s%sapi/v1/query%s?query=", prefix, str_ends(prefix, "/") ? "" : "/",
                api->query->is_selector ? "" : "_range");
    http_url_add_escaped(&link, api->query->text);
    if (api->query->is_selector) {
        text_format(&link, "%%5B%" PRId64 "ms%%5D", span.to_ms - span.after_ms);
        add_time(&link, "time", span.to_ms);
    } else {
        int64_t steps = (span.to_ms - span.after_ms - 1) / span.step_ms;
        add_time(&link, "start", span.to_ms - steps * span.step_ms);
        add_time(&link, "end", span.to_ms);
        text_format(&link, "&step=%" PRId64 "ms", span.step_ms);
    }
    return text_take(&link);
}

/* What the server said, fit for a message. */
static char *quote(const struct credentials *credentials, const char *words)
{
    struct text shown = {0};
    if (!words || (credentials->password && strstr(words, credentials->password)) ||
        (credentials->token && strstr(words, credentials->token)))
        words = "no reason that can be shown";
    text_add_printable(&shown, words, strnlen(words, 300));
    return text_take(&shown);
}

static int check_answer(const struct prometheus_api *api, long status, const json_t *answer,
                        bool *too_much, struct error *err)
{
    const char *origin = api->server->url.origin;
    const struct credentials *credentials = api->credentials;
    if (status == 401 || status == 403) {
        error_set(err, ERR_DENIED, "%s %s (HTTP %ld)", origin,
                  credentials->token  ? "refused the token"
                  : credentials->user ? "refused the user or the password"
                                      : "wants a password or a token",
                  status);
        return error_hint(err, "check the meter's \"credentials\"");
    }
    if (str_equal(json_get_text(answer, "status"), "error")) {
        AUTO(drop_memory) char *reason = quote(credentials, json_get_text(answer, "error"));
        const char *type = json_get_text(answer, "errorType");
        *too_much = str_equal(type, "timeout") || strstr(reason, "too many samples") ||
                    strstr(reason, "exceed");
        bool ours = str_equal(type, "bad_data");
        error_set(err, ours ? ERR_INPUT : ERR_SYSTEM, "%s refused the query: %s", origin, reason);
        return ours ? error_hint(err, "try the meter's \"query\" in the server's own page") : -1;
    }
    const json_t *data = json_object_get(answer, "data");
    if (status != 200 || !str_equal(json_get_text(data, "resultType"), "matrix") ||
        !json_is_array(json_object_get(data, "result"))) {
        *too_much = status == 504;
        error_set(err, ERR_SYSTEM, "%s gave no answer to a query (HTTP %ld)", origin, status);
        return error_hint(err, "check that it is up, and that \"url\" is all that comes before "
                               "/api/v1/query");
    }
    /* That is how a server says that one of its stores did not answer. */
    const json_t *warning = json_array_get(json_object_get(answer, "warnings"), 0);
    if (warning && !api->query->is_selector) {
        AUTO(drop_memory) char *reason = quote(credentials, json_string_value(warning));
        return error_set(err, ERR_SYSTEM, "%s warns that its answer may be partial: %s", origin,
                         reason);
    }
    return 0;
}

int prometheus_fetch(const struct prometheus_api *api, struct prometheus_span span,
                     int64_t timeout_ns, json_t **out, bool *too_much, struct error *err)
{
    const struct credentials *credentials = api->credentials;
    AUTO(drop_memory) char *link = make_link(api, span);
    AUTO(drop_text) struct text bearer = {0};
    struct http_request request = {
        .link = link, .timeout_ns = timeout_ns, .limit_bytes = REPLY_LIMIT_BYTES};
    if (credentials->token) {
        text_format(&bearer, "Authorization: Bearer %s", credentials->token);
        request.secret_header = bearer.data;
    } else {
        request.user = credentials->user;
        request.password = credentials->password;
    }
    AUTO(drop_http_reply) struct http_reply reply = {0};
    int result = http_send(api->http, &request, &reply, err);
    if (bearer.data)
        explicit_bzero(bearer.data, bearer.length);
    *too_much = reply.too_large;
    if (result < 0)
        return -1;
    AUTO(drop_json) json_t *answer = json_loadb(text_str(&reply.body), reply.body.length, 0, NULL);
    if (check_answer(api, reply.status, answer, too_much, err) < 0)
        return -1;
    *out = json_incref(json_object_get(json_object_get(answer, "data"), "result"));
    return 0;
}
