#include "base/text.h"

#include <ctype.h>
#include <string.h>

void drop_text(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

static void reserve(struct text *text, size_t extra)
{
    if (text->data && text->length + extra < text->capacity)
        return;
    text->capacity = (text->length + extra) * 3 / 2 + 32;
    text->data = xreallocarray(text->data, text->capacity, 1);
}

void text_add_bytes(struct text *text, const char *bytes, size_t length)
{
    reserve(text, length);
    if (length)
        memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

void text_vformat(struct text *text, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0)
        return;
    reserve(text, (size_t)length);
    vsnprintf(text->data + text->length, (size_t)length + 1, format, args);
    text->length += (size_t)length;
}

void text_format(struct text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    text_vformat(text, format, args);
    va_end(args);
}

void text_add_shell_word(struct text *text, const char *word)
{
    bool plain = word[0] != '\0';
    for (const char *at = word; *at; at++)
        plain = plain && (isalnum((unsigned char)*at) || strchr("_-./:,+@", *at) ||
                          (*at == '=' && word[0] == '-'));
    if (plain) {
        text_add(text, word);
        return;
    }
    text_add(text, "'");
    for (const char *at = word; *at; at++) {
        if (*at == '\'')
            text_add(text, "'\\''");
        else
            text_add_bytes(text, at, 1);
    }
    text_add(text, "'");
}

size_t utf8_length(const char *bytes, size_t available)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)bytes;
    if (available == 0)
        return 0;
    if (at[0] < 0x80)
        return 1;
    size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    if (at[0] < 0xc0 || at[0] >= 0xf8 || length > available)
        return 0;
    uint32_t code = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

void text_add_printable(struct text *text, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        size_t step = utf8_length(bytes + at, length - at);
        unsigned char first = (unsigned char)bytes[at];
        bool control = (step == 1 && iscntrl(first) && first != '\n' && first != '\t') ||
                       (step == 2 && first == 0xc2 && (unsigned char)bytes[at + 1] < 0xa0);
        if (step && !control)
            text_add_bytes(text, bytes + at, step);
        else if (first != '\r')
            text_add(text, "?");
        at += step ? step : 1;
    }
}

const char *text_str(const struct text *text)
{
    return text->data ? text->data : "";
}

char *text_take(struct text *text)
{
    char *data = text->data ? text->data : xcalloc(1, 1);
    *text = (struct text){0};
    return data;
}

bool str_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool str_starts(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool str_ends(const char *string, const char *suffix)
{
    size_t length = strlen(string);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(string + length - suffix_length, suffix) == 0;
}

char *str_trim(char *string)
{
    while (isspace((unsigned char)*string))
        string++;
    size_t length = strlen(string);
    while (length && isspace((unsigned char)string[length - 1]))
        string[--length] = '\0';
    return string;
}

int str_compare_natural(const char *a, const char *b)
{
    if (!a || !b)
        return (a != NULL) - (b != NULL);
    const char *x = a;
    const char *y = b;
    while (*x || *y) {
        if (!isdigit((unsigned char)*x) || !isdigit((unsigned char)*y)) {
            if (*x != *y)
                return (unsigned char)*x < (unsigned char)*y ? -1 : 1;
            x++, y++;
            continue;
        }
        x += strspn(x, "0");
        y += strspn(y, "0");
        size_t x_digits = strspn(x, "0123456789");
        size_t y_digits = strspn(y, "0123456789");
        if (x_digits != y_digits)
            return x_digits < y_digits ? -1 : 1;
        int order = memcmp(x, y, x_digits);
        if (order)
            return order;
        x += x_digits;
        y += y_digits;
    }
    return strcmp(a, b);
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}
