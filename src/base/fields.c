#include "base/fields.h"

#include <inttypes.h>
#include <math.h>

#include "base/quantity.h"
#include "base/suggest.h"
#include "base/text.h"

static const char *type_name(const json_t *value)
{
    return json_is_object(value)    ? "an object"
           : json_is_array(value)   ? "an array"
           : json_is_string(value)  ? "text"
           : json_is_number(value)  ? "a number"
           : json_is_boolean(value) ? "true or false"
                                    : "null";
}

void field_fail_with(struct fields *fields, const char *key, const struct error *cause)
{
    if (fields->failed)
        return;
    fields->failed = true;
    fields->error = *cause;
    fields->error.kind = ERR_INPUT;
    if (key || fields->path[0])
        error_wrap(&fields->error, "%s%s%.100s", fields->path, key && fields->path[0] ? "." : "",
                   key ? key : "");
}

void field_fail(struct fields *fields, const char *key, const char *hint, const char *format, ...)
{
    AUTO(drop_text) struct text message = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&message, format, args);
    va_end(args);
    struct error cause;
    error_set(&cause, ERR_INPUT, "%s", text_str(&message));
    error_hint(&cause, "%s", hint ? hint : "");
    field_fail_with(fields, key, &cause);
}

struct fields fields_begin(json_t *object, const char *path, ...)
{
    struct fields fields = {.object = object};
    va_list args;
    va_start(args, path);
    vsnprintf(fields.path, sizeof fields.path, path, args);
    va_end(args);
    if (object && !json_is_object(object))
        field_fail(&fields, NULL, NULL, "must be an object, not %s", type_name(object));
    return fields;
}

int fields_end(struct fields *fields, struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach (fields->object, key, value) {
        if (str_equal(key, "comment") || strlist_has(&fields->known, key))
            continue;
        struct error cause;
        error_unknown(&cause, "key", key, &fields->known);
        fields->failed = false;
        field_fail_with(fields, key, &cause);
        break;
    }
    drop_strlist(&fields->known);
    if (fields->failed)
        *err = fields->error;
    return fields->failed ? -1 : 0;
}

struct fields fields_enter(struct fields *parent, const char *key)
{
    return fields_begin(field_any(parent, key), "%s%s%s", parent->path, parent->path[0] ? "." : "",
                        key);
}

struct fields fields_enter_item(struct fields *parent, const char *key, size_t index)
{
    return fields_begin(json_array_get(field_any(parent, key), index), "%s%s%s[%zu]", parent->path,
                        parent->path[0] ? "." : "", key, index);
}

void fields_leave(struct fields *parent, struct fields *child)
{
    struct error cause;
    if (fields_end(child, &cause) < 0 && !parent->failed) {
        parent->failed = true;
        parent->error = cause;
    }
}

json_t *field_any(struct fields *fields, const char *key)
{
    strlist_add_new(&fields->known, key);
    json_t *value = json_object_get(fields->object, key);
    return json_is_null(value) ? NULL : value;
}

/* Whether `value` is there and, as the caller found, `fits`. Records the error if it does not. */
static bool usable(struct fields *fields, const char *key, const json_t *value, bool fits,
                   const char *wanted)
{
    if (value && !fits)
        field_fail(fields, key, NULL, "must be %s, not %s", wanted, type_name(value));
    return value && fits;
}

size_t field_array(struct fields *fields, const char *key)
{
    json_t *value = field_any(fields, key);
    return usable(fields, key, value, json_is_array(value), "an array") ? json_array_size(value)
                                                                        : 0;
}

static const char *checked_text(struct fields *fields, const char *key, const json_t *value)
{
    if (!usable(fields, key, value, json_is_string(value), "text in double quotes"))
        return NULL;
    if (json_string_length(value) > 0)
        return json_string_value(value);
    field_fail(fields, key, "give it a value, or leave it out", "is empty");
    return NULL;
}

void field_text(struct fields *fields, const char *key, const char **out)
{
    const char *text = checked_text(fields, key, field_any(fields, key));
    if (text)
        *out = text;
}

void field_texts(struct fields *fields, const char *key, struct strlist *out)
{
    json_t *value = field_any(fields, key);
    bool many = json_is_array(value);
    for (size_t i = 0; i < (many ? json_array_size(value) : 1); i++) {
        AUTO(drop_memory) char *place = many ? xformat("%s[%zu]", key, i) : xstrdup(key);
        const char *text = checked_text(fields, place, many ? json_array_get(value, i) : value);
        if (text)
            strlist_add(out, text);
    }
}

void field_bool(struct fields *fields, const char *key, bool *out)
{
    json_t *value = field_any(fields, key);
    if (usable(fields, key, value, json_is_boolean(value), "true or false"))
        *out = json_is_true(value);
}

void field_number(struct fields *fields, const char *key, double *out)
{
    json_t *value = field_any(fields, key);
    if (usable(fields, key, value, json_is_number(value), "a number without quotes"))
        *out = json_number_value(value);
}

void field_integer(struct fields *fields, const char *key, int64_t min, int64_t max, int64_t *out)
{
    double number = NAN;
    field_number(fields, key, &number);
    if (isnan(number))
        return;
    if (number == floor(number) && number >= (double)min && number <= (double)max)
        *out = (int64_t)number;
    else
        field_fail(fields, key, NULL, "must be a whole number from %" PRId64 " to %" PRId64, min,
                   max);
}

void field_duration_ns(struct fields *fields, const char *key, int64_t *out_ns)
{
    json_t *value = field_any(fields, key);
    struct error cause;
    int64_t duration_ns;
    if (!usable(fields, key, value, json_is_string(value), "text with a unit, such as \"10m\""))
        return;
    if (parse_duration_ns(json_string_value(value), &duration_ns, &cause) < 0)
        field_fail_with(fields, key, &cause);
    else if (duration_ns == 0)
        field_fail(fields, key, NULL, "must be longer than zero");
    else
        *out_ns = duration_ns;
}

int field_choice(struct fields *fields, const char *key, const char *const *choices, int fallback)
{
    const char *word = NULL;
    field_text(fields, key, &word);
    struct error cause;
    int place = word ? choice_find("value", word, choices, &cause) : fallback;
    if (word && place < 0)
        field_fail_with(fields, key, &cause);
    return place < 0 ? fallback : place;
}
