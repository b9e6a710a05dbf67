#include "parser/exposition_reader.h"

#include <ctype.h>
#include <string.h>

bool excerpt_is(struct excerpt excerpt, const char *text)
{
    return strlen(text) == excerpt.length && memcmp(excerpt.start, text, excerpt.length) == 0;
}

static const char *skip_blanks(const char *at)
{
    while (*at == ' ' || *at == '\t' || *at == '\r')
        at++;
    return at;
}

bool exposition_next(struct exposition_reader *reader)
{
    while (*reader->next) {
        const char *start = skip_blanks(reader->next);
        const char *end = strchrnul(start, '\n');
        reader->next = end + (*end != '\0');
        reader->line_number++;
        if (start < end && *start != '#') {
            reader->name = (struct excerpt){start, strcspn(start, "{ \t\r\n")};
            return true;
        }
    }
    return false;
}

void exposition_skip_alike(struct exposition_reader *reader)
{
    struct excerpt name = reader->name;
    while (strncmp(reader->next, name.start, name.length) == 0 &&
           reader->next[name.length] == '{') {
        const char *end = strchrnul(reader->next, '\n');
        reader->next = end + (*end != '\0');
        reader->line_number++;
    }
}

/* These two give what follows, or NULL if the text is malformed. */
static const char *read_label(const char *at, struct excerpt *name, struct excerpt *value)
{
    *name = (struct excerpt){at, strcspn(at, "= \t\n}")};
    at = skip_blanks(at + name->length);
    if (!name->length || *at != '=')
        return NULL;
    at = skip_blanks(at + 1);
    if (*at != '"')
        return NULL;
    for (value->start = ++at; *at != '"'; at++) {
        at += *at == '\\';
        if (!*at || *at == '\n')
            return NULL;
    }
    value->length = (size_t)(at - value->start);
    return skip_blanks(at + 1);
}

static const char *read_labels(const char *at, struct exposition_values *out)
{
    for (at = skip_blanks(at); *at != '}'; at = skip_blanks(at + (*at == ','))) {
        size_t place = out->label_count;
        if (place == EXPOSITION_LABELS_MOST)
            return NULL;
        at = read_label(at, &out->labels[place].name, &out->labels[place].value);
        if (!at || (*at != ',' && *at != '}'))
            return NULL;
        out->label_count++;
    }
    return skip_blanks(at + 1);
}

static bool read_value(const char *at, double *out)
{
    char *end;
    /* strtod() would go on to the next line. */
    if (isspace((unsigned char)*at))
        return false;
    *out = strtod(at, &end);
    if (end == at || (*end && !isspace((unsigned char)*end)))
        return false;
    /* A time stamp may follow, and OpenMetrics's exemplar. */
    at = skip_blanks(end);
    at = skip_blanks(at + strspn(at, "-.0123456789"));
    return !*at || *at == '\n' || *at == '#';
}

int exposition_read(const struct exposition_reader *reader, struct exposition_values *out,
                    struct error *err)
{
    const char *at = skip_blanks(reader->name.start + reader->name.length);
    out->label_count = 0;
    at = *at == '{' ? read_labels(at + 1, out) : at;
    if (at && read_value(at, &out->value))
        return 0;
    return error_set(err, ERR_INPUT, "line %zu: cannot read the %s of %.*s", reader->line_number,
                     at ? "value" : "labels", (int)reader->name.length, reader->name.start);
}
