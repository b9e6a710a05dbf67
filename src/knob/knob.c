#include "knob/knob.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/quantity.h"
#include "base/suggest.h"

enum { LIST_LIMIT = 10000 };

/* No device comes near this, and up to it a value fits NVML's milliwatts. */
#define VALUE_LIMIT 1e6
/* Some CPUs have steps such as 2265.6 MHz, which people round. */
#define STEP_TOLERANCE 0.5

const struct knob knobs[KNOB_COUNT] = {
    {KNOB_GPU_CLOCK, "gpu-clock", "MHz", KNOB_IS_CLOCK, true},
    {KNOB_GPU_POWER_CAP, "gpu-power-cap", "W", KNOB_IS_CAP, true},
    {KNOB_CPU_CLOCK, "cpu-clock", "MHz", KNOB_IS_CLOCK, false},
    {KNOB_CPU_BOOST, "cpu-boost", "", KNOB_IS_SWITCH, false},
    {KNOB_CPU_UNCORE, "cpu-uncore", "MHz", KNOB_IS_CLOCK, false},
    {KNOB_CPU_POWER_CAP, "cpu-power-cap", "W", KNOB_IS_CAP, false},
};
const char *const knob_names[KNOB_COUNT + 1] = {"gpu-clock", "gpu-power-cap", "cpu-clock",
                                                "cpu-boost", "cpu-uncore",    "cpu-power-cap"};

static const struct {
    enum knob_kind kind;
    const char *name;
    double factor;
} units[] = {
    {KNOB_IS_CLOCK, "kHz", 1e-3}, {KNOB_IS_CLOCK, "MHz", 1}, {KNOB_IS_CLOCK, "GHz", 1e3},
    {KNOB_IS_CAP, "kW", 1e3},     {KNOB_IS_CAP, "W", 1},
};

const struct knob *knob_named(const char *name)
{
    for (int i = 0; i < KNOB_COUNT; i++)
        if (str_equal(knobs[i].name, name))
            return &knobs[i];
    return NULL;
}

int knob_find(const char *name, const struct knob **out, struct error *err)
{
    if ((*out = knob_named(name)))
        return 0;
    AUTO(drop_strlist) struct strlist known = {0};
    for (int i = 0; i < KNOB_COUNT; i++)
        strlist_add(&known, knobs[i].name);
    error_unknown(err, "knob", name, &known);
    return -1;
}

void drop_knob_values(struct knob_values *values)
{
    free(values->items);
    *values = (struct knob_values){0};
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void knob_values_sort(struct knob_values *values)
{
    array_sort(values->items, values->count, sizeof *values->items, by_value);
    size_t kept = 0;
    for (size_t i = 0; i < values->count; i++)
        if (!kept || values->items[i] != values->items[kept - 1])
            values->items[kept++] = values->items[i];
    values->count = kept;
}

/* So that 1.11 GHz is exactly 1110 MHz. */
static double tidy(double value)
{
    return round(value * 1e3) / 1e3;
}

static int parse_switch(const struct knob *knob, const char *word, double *out, struct error *err)
{
    static const char *const words[] = {"off", "on", "0", "1", "false", "true"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(word, words[i]) == 0) {
            *out = (double)(i % 2);
            return 0;
        }
    }
    error_set(err, ERR_INPUT, "'%.60s' is not a value of %s", word, knob->name);
    return error_hint(err, "write on or off");
}

int knob_parse_value(const struct knob *knob, const char *text, double *out, struct error *err)
{
    AUTO(drop_memory) char *copy = xstrdup(text);
    char *word = str_trim(copy);
    if (knob->kind == KNOB_IS_SWITCH)
        return parse_switch(knob, word, out, err);
    double factor = 1;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        size_t length = strlen(word);
        size_t unit_length = strlen(units[i].name);
        if (units[i].kind == knob->kind && length > unit_length &&
            strcasecmp(word + length - unit_length, units[i].name) == 0) {
            word[length - unit_length] = '\0';
            factor = units[i].factor;
            break;
        }
    }
    double number;
    if (parse_number(word, &number, err) < 0 || !(tidy(number * factor) > 0) ||
        number * factor > VALUE_LIMIT) {
        error_set(err, ERR_INPUT, "'%.60s' is not a value of %s", text, knob->name);
        return error_hint(err, knob->kind == KNOB_IS_CLOCK
                                   ? "write a clock such as 1110, 1110MHz or 1.11GHz; a bare "
                                     "number is in MHz"
                                   : "write a power such as 250 or 250W");
    }
    *out = tidy(number * factor);
    return 0;
}

static int parse_series(const struct knob *knob, const char *text, struct knob_values *out,
                        struct error *err)
{
    AUTO(drop_memory) char *copy = xstrdup(text);
    char *rest = copy;
    const char *parts[] = {strsep(&rest, ":"), NULL, NULL};
    parts[1] = strsep(&rest, ":");
    parts[2] = strsep(&rest, ":");
    if (!parts[2] || rest || knob->kind == KNOB_IS_SWITCH) {
        error_set(err, ERR_INPUT, "'%.60s' is not a range of %s", text, knob->name);
        return error_hint(err, knob->kind == KNOB_IS_SWITCH
                                   ? "write off,on"
                                   : "write FROM:TO:STEP, such as 900:1410:30");
    }
    double from;
    double to;
    double step;
    if (knob_parse_value(knob, parts[0], &from, err) < 0 ||
        knob_parse_value(knob, parts[1], &to, err) < 0 ||
        knob_parse_value(knob, parts[2], &step, err) < 0)
        return error_wrap(err, "in '%.60s'", text);
    if (to < from) {
        error_set(err, ERR_INPUT, "'%.60s' ends below its start", text);
        return error_hint(err, "write FROM:TO:STEP, such as 900:1410:30");
    }
    size_t steps = (size_t)((to - from) / step + 1e-6);
    if (out->count + steps >= LIST_LIMIT) {
        error_set(err, ERR_INPUT, "'%.60s' makes more than %d values", text, LIST_LIMIT);
        return error_hint(err, "take a larger step; a bare number is in %s", knob->unit);
    }
    for (size_t i = 0; i <= steps; i++)
        *APPEND(out->items, out->count) = tidy(from + (double)i * step);
    return 0;
}

int knob_parse_list(const struct knob *knob, const char *text, struct knob_values *out,
                    struct error *err)
{
    AUTO(drop_memory) char *copy = xstrdup(text);
    AUTO(drop_knob_values) struct knob_values values = {0};
    for (char *rest = copy; rest;) {
        const char *item = strsep(&rest, ",");
        if (strchr(item, ':')
                ? parse_series(knob, item, &values, err) < 0
                : knob_parse_value(knob, item, APPEND(values.items, values.count), err) < 0)
            return -1;
    }
    knob_values_sort(&values);
    *out = values;
    values = (struct knob_values){0};
    return 0;
}

json_t *knob_value_to_json(const struct knob *knob, double value)
{
    if (isnan(value))
        return json_measured(value);
    if (knob->kind == KNOB_IS_SWITCH)
        return json_text(value != 0 ? "on" : "off");
    bool whole = value == round(value) && fabs(value) <= VALUE_LIMIT;
    return whole ? json_integer((json_int_t)value) : json_measured(value);
}

double knob_value_from_json(const struct knob *knob, const json_t *value)
{
    const char *word = json_string_value(value);
    if (knob->kind == KNOB_IS_SWITCH)
        return str_equal(word, "on") ? 1 : str_equal(word, "off") ? 0 : NAN;
    return json_number_value(value) > 0 ? json_number_value(value) : NAN;
}

struct knob_text knob_format(const struct knob *knob, double value)
{
    struct knob_text out = {"-"};
    if (!isnan(value) && knob->kind == KNOB_IS_SWITCH)
        snprintf(out.text, sizeof out.text, "%s", value != 0 ? "on" : "off");
    else if (!isnan(value))
        snprintf(out.text, sizeof out.text, "%.10g %s", tidy(value), knob->unit);
    return out;
}

void drop_knob_range(struct knob_range *range)
{
    drop_knob_values(&range->steps);
}

double knob_range_nearest(const struct knob_range *range, double value)
{
    double nearest =
        range->steps.count ? range->steps.items[0] : fmin(fmax(value, range->min), range->max);
    for (size_t i = 1; i < range->steps.count; i++)
        if (fabs(range->steps.items[i] - value) < fabs(nearest - value))
            nearest = range->steps.items[i];
    return nearest;
}

int knob_range_check(const struct knob *knob, const struct knob_range *range, double value,
                     struct error *err)
{
    bool rounds = range->steps.count && knob->kind != KNOB_IS_SWITCH;
    if (fabs(knob_range_nearest(range, value) - value) <= (rounds ? STEP_TOLERANCE : 0))
        return 0;
    const struct knob_values *steps = &range->steps;
    size_t above = 0;
    while (above < steps->count && steps->items[above] < value)
        above++;
    if (above && above < steps->count)
        error_set(err, ERR_INPUT, "%s %s is not on offer; the nearest are %s and %s", knob->name,
                  knob_format(knob, value).text, knob_format(knob, steps->items[above - 1]).text,
                  knob_format(knob, steps->items[above]).text);
    else
        error_set(err, ERR_INPUT, "%s %s is not on offer; the range is %s to %s", knob->name,
                  knob_format(knob, value).text, knob_format(knob, range->min).text,
                  knob_format(knob, range->max).text);
    if (knob->kind == KNOB_IS_CLOCK && value * 1e3 >= range->min && value * 1e3 <= range->max)
        return error_hint(err, "a bare number is in MHz; write %gGHz if you mean that", value);
    return error_hint(err, "'rackdyno knob list --format json' gives every value");
}

struct knob_values knob_range_spread(const struct knob *knob, const struct knob_range *range,
                                     size_t limit)
{
    struct knob_values out = {0};
    if (range->steps.count && range->steps.count <= limit) {
        for (size_t i = 0; i < range->steps.count; i++)
            *APPEND(out.items, out.count) = range->steps.items[i];
        return out;
    }
    /* A CPU takes any number, but runs at a multiple of its bus clock. */
    double grain = knob->id == KNOB_CPU_CLOCK ? 100 : 1;
    limit = limit < LIST_LIMIT ? limit : LIST_LIMIT;
    for (size_t i = 0; i < limit; i++) {
        double value = i + 1 == limit ? range->max : range->min;
        if (i && i + 1 < limit) {
            value += (range->max - range->min) * (double)i / (double)(limit - 1);
            value = range->steps.count ? value : round(value / grain) * grain;
        }
        *APPEND(out.items, out.count) = knob_range_nearest(range, value);
    }
    knob_values_sort(&out);
    return out;
}
