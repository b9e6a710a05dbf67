#include "site/site_secrets.h"

#include <string.h>

#include "base/text.h"

static bool names_a_secret(const char *name)
{
    static const char *const words[] = {"pass",   "pwd",    "community", "token",
                                        "secret", "apikey", "api_key",   "authorization"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

/* A password may hold a '/', so an '@' anywhere in an address counts. */
static bool address_holds_secret(const char *address)
{
    if (strchr(address, '@'))
        return true;
    for (const char *at = address; (at = strpbrk(at, "?&"));) {
        at++;
        AUTO(drop_memory) char *name = xstrndup(at, strcspn(at, "=&"));
        if (names_a_secret(name) || str_equal(name, "key") || str_equal(name, "auth"))
            return true;
    }
    return false;
}

static int refuse(const char *path, const char *cause, struct error *err)
{
    error_set(err, ERR_INPUT, "%s: %s", path, cause);
    return error_hint(err, "put it in a file that only you can read, as {\"user\": ..., "
                           "\"password\": ...} or {\"community\": ...}, and name that here with "
                           "\"credentials\": {\"file\": \"PATH\"}");
}

/* Jansson limits the depth of what it parses. */
static int check_value(json_t *value, const char *key, const char *path, struct error *err)
{
    const char *text = json_string_value(value);
    bool address = text && (str_equal(key, "host") || str_equal(key, "url") ||
                            str_starts(text, "http://") || str_starts(text, "https://"));
    if (address && address_holds_secret(text))
        return refuse(path, "an address must not hold a user, a password or a token", err);
    if (names_a_secret(key) || str_equal(key, "user") || str_equal(key, "username"))
        return refuse(path, "credentials do not belong in a site file", err);

    for (size_t i = 0; i < json_array_size(value); i++) {
        AUTO(drop_memory) char *inner = xformat("%s[%zu]", path, i);
        if (check_value(json_array_get(value, i), key, inner, err) < 0)
            return -1;
    }
    const char *name;
    json_t *item;
    json_object_del(value, "comment");
    json_object_foreach (value, name, item) {
        AUTO(drop_memory) char *inner = xformat("%s%s%.60s", path, path[0] ? "." : "", name);
        if (check_value(item, name, inner, err) < 0)
            return -1;
    }
    return 0;
}

int site_refuse_secrets(json_t *document, struct error *err)
{
    return check_value(document, "", "", err);
}
