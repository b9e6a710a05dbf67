#include "parser/lines.h"

#include <string.h>

#include "base/quantity.h"

#define DIGITS "0123456789"

/* The length of the colour code or other control sequence at `bytes`, or 0. */
static size_t escape_length(const char *bytes, size_t available)
{
    if (available < 2 || bytes[0] != '\033' || bytes[1] != '[')
        return 0;
    size_t length = 2;
    while (length < available && bytes[length] >= ' ' && bytes[length] < '@')
        length++;
    return length + (length < available && bytes[length] >= '@');
}

/* Skips "12: " (srun --label) or "[1,12]<stdout>:" (mpirun --tag-output). */
static char *skip_rank_label(char *line)
{
    char *end = line + strspn(line, DIGITS);
    if (end > line && end[0] == ':' && (end[1] == ' ' || !end[1]))
        return end + 1;
    end = line + strspn(line, "[," DIGITS);
    bool tagged = str_starts(end, "]<stdout>:") || str_starts(end, "]<stderr>:");
    return tagged ? strchr(end, ':') + 1 : line;
}

struct lines lines_split(const char *bytes, size_t length)
{
    struct lines lines = {.storage = xcalloc(length + 1, 1)};
    char *end = lines.storage;
    for (size_t at = length >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; at < length;) {
        size_t escape = escape_length(bytes + at, length - at);
        if (escape)
            at += escape;
        else if (bytes[at++] != '\r')
            *end++ = (char)(bytes[at - 1] ? bytes[at - 1] : '?');
        else if (at == length || bytes[at] != '\n')
            *end++ = '\n';
    }
    lines.open_ended = end > lines.storage && end[-1] != '\n';
    size_t count = lines.open_ended;
    for (const char *at = lines.storage; at < end; at++)
        count += *at == '\n';
    lines.too_many = count > LINES_LIMIT;
    for (char *rest = lines.storage; !lines.too_many && rest && *rest;)
        *APPEND(lines.items, lines.count) =
            str_trim(skip_rank_label(str_trim(strsep(&rest, "\n"))));
    return lines;
}

void drop_lines(struct lines *lines)
{
    free(lines->storage);
    free(lines->items);
    *lines = (struct lines){0};
}

size_t lines_find(const struct lines *lines, size_t from, const char *words)
{
    for (size_t i = from; i < lines->count; i++)
        if (strstr(lines->items[i], words))
            return i;
    return lines->count;
}

size_t lines_find_last(const struct lines *lines, const char *words)
{
    for (size_t i = lines->count; i-- > 0;)
        if (strstr(lines->items[i], words))
            return i;
    return lines->count;
}

bool lines_have(const struct lines *lines, const char *words)
{
    return lines_find(lines, 0, words) < lines->count;
}

bool line_is_open(const struct lines *lines, size_t index)
{
    return lines->open_ended && index + 1 == lines->count;
}

struct strlist line_words(const struct lines *lines, size_t index)
{
    struct strlist words = {0};
    strlist_split(&words, lines->items[index], " \t");
    return words;
}

bool word_is_count(const char *word)
{
    return word[0] && !word[strspn(word, DIGITS)];
}

int line_number(const struct lines *lines, size_t index, const char *word, double *out,
                struct error *err)
{
    if (parse_number(word, out, err) == 0 && *out >= 0)
        return 0;
    if (line_is_open(lines, index))
        return error_bad_line(err, index);
    error_set(err, ERR_INPUT, "line %zu: '%.40s' is not a usable number", index + 1, word);
    return strchr(word, ',') ? error_hint(err, "run the benchmark with LC_ALL=C")
                             : error_hint(err, "look at that line; a run that is too short to "
                                               "time needs a larger problem");
}

int line_number_after(const struct lines *lines, size_t index, const char *label, double *out,
                      struct error *err)
{
    const char *at = strstr(lines->items[index], label);
    if (!at)
        return error_bad_line(err, index);
    at += strlen(label);
    at += strspn(at, " \t:=");
    size_t length = strcspn(at, " \t");
    if (!length || (!at[length] && line_is_open(lines, index)))
        return error_bad_line(err, index);
    AUTO(drop_memory) char *word = xstrndup(at, length - (at[length - 1] == ','));
    return line_number(lines, index, word, out, err);
}

int lines_json(const struct lines *lines, size_t index, json_t **out, struct error *err)
{
    while (index > 0 && lines->items[index][0] != '{')
        index--;
    AUTO(drop_text) struct text rest = {0};
    for (size_t i = index; i < lines->count; i++) {
        text_add(&rest, lines->items[i]);
        text_add(&rest, "\n");
    }
    json_error_t cause;
    *out = json_loads(text_str(&rest), JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &cause);
    if (*out)
        return 0;
    size_t fault = index + (size_t)(cause.line > 0 ? cause.line - 1 : 0);
    return fault + 1 >= lines->count ? error_cut_short(err, "the end of its JSON")
                                     : error_bad_line(err, fault);
}
