#include "sweep/advice_setting.h"

#include <ctype.h>
#include <math.h>

#include "base/text.h"

void drop_setting_axes(struct setting_axes *axes)
{
    free(axes->items);
}

static int compare_axes(const void *left, const void *right)
{
    const struct setting_axis *a = left;
    const struct setting_axis *b = right;
    if (a->knob && b->knob)
        return (int)b->knob->id - (int)a->knob->id;
    if (a->knob || b->knob)
        return a->knob ? 1 : -1;
    return str_compare_natural(a->name, b->name);
}

struct setting_axes setting_axes_of(const struct readout *readout)
{
    struct setting_axes axes = {.readout = readout};
    AUTO(drop_json) json_t *seen = json_object();
    for (size_t i = 0; i < readout->count; i++) {
        const char *name;
        json_t *value;
        json_object_foreach (readout->items[i].setting, name, value) {
            if (json_object_get(seen, name))
                continue;
            json_put_bool(seen, name, true);
            *APPEND(axes.items, axes.count) = (struct setting_axis){name, knob_named(name)};
        }
    }
    array_sort(axes.items, axes.count, sizeof *axes.items, compare_axes);
    return axes;
}

bool setting_axes_have(const struct setting_axes *axes, enum knob_id id)
{
    for (size_t i = 0; i < axes->count; i++)
        if (axes->items[i].knob == &knobs[id])
            return true;
    return false;
}

static int compare_values(const json_t *a, const json_t *b)
{
    if (!a || !b)
        return (a == NULL) - (b == NULL);
    if (json_is_number(a) && json_is_number(b))
        return (json_number_value(a) > json_number_value(b)) -
               (json_number_value(a) < json_number_value(b));
    if (json_typeof(a) != json_typeof(b))
        return json_is_number(a)   ? -1
               : json_is_number(b) ? 1
                                   : (int)json_typeof(a) - (int)json_typeof(b);
    return str_compare_natural(json_string_value(a), json_string_value(b));
}

int setting_compare(const struct setting_axes *axes, const char *ignored, const json_t *a,
                    const json_t *b)
{
    for (size_t i = 0; i < axes->count; i++) {
        const char *name = axes->items[i].name;
        if (str_equal(name, ignored))
            continue;
        int order = compare_values(json_object_get(a, name), json_object_get(b, name));
        if (order)
            return order;
    }
    return 0;
}

json_t *setting_tidy(const json_t *setting)
{
    json_t *tidy = json_object();
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)setting, name, value) {
        double number = json_real_value(value);
        if (json_is_real(value) && number == floor(number) && fabs(number) < 1e15)
            json_put_integer(tidy, name, (int64_t)number);
        else
            json_object_set(tidy, name, value);
    }
    return tidy;
}

double setting_knob_value(const json_t *setting, const struct knob *knob)
{
    const json_t *value = knob ? json_object_get(setting, knob->name) : NULL;
    return value ? knob_value_from_json(knob, value) : NAN;
}

bool setting_has_knobs(const json_t *setting)
{
    for (size_t i = 0; i < KNOB_COUNT; i++)
        if (json_object_get(setting, knobs[i].name))
            return true;
    return false;
}

static char *spell(const json_t *value)
{
    return json_is_string(value) ? xformat("%s", json_string_value(value)) : json_canonical(value);
}

char *setting_words(const json_t *setting)
{
    struct text words = {0};
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)setting, name, value) {
        const struct knob *knob = knob_named(name);
        AUTO(drop_memory) char *spelt = spell(value);
        text_format(&words, "%s%s%s%s", words.length ? ", " : "", name, knob ? " " : "=", spelt);
        if (knob && knob->unit[0])
            text_format(&words, " %s", knob->unit);
    }
    if (words.length == 0)
        text_add(&words, "the default");
    return text_take(&words);
}

void setting_add_variable(struct text *line, const char *name, const char *value)
{
    text_add(line, "RACKDYNO_PARAM_");
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        text_format(line, "%c", isalnum(*at) ? toupper(*at) : '_');
    text_add(line, "=");
    text_add_shell_word(line, value);
}

static void add_gpus(struct text *line, const struct setting_axes *axes, const char *gpu)
{
    const struct strlist *swept = &axes->readout->gpus;
    for (size_t i = 0; i < (gpu ? 1 : swept->count); i++) {
        text_add(line, " --gpu ");
        text_add_shell_word(line, gpu ? gpu : swept->items[i]);
    }
}

static void add_step(struct text *line, const struct setting_axes *axes,
                     const struct setting_axis *axis, const json_t *value, const char *gpu)
{
    AUTO(drop_memory) char *spelt = spell(value);
    text_add(line, line->length ? " && " : "");
    if (!axis->knob) {
        text_add(line, "export ");
        setting_add_variable(line, axis->name, spelt);
        return;
    }
    text_format(line, "rackdyno knob set %s ", axis->name);
    text_add_shell_word(line, spelt);
    if (axis->knob->per_gpu)
        add_gpus(line, axes, gpu);
}

static void add_probe_option(struct text *options, const char *name, const json_t *value)
{
    AUTO(drop_memory) char *spelt = spell(value);
    AUTO(drop_memory) char *word = xformat("--%s=%s", name, spelt);
    text_add(options, " ");
    text_add_shell_word(options, word);
}

/* A probe takes one GPU, and else the first that it sees, which may not have been swept. */
static void add_probe(struct text *line, const struct readout *readout, const char *options,
                      const char *gpu)
{
    text_format(line, "%srackdyno probe %s%s", line->length ? " && " : "", readout->probe->name,
                options);
    if (readout->probe->per == PER_GPU && (gpu || readout->gpus.count)) {
        text_add(line, " --gpu ");
        text_add_shell_word(line, gpu ? gpu : readout->gpus.items[0]);
    }
}

char *setting_command(const struct setting_axes *axes, const json_t *setting, const char *gpu)
{
    bool any_knob = false;
    bool only_gpu_knobs = true;
    for (size_t i = 0; i < axes->count; i++) {
        const struct knob *knob = axes->items[i].knob;
        any_knob = any_knob || knob;
        only_gpu_knobs = only_gpu_knobs && (!knob || knob->per_gpu);
    }
    struct text line = {0};
    if (!setting_has_knobs(setting) && (any_knob || axes->count == 0)) {
        text_add(&line, "rackdyno knob restore --all");
        if (only_gpu_knobs)
            add_gpus(&line, axes, gpu);
    }
    AUTO(drop_text) struct text options = {0};
    for (size_t i = axes->count; i-- > 0;) {
        const json_t *value = json_object_get(setting, axes->items[i].name);
        if (value && axes->readout->probe && !axes->items[i].knob)
            add_probe_option(&options, axes->items[i].name, value);
        else if (value)
            add_step(&line, axes, &axes->items[i], value, gpu);
    }
    if (options.length)
        add_probe(&line, axes->readout, options.data, gpu);
    /* With parameters alone, the default is the command as it was given. */
    if (line.length == 0)
        text_add(&line, "true");
    return text_take(&line);
}
