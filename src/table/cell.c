#include "table/cell.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

bool cell_is_missing(const char *text)
{
    static const char *const spellings[] = {
        "",
        "-",
        "--",
        "–",
        "—",
        "?",
        "na",
        "n/a",
        "n.a.",
        "nan",
        "-nan",
        "nat",
        "null",
        "none",
        "nil",
        "\\n",
        "<na>",
        "[n/a]",
        "#n/a",
        "#nv",
        "#div/0!",
        "#value!",
        "#ref!",
        "#name?",
        "#null!",
        "#num!",
        "[not supported]",
        "[unknown error]",
    };
    if (isdigit((unsigned char)text[0]))
        return false;
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if ((spellings[i][0] == text[0] || spellings[i][0] == (text[0] | 0x20)) &&
            strcasecmp(text, spellings[i]) == 0)
            return true;
    return false;
}

/* The bytes of the space at `text`, or 0. A stray byte-order mark counts as one. */
static size_t space_length(const char *text)
{
    static const char *const wide[] = {"\u00a0", "\u202f", "\u2009", "\u3000", "\u200b", "\ufeff"};
    if ((unsigned char)*text < 0x80)
        return *text == ' ' || (*text >= '\t' && *text <= '\r');
    for (size_t i = 0; i < COUNT_OF(wide); i++)
        if (str_starts(text, wide[i]))
            return strlen(wide[i]);
    return 0;
}

char *cell_trim(char *text)
{
    while (space_length(text))
        text += space_length(text);
    char *end = text;
    for (char *at = text; *at;) {
        size_t space = space_length(at);
        at += space ? space : 1;
        if (!space)
            end = at;
    }
    *end = '\0';
    return text;
}

bool cell_to_ascii(const char *text, char *out, size_t size)
{
    const unsigned char *at = (const unsigned char *)text;
    size_t length = 0;
    for (; *at && length + 1 < size; length++) {
        size_t space = space_length((const char *)at);
        if (space) {
            out[length] = ' ';
            at += space;
        } else if (at[0] == 0xef && ((at[1] == 0xbc && at[2] > 0x80) ||
                                     (at[1] == 0xbd && at[2] >= 0x80 && at[2] < 0x9f))) {
            out[length] = (char)((at[1] == 0xbc ? 0x20 : 0x60) + (at[2] & 0x3f));
            at += 3;
        } else if (at[0] == 0xe2 && str_starts((const char *)at, "\u2212")) {
            out[length] = '-';
            at += 3;
        } else {
            out[length] = (char)*at++;
        }
    }
    out[length] = '\0';
    return !*at;
}

char *cell_key(const char *text)
{
    char *key = xstrndup(text, strlen(text));
    if (!cell_to_ascii(text, key, strlen(text) + 1))
        return key;
    size_t length = 0;
    for (const char *at = key; *at; at++) {
        unsigned char letter = (unsigned char)*at;
        if (isalnum(letter) || letter >= 0x80)
            key[length++] = (char)tolower(letter);
        else if (length && key[length - 1] != '_')
            key[length++] = '_';
    }
    key[length && key[length - 1] == '_' ? length - 1 : length] = '\0';
    return key;
}

bool cell_names_match(const char *a, const char *b)
{
    AUTO(drop_memory) char *left_key = cell_key(a);
    AUTO(drop_memory) char *right_key = cell_key(b);
    for (const char *left = left_key, *right = right_key;; left++, right++) {
        left += *left == '_';
        right += *right == '_';
        if (*left != *right || !*left)
            return *left == *right && *left_key;
    }
}

/* Reads digits in which `mark` is the decimal mark, and any other sign groups thousands. */
static double read_digits(const char *text, size_t length, char mark, const char *exponent,
                          size_t exponent_length)
{
    char plain[128];
    size_t used = 0, run = 0;
    char grouping = 0;
    bool in_fraction = false;
    for (size_t i = 0; i < length; i++) {
        if (isdigit((unsigned char)text[i])) {
            plain[used++] = text[i];
            run++;
            continue;
        }
        if (in_fraction || (grouping && run != 3))
            return NAN;
        if (text[i] == mark) {
            plain[used++] = '.';
            in_fraction = true;
        } else if (grouping ? text[i] != grouping : (run < 1 || run > 3 || text[0] == '0')) {
            return NAN;
        } else {
            grouping = text[i];
        }
        run = 0;
    }
    if (used == (size_t)in_fraction || (grouping && !in_fraction && run != 3))
        return NAN;
    memcpy(plain + used, exponent, exponent_length);
    plain[used + exponent_length] = '\0';
    double value = strtod(plain, NULL);
    return isfinite(value) ? value : NAN;
}

bool cell_read_number(const char *text, struct cell_number *out)
{
    char ascii[128] = {0};
    if (!cell_to_ascii(text, ascii, sizeof ascii))
        return false;
    const char *digits = ascii + (ascii[0] == '-' || ascii[0] == '+');
    const char *end = digits;
    bool marked = false;
    for (; isdigit((unsigned char)*end) || *end == '.' || *end == ',' ||
           ((*end == ' ' || *end == '\'') && isdigit((unsigned char)end[1]));
         end++)
        marked |= *end == '.' || *end == ',';
    const char *rest = end;
    if (*rest == 'e' || *rest == 'E') {
        const char *power = rest + 1 + (rest[1] == '-' || rest[1] == '+');
        if (isdigit((unsigned char)*power))
            rest = power + strspn(power, "0123456789");
    }
    const char *unit = rest + strspn(rest, " ");
    if (strlen(unit) >= UNIT_SIZE || strpbrk(unit, "0123456789") ||
        (*unit && !isalpha((unsigned char)*unit) && *unit != '%' && (unsigned char)*unit < 0x80))
        return false;
    memcpy(out->unit, unit, strlen(unit) + 1);
    double sign = ascii[0] == '-' ? -1 : 1;
    size_t length = (size_t)(end - digits);
    size_t exponent_length = (size_t)(rest - end);
    out->with_point = sign * read_digits(digits, length, '.', end, exponent_length);
    out->with_comma =
        marked ? sign * read_digits(digits, length, ',', end, exponent_length) : out->with_point;
    return !isnan(out->with_point) || !isnan(out->with_comma);
}
