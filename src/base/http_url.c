#include "base/http_url.h"

#include <ctype.h>
#include <string.h>

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

void drop_http_url(struct http_url *url)
{
    free(url->origin);
    free(url->path);
    *url = (struct http_url){0};
}

void http_url_add_escaped(struct text *url, const char *value)
{
    for (; *value; value++) {
        if (strchr(LETTERS_AND_DIGITS "-._~", *value))
            text_add_bytes(url, value, 1);
        else
            text_format(url, "%%%02X", (unsigned char)*value);
    }
}

/* Servers put spaces in their links, which a request line cannot hold. */
static char *clean_path(const char *rest)
{
    struct text path = {0};
    text_add(&path, *rest == '/' ? "" : "/");
    for (; *rest && *rest != '#'; rest++) {
        if (isgraph((unsigned char)*rest))
            text_add_bytes(&path, rest, 1);
        else
            text_format(&path, "%%%02X", (unsigned char)*rest);
    }
    return text_take(&path);
}

/* 0 if there is no name or address at `host`. */
static size_t host_length(const char *host)
{
    if (*host != '[')
        return strspn(host, LETTERS_AND_DIGITS "-._");
    size_t inside = strspn(host + 1, "0123456789abcdefABCDEF:.");
    return inside && host[inside + 1] == ']' ? inside + 2 : 0;
}

int http_url_parse(const char *text, struct http_url *out, struct error *err)
{
    bool secure = strncasecmp(text, "https://", 8) == 0;
    if (!secure && strncasecmp(text, "http://", 7) != 0)
        return error_set(err, ERR_INPUT, "a URL must start with https:// or http://");
    const char *host = text + (secure ? 8 : 7);
    const char *end = host + strcspn(host, "/?#");
    if (memchr(host, '@', (size_t)(end - host))) {
        error_set(err, ERR_INPUT, "a URL must not hold a user or a password");
        return error_hint(err, "give them as credentials, in a file or the environment");
    }
    size_t length = host_length(host);
    const char *rest = host + length;
    long usual_port = secure ? 443 : 80;
    long port = usual_port;
    if (*rest == ':') {
        port = strtol(rest + 1, NULL, 10);
        rest += 1 + strspn(rest + 1, "0123456789");
    }
    if (length == 0 || rest != end || port < 1 || port > 65535) {
        error_set(err, ERR_INPUT, "the URL's host or port is not valid");
        return error_hint(err, "write it like https://name, https://name:8443 or https://[::1]");
    }
    struct text origin = {0};
    text_add_bytes(&origin, text, (size_t)(host - text) + length);
    for (size_t i = 0; i < origin.length; i++)
        origin.data[i] = (char)tolower((unsigned char)origin.data[i]);
    if (port != usual_port)
        text_format(&origin, ":%ld", port);
    *out = (struct http_url){text_take(&origin), clean_path(end), secure};
    return 0;
}

int http_url_follow(const struct http_url *base, const char *link, char **path, struct error *err)
{
    if (link[0] == '/' && link[1] != '/') {
        *path = clean_path(link);
        return 0;
    }
    const char *scheme = link[0] != '/' ? "" : base->secure ? "https:" : "http:";
    AUTO(drop_memory) char *whole = xformat("%s%s", scheme, link);
    AUTO(drop_http_url) struct http_url url = {0};
    if (http_url_parse(whole, &url, err) < 0)
        return error_set(err, ERR_SYSTEM, "%s gave a link that is neither a path nor an HTTP URL",
                         base->origin);
    if (!str_equal(url.origin, base->origin)) {
        error_set(err, ERR_SYSTEM, "%s points to another server, %.200s, which is not followed",
                  base->origin, url.origin);
        return error_hint(err, "if that is the server you mean, give its URL instead");
    }
    *path = TAKE(url.path);
    return 0;
}
