#include "base/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"

/* Fifteen digits keep 0.1 from being written as 0.10000000000000001. */
#define DUMP_FLAGS (JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

json_t *json_document(void)
{
    json_t *document = json_object();
    json_put_integer(document, "format_version", FORMAT_VERSION);
    return document;
}

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *value = json_string(text);
    if (value)
        return value;
    AUTO(drop_text) struct text valid = {0};
    text_add_printable(&valid, text, strlen(text));
    return json_string(text_str(&valid));
}

json_t *json_measured(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_from_strlist(const struct strlist *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_text(list->items[i]));
    return array;
}

void json_put_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_text(text));
}

void json_put_number(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, json_measured(value));
}

void json_put_integer(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_integer(value));
}

void json_put_bool(json_t *object, const char *key, bool value)
{
    json_object_set_new(object, key, json_boolean(value));
}

void json_put_time(json_t *object, const char *key, int64_t utc_ns)
{
    struct time_text time = time_format(utc_ns);
    json_put_text(object, key, utc_ns ? time.text : NULL);
}

json_t *json_put_array(json_t *object, const char *key)
{
    json_t *array = json_array();
    json_object_set_new(object, key, array);
    return array;
}

json_t *json_append_object(json_t *array)
{
    json_t *object = json_object();
    json_array_append_new(array, object);
    return object;
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

double json_get_number(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

int64_t json_get_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

int64_t json_get_time_ns(const json_t *object, const char *key)
{
    const char *text = json_get_text(object, key);
    int64_t utc_ns;
    return text && time_parse(text, &utc_ns) ? utc_ns : 0;
}

void json_get_strlist(const json_t *object, const char *key, struct strlist *out)
{
    json_t *array = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)))
            strlist_add(out, json_string_value(json_array_get(array, i)));
}

static int add_to_text(const char *bytes, size_t length, void *text)
{
    text_add_bytes(text, bytes, length);
    return 0;
}

char *json_canonical(const json_t *value)
{
    struct text text = {0};
    json_dump_callback(value, add_to_text, &text, DUMP_FLAGS | JSON_COMPACT | JSON_SORT_KEYS);
    return text_take(&text);
}

char *json_pretty(const json_t *value)
{
    struct text text = {0};
    json_dump_callback(value, add_to_text, &text, DUMP_FLAGS | JSON_INDENT(2));
    text_add(&text, "\n");
    return text_take(&text);
}

int json_save(const char *path, const json_t *value, struct error *err)
{
    AUTO(drop_memory) char *text = json_pretty(value);
    return file_commit(path, text, strlen(text), err);
}

int format_version_check(int64_t version, struct error *err)
{
    if (version <= FORMAT_VERSION)
        return 0;
    error_set(err, ERR_NEWER, "format version %" PRId64 " is newer than this program's (%d)",
              version, FORMAT_VERSION);
    return error_hint(err, "upgrade rackdyno");
}

static int syntax_error(const char *path, const json_error_t *syntax, struct error *err)
{
    enum json_error_code code = json_error_code(syntax);
    error_set(err, ERR_INPUT, "%s:%d:%d: not valid JSON: %s", path, syntax->line, syntax->column,
              syntax->text);
    if (code == json_error_invalid_utf8)
        return error_hint(err, "save the file as UTF-8");
    if (code == json_error_duplicate_key)
        return error_hint(err, "keep one of the two");
    if (code == json_error_premature_end_of_input)
        return error_hint(err, "the file ends early: look for a missing quote or bracket");
    if (strstr(syntax->text, "escape"))
        return error_hint(err, "write each backslash twice, as in \"(\\\\S+)\"");
    return error_hint(err, "JSON takes double quotes, no comma before a closing bracket, and no "
                           "comments (use a \"comment\" key)");
}

int json_load_document(const char *path, size_t limit_bytes, json_t **out, struct error *err)
{
    AUTO(drop_text) struct text file = {0};
    if (file_read(path, limit_bytes, &file, err) < 0)
        return -1;
    const char *start = text_str(&file);
    if (memchr(start, '\0', file.length)) {
        error_set(err, ERR_INPUT, "%s: holds NUL bytes, so it is UTF-16 or not text", path);
        return error_hint(err, "save the file as UTF-8");
    }
    if (str_starts(start, "\xef\xbb\xbf"))
        start += 3;
    if (!start[strspn(start, " \t\r\n")])
        return error_set(err, ERR_INPUT, "%s: the file is empty", path);
    json_error_t syntax;
    AUTO(drop_json) json_t *document =
        json_loads(start, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &syntax);
    if (!document)
        return syntax_error(path, &syntax, err);
    if (!json_is_object(document))
        return error_set(err, ERR_INPUT, "%s: must hold one JSON object, { ... }", path);
    json_t *version = json_object_get(document, "format_version");
    if (version && json_integer_value(version) < 1)
        return error_set(err, ERR_INPUT, "%s: format_version: must be a whole number from 1", path);
    if (format_version_check(json_integer_value(version), err) < 0)
        return error_wrap(err, "%s", path);
    *out = TAKE(document);
    return 0;
}
