#include "base/option.h"

#include <string.h>

#include "base/quantity.h"
#include "base/suggest.h"
#include "base/text.h"

struct options options_new(const struct option_spec *specs, size_t size)
{
    static const struct option_spec none[] = {{0}};
    struct options options = {specs ? specs : none, xcalloc(1, size)};
    for (const struct option_spec *spec = options.specs; spec->name; spec++) {
        struct error err;
        if (spec->fallback && options_set(&options, spec, spec->fallback, &err) < 0)
            abort(); /* a mistake in our own table, which any test of the command meets */
    }
    return options;
}

void drop_options(struct options *options)
{
    for (const struct option_spec *spec = options->specs; spec && spec->name; spec++)
        if (spec->type == OPTION_LIST)
            drop_strlist((struct strlist *)((char *)options->values + spec->offset));
    free(options->values);
    *options = (struct options){0};
}

const struct option_spec *options_find(const struct options *options, const char *name)
{
    for (const struct option_spec *spec = options->specs; spec && spec->name; spec++) {
        size_t i = 0;
        while (name[i] && spec->name[i] == (name[i] == '_' ? '-' : name[i]))
            i++;
        if (!name[i] && !spec->name[i])
            return spec;
    }
    return NULL;
}

void options_names(const struct options *options, const char *prefix, struct strlist *names)
{
    for (const struct option_spec *spec = options->specs; spec && spec->name; spec++)
        strlist_adopt(names, xformat("%s%s", prefix, spec->name));
}

static const char *unit_of(const struct option_spec *spec)
{
    return str_equal(spec->value_name, "WATTS") ? "W"
           : str_equal(spec->value_name, "PCT") ? "%"
                                                : "";
}

/* Gives the value both exactly (unless it is an OPTION_NUMBER) and as a number to compare. */
static int parse_numeric(const struct option_spec *spec, const char *text, int64_t *whole,
                         double *number, struct error *err)
{
    enum option_type type = spec->type;
    *whole = 0;
    if (type == OPTION_NUMBER)
        return parse_number_in(text, unit_of(spec), number, err);
    int status = type == OPTION_DURATION ? parse_duration_ns(text, whole, err)
                 : type == OPTION_SIZE   ? parse_size_bytes(text, whole, err)
                                         : parse_integer(text, whole, err);
    *number = (double)*whole;
    return status;
}

static int set_numeric(const struct option_spec *spec, const char *text, void *field,
                       struct error *err)
{
    int64_t whole;
    int64_t unused;
    double number;
    double bound;
    if (parse_numeric(spec, text, &whole, &number, err) < 0)
        return -1;
    if (spec->min && parse_numeric(spec, spec->min, &unused, &bound, err) == 0 && number < bound)
        return error_set(err, ERR_INPUT, "must be at least %s, not %s", spec->min, text);
    if (spec->max && parse_numeric(spec, spec->max, &unused, &bound, err) == 0 && number > bound)
        return error_set(err, ERR_INPUT, "must be at most %s, not %s", spec->max, text);
    if (spec->type == OPTION_NUMBER)
        *(double *)field = number;
    else
        *(int64_t *)field = whole;
    return 0;
}

int options_set(const struct options *options, const struct option_spec *spec, const char *text,
                struct error *err)
{
    static const char *const truths[] = {"false", "true", NULL};
    void *field = (char *)options->values + spec->offset;
    if (!text[0])
        return error_set(err, ERR_INPUT, "the value is empty");
    if (spec->type == OPTION_TEXT) {
        *(const char **)field = text;
    } else if (spec->type == OPTION_LIST) {
        strlist_add(field, text);
    } else if (spec->type == OPTION_FLAG || spec->type == OPTION_CHOICE) {
        bool flag = spec->type == OPTION_FLAG;
        int place = choice_find("value", text, flag ? truths : spec->choices, err);
        if (place < 0)
            return -1;
        if (flag)
            *(bool *)field = place;
        else
            *(int *)field = place;
    } else {
        return set_numeric(spec, text, field, err);
    }
    return 0;
}
