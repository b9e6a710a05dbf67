#include "base/hostlist.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

enum { MOST_DIGITS = 9 };
static const char separators[] = ", \t\r\n";

int host_name_check(const char *name, struct error *err)
{
    bool plain = isalnum((unsigned char)name[0]) && strlen(name) <= HOST_NAME_LIMIT;
    for (const char *at = name; plain && *at; at++)
        plain = isalnum((unsigned char)*at) || strchr("._-", *at);
    if (plain)
        return 0;
    error_set(err, ERR_INPUT, "'%.120s' is not a usable name", name);
    return error_hint(err,
                      "use up to %d ASCII letters, digits, '.', '_' and '-', starting with a "
                      "letter or digit",
                      HOST_NAME_LIMIT);
}

static bool scan_index(const char **cursor, long *value, int *width)
{
    size_t digits = strspn(*cursor, "0123456789");
    *value = strtol(*cursor, NULL, 10);
    *width = (int)digits;
    *cursor += digits;
    return digits > 0 && digits <= MOST_DIGITS;
}

/* Adds `done` followed by each expansion of the pattern `rest`. */
static int expand_pattern(const char *done, const char *rest, struct strlist *names,
                          struct error *err)
{
    int plain = (int)strcspn(rest, "[");
    if (!rest[plain] || strlen(done) > HOST_NAME_LIMIT) {
        if (names->count >= HOSTLIST_LIMIT) {
            error_set(err, ERR_INPUT, "more than %d names", HOSTLIST_LIMIT);
            return error_hint(err, "look for a range with a digit too many");
        }
        strlist_adopt(names, xformat("%s%s", done, rest));
        return host_name_check(names->items[names->count - 1], err);
    }
    const char *cursor = rest + plain;
    const char *close = strchr(cursor, ']');
    if (!close)
        return error_set(err, ERR_INPUT, "a '[' is never closed");
    while (cursor++ != close) {
        long first;
        int width;
        int last_width;
        bool valid = scan_index(&cursor, &first, &width);
        long last = first;
        if (valid && *cursor == '-')
            valid = (cursor++, scan_index(&cursor, &last, &last_width));
        if (!valid || (*cursor != ',' && cursor != close))
            return error_set(
                err, ERR_INPUT,
                "brackets hold numbers and ranges, as in n[1-4,07], of up to %d digits",
                MOST_DIGITS);
        if (last < first)
            return error_set(err, ERR_INPUT, "the range %ld-%ld runs backwards", first, last);
        for (long index = first; index <= last; index++) {
            AUTO(drop_memory) char *longer =
                xformat("%s%.*s%0*ld", done, plain, rest, width, index);
            if (expand_pattern(longer, close + 1, names, err) < 0)
                return -1;
        }
    }
    return 0;
}

int hostlist_expand(const char *text, struct strlist *names, struct error *err)
{
    for (const char *start = text; *(start += strspn(start, separators));) {
        size_t length = 0;
        for (bool inside = false; start[length] && (inside || !strchr(separators, start[length]));
             length++)
            inside = start[length] == '[' || (inside && start[length] != ']');
        AUTO(drop_memory) char *pattern = xstrndup(start, length);
        if (expand_pattern("", pattern, names, err) < 0)
            return error_wrap(err, "host list '%.80s'", text);
        start += length;
    }
    return 0;
}

/* Moves from a '[' to the end of its ranges. */
static double count_ranges(const char **cursor)
{
    double count = 0;
    do {
        long first;
        long last;
        int width;
        ++*cursor;
        if (!scan_index(cursor, &first, &width))
            break;
        last = first;
        if (**cursor == '-' && (++*cursor, !scan_index(cursor, &last, &width)))
            break;
        count += last < first ? 0 : (double)(last - first + 1);
    } while (**cursor == ',');
    return count;
}

double hostlist_count(const char *text)
{
    double total = 0;
    for (const char *at = text; *(at += strspn(at, separators));) {
        double count = 1;
        while (!strchr(separators, *at))
            count *= *at == '[' ? count_ranges(&at) : (at++, 1);
        total += isnan(count) ? 0 : count;
    }
    return total;
}

/* A name split before its trailing number. */
struct numbered {
    const char *name;
    int stem; /* its length */
    int width;
    long index;
};

static struct numbered split_number(const char *name)
{
    int length = (int)strlen(name);
    int stem = length;
    while (stem > 0 && length - stem < MOST_DIGITS && isdigit((unsigned char)name[stem - 1]))
        stem--;
    return (struct numbered){name, stem, length - stem, strtol(name + stem, NULL, 10)};
}

static bool same_stem(struct numbered a, struct numbered b)
{
    return a.width && b.width && a.stem == b.stem && strncmp(a.name, b.name, (size_t)a.stem) == 0;
}

/* Whether a range that starts at `first` would spell its `offset`-th name as `next`. */
static bool continues(struct numbered first, size_t offset, struct numbered next)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%0*ld", first.width, first.index + (long)offset);
    return same_stem(first, next) && strcmp(digits, next.name + next.stem) == 0;
}

char *hostlist_compress(const struct strlist *names)
{
    AUTO(drop_strlist) struct strlist sorted = {0};
    strlist_add_all(&sorted, names);
    strlist_sort_unique(&sorted);
    struct text out = {0};
    for (size_t start = 0, end; start < sorted.count; start = end) {
        struct numbered head = split_number(sorted.items[start]);
        for (end = start + 1; end < sorted.count; end++)
            if (!same_stem(head, split_number(sorted.items[end])))
                break;
        text_add(&out, start ? "," : "");
        if (end == start + 1) {
            text_add(&out, head.name);
            continue;
        }
        text_format(&out, "%.*s[", head.stem, head.name);
        for (size_t i = start, length; i < end; i += length) {
            struct numbered first = split_number(sorted.items[i]);
            for (length = 1; i + length < end; length++)
                if (!continues(first, length, split_number(sorted.items[i + length])))
                    break;
            text_format(&out, "%s%s", i > start ? "," : "", first.name + first.stem);
            if (length > 1)
                text_format(&out, "-%s", sorted.items[i + length - 1] + first.stem);
        }
        text_add(&out, "]");
    }
    return text_take(&out);
}
