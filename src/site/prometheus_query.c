#include "site/prometheus_query.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define SPACE " \t\r\n"

/* Past the string that starts at `at`, or at the end of the text. */
static const char *skip_string(const char *at)
{
    char quote = *at++;
    while (*at && *at != quote)
        at += *at == '\\' && quote != '`' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

static const char *skip_to_after(const char *at, char closer)
{
    while (*at && *at != closer)
        at = strchr("\"'`", *at) ? skip_string(at) : at + 1;
    return *at ? at + 1 : at;
}

static const char *skip_space(const char *at)
{
    return at + strspn(at, SPACE);
}

static const char *skip_word(const char *at)
{
    while (isalnum((unsigned char)*at) || *at == '_' || *at == ':')
        at++;
    return at;
}

static char *without_comments(const char *at)
{
    struct text text = {0};
    while (*at) {
        const char *end = *at == '#'            ? at + strcspn(at, "\n")
                          : strchr("\"'`", *at) ? skip_string(at)
                                                : at + 1;
        if (*at != '#')
            text_add_bytes(&text, at, (size_t)(end - at));
        at = end;
    }
    return text_take(&text);
}

/* `words` has a space before and after each. */
static bool is_among(const char *at, const char *words)
{
    AUTO(drop_memory) char *word = xformat(" %.*s ", (int)(skip_word(at) - at), at);
    return strcasestr(words, word);
}

/* Gives the end of the token at `at`. A selector with its labels is one token. */
static const char *next_token(const char *at, bool *is_selector)
{
    *is_selector = *at == '{';
    if (*at == '{' || *at == '[')
        return skip_to_after(at, *at == '{' ? '}' : ']');
    if (strchr("\"'`", *at))
        return skip_string(at);
    const char *end = skip_word(at);
    if (end == at)
        return at + 1;
    const char *next = skip_space(end);
    if (is_among(at, " by without on ignoring group_left group_right "))
        return *next == '(' ? skip_to_after(next, ')') : end;
    /* What "by" follows is an aggregation. */
    if (isdigit((unsigned char)*at) || *next == '(' || is_among(next, " by without ") ||
        is_among(at, " and or unless bool atan2 inf nan "))
        return end;
    *is_selector = true;
    return *next == '{' ? skip_to_after(next, '}') : end;
}

/* A subquery, which has a colon, still looks back at each of its steps. */
static bool is_range(const char *at)
{
    return *at == '[' && at[strcspn(at, ":]")] != ':';
}

int prometheus_query_prepare(const char *written, int64_t max_age_ns, struct prometheus_query *out,
                             struct error *err)
{
    AUTO(drop_memory) char *bare = without_comments(written);
    const char *query = str_trim(bare);
    AUTO(drop_text) struct text fresh = {0};
    size_t tokens = 0;
    size_t selectors = 0;
    for (const char *at = query, *end; *at; at = end, tokens++) {
        bool is_selector;
        end = next_token(at, &is_selector);
        if (*at == '@' || is_among(at, " offset ")) {
            error_set(err, ERR_INPUT, "'offset' and '@' would put readings at the wrong time");
            return error_hint(err, "leave them out");
        }
        if (*at == '[' && !*end) {
            error_set(err, ERR_INPUT, "must not end in a range");
            return error_hint(err, "leave out the square brackets");
        }
        selectors += is_selector;
        if (is_selector && !is_range(skip_space(end)))
            text_format(&fresh, "last_over_time(%.*s[%" PRId64 "ms])", (int)(end - at), at,
                        max_age_ns / NS_PER_MS + 1);
        else
            text_add_bytes(&fresh, at, (size_t)(end - at));
    }
    if (selectors == 0)
        return error_set(err, ERR_INPUT, "names no metric");
    out->is_selector = tokens == 1;
    /* The fresh samples alone would not do: their sum would lack a series that is late. */
    out->text = out->is_selector || str_equal(query, text_str(&fresh))
                    ? xstrdup(query)
                    : xformat("(%s) and abs((%s) - (%s)) <= abs(%s) * 1e-9", query, query,
                              text_str(&fresh), query);
    return 0;
}
