#include "site/address.h"

#include <ctype.h>
#include <string.h>

#include "base/quantity.h"

/* One that starts with '-' could be taken for a client's option. */
static bool is_name(const char *text)
{
    const char *end = text;
    while (isalnum((unsigned char)*end) || (*end && strchr("._-", *end)))
        end++;
    return !*end && end > text && *text != '-';
}

void address_read(struct fields *fields, char **host, int64_t *port)
{
    const char *text = NULL;
    struct error cause;
    field_text(fields, "host", &text);
    field_integer(fields, "port", 1, UINT16_MAX, port);
    if (!text) {
        field_fail(fields, "host", "give its address, or \"{name}\" if its name is in the DNS",
                   "is missing");
        return;
    }
    bool bracketed = text[0] == '[' && strchr(text, ']');
    bool ipv6 = bracketed || strchr(text, ':') != strrchr(text, ':');
    size_t length = strcspn(text + bracketed, bracketed ? "]" : ipv6 ? "" : ":");
    const char *rest = text + length + (bracketed ? 2 : 0);
    *host = xstrndup(text + bracketed, length);
    bool named = ipv6 ? strspn(*host, "0123456789abcdefABCDEF:.") == strcspn(*host, "%") &&
                            !strpbrk(*host, ",[")
                      : is_name(*host);
    bool has_port = *rest == ':' && parse_integer(rest + 1, port, &cause) == 0 && *port > 0 &&
                    *port <= UINT16_MAX;
    if (!named || (*rest && !has_port))
        field_fail(fields, "host", "write NAME, ADDRESS, NAME:PORT or [IPV6]:PORT",
                   "is not a host's name or address");
    else if (has_port && field_any(fields, "port"))
        field_fail(fields, "port", "keep one of the two", "is also given in \"host\"");
}
