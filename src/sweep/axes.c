#include "sweep/axes.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/quantity.h"
#include "job/pack.h"
#include "job/sweep_spec.h"

/* Whether two names would be one variable. */
static bool names_clash(const char *a, const char *b)
{
    for (; *a && *b; a++, b++)
        if (toupper((unsigned char)*a) != toupper((unsigned char)*b) &&
            !(strchr("-_", *a) && strchr("-_", *b)))
            return false;
    return *a == *b;
}

/* `values` may be NULL. */
static int add_axis(json_t *axes, const char *name, enum axis_kind kind, json_t *values,
                    struct error *err)
{
    for (size_t i = 0; i < json_array_size(axes); i++) {
        if (names_clash(json_get_text(json_array_get(axes, i), "name"), name)) {
            error_set(err, ERR_INPUT, "'%s' is given twice", name);
            return error_hint(err, "give all its values in one list, with commas");
        }
    }
    if (json_array_size(axes) == SEARCH_MAX_AXES)
        return error_set(err, ERR_INPUT, "a sweep can vary at most %d things", SEARCH_MAX_AXES);
    json_t *axis = json_append_object(axes);
    json_put_text(axis, "name", name);
    json_put_text(axis, "kind", axis_kind_names[kind]);
    json_object_set(axis, "values", values ? values : json_null());
    return 0;
}

int axes_add_knob(json_t *axes, const char *word, struct error *err)
{
    const char *equals = strchr(word, '=');
    AUTO(drop_memory) char *name = xstrndup(word, strcspn(word, "="));
    AUTO(drop_knob_values) struct knob_values list = {0};
    AUTO(drop_json) json_t *values = json_array();
    const struct knob *knob;
    if (knob_find(name, &knob, err) < 0 ||
        (equals && knob_parse_list(knob, equals + 1, &list, err) < 0))
        return -1;
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(values, knob_value_to_json(knob, list.items[i]));
    return add_axis(axes, knob->name, AXIS_KNOB, equals ? values : NULL, err);
}

/* A number only if the command would get the same text back: "007" and "1.50" stay as they are. */
static json_t *param_value(const char *text)
{
    AUTO(drop_json) json_t *number = json_loads(text, JSON_DECODE_ANY, NULL);
    AUTO(drop_memory) char *spelt = json_is_number(number) ? json_canonical(number) : NULL;
    return str_equal(spelt, text) ? TAKE(number) : json_text(text);
}

/* Adds the item, or the whole numbers that FIRST:LAST:STEP stands for. */
static int expand_item(const char *item, struct strlist *texts, struct error *err)
{
    AUTO(drop_strlist) struct strlist parts = {0};
    int64_t range[3];
    strlist_split(&parts, item, ":");
    bool is_range = parts.count == COUNT_OF(range);
    for (size_t i = 0; is_range && i < COUNT_OF(range); i++)
        is_range = parse_integer(parts.items[i], &range[i], err) == 0;
    if (!is_range) {
        strlist_add_new(texts, item);
        return 0;
    }
    int64_t span;
    if (range[2] < 1 || __builtin_sub_overflow(range[1], range[0], &span) || span < 0 ||
        span / range[2] >= SWEEP_MOST_SETTINGS) {
        error_set(err, ERR_INPUT, "'%s' is no range of 1 to %d values", item, SWEEP_MOST_SETTINGS);
        return error_hint(err, "write FIRST:LAST:STEP, going up");
    }
    for (int64_t i = 0; i <= span / range[2]; i++) {
        AUTO(drop_memory) char *text = xformat("%" PRId64, range[0] + i * range[2]);
        strlist_add_new(texts, text);
    }
    return 0;
}

static int check_param_name(const char *name, struct error *err)
{
    bool plain = isalpha((unsigned char)name[0]);
    for (const char *at = name; *at; at++)
        plain = plain && (isalnum((unsigned char)*at) || strchr("-_", *at));
    if (!plain) {
        error_set(err, ERR_INPUT, "'%s' cannot be the name of a parameter", name);
        return error_hint(err, "use letters, digits, '-' and '_', and start with a letter");
    }
    if (!knob_named(name) && !pack_is_key(name))
        return 0;
    error_set(err, ERR_INPUT, "the name '%s' is taken", name);
    return error_hint(err, "use --%s%s, or give the parameter another name",
                      knob_named(name) ? "knob " : "", name);
}

/* Numbers go up, as a search needs them to. Anything else keeps its order. */
static void insert_value(json_t *values, json_t *value)
{
    size_t place = json_array_size(values);
    while (place > 0 && json_is_number(value) &&
           json_is_number(json_array_get(values, place - 1)) &&
           json_number_value(json_array_get(values, place - 1)) > json_number_value(value))
        place--;
    json_array_insert(values, place, value);
}

int axes_add_param(json_t *axes, const char *word, json_t *standard, struct error *err)
{
    const char *equals = strchr(word, '=');
    AUTO(drop_memory) char *name = xstrndup(word, strcspn(word, "="));
    AUTO(drop_strlist) struct strlist items = {0};
    AUTO(drop_strlist) struct strlist texts = {0};
    AUTO(drop_json) json_t *values = json_array();
    if (check_param_name(name, err) < 0)
        return -1;
    strlist_split(&items, equals ? equals + 1 : "", ",");
    if (items.count == 0) {
        error_set(err, ERR_INPUT, "'%s' has no values", name);
        return error_hint(err, "write %s=1,2,4 or %s=1:8:1", name, name);
    }
    for (size_t i = 0; i < items.count; i++)
        if (expand_item(items.items[i], &texts, err) < 0)
            return -1;
    for (size_t i = 0; i < texts.count; i++) {
        AUTO(drop_json) json_t *value = param_value(texts.items[i]);
        if (json_is_string(value) && !str_equal(json_string_value(value), texts.items[i]))
            return error_set(err, ERR_INPUT, "a value of '%s' is not UTF-8", name);
        insert_value(values, value);
        if (i == 0)
            json_object_set(standard, name, value);
    }
    return add_axis(axes, name, AXIS_PARAM, values, err);
}

int axes_add_packing(json_t *axes, const char *key, const char *list, struct error *err)
{
    AUTO(drop_json) json_t *values = NULL;
    return pack_parse_list(key, list, &values, err) < 0
               ? -1
               : add_axis(axes, key, AXIS_PACKING, values, err);
}
