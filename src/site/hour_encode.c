#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "site/hour_file.h"

/* Damage costs the rest of a section, and each section repeats the declarations. */
enum { SECTION_S = 300, LONGEST_CHANNEL = 1000 };
#define MOST_STEPS 1e15
#define YEAR_2200_NS (INT64_C(7258118400) * NS_PER_S)

struct encoded_series {
    size_t id; /* from 1; 0 until it is declared in this section */
    double resolution, wrap_j;
    int64_t base;
};

int64_t hour_start_ns(int64_t utc_ns)
{
    return utc_ns - utc_ns % NS_PER_H;
}

char *hour_path(const char *workspace_folder, int64_t hour_utc_ns)
{
    struct time_text time = time_format(hour_utc_ns);
    return xformat("%s/" READINGS_FOLDER "/%.10s/%.2s.txt", workspace_folder, time.text,
                   time.text + 11);
}

bool hour_can_hold(const struct site_reading *reading)
{
    return isfinite(reading->value) && isfinite(reading->resolution) && reading->resolution >= 0 &&
           isfinite(reading->wrap_j) && reading->utc_ns > 0 && reading->utc_ns < YEAR_2200_NS;
}

void drop_hour_encoder(struct hour_encoder *encoder)
{
    free(encoder->series);
    *encoder = (struct hour_encoder){0};
}

static void add_integer(struct text *out, char before, int64_t number)
{
    char digits[24];
    char *at = digits + sizeof digits;
    for (int64_t rest = llabs(number); rest || at == digits + sizeof digits; rest /= 10)
        *--at = (char)('0' + rest % 10);
    if (number < 0)
        *--at = '-';
    if (before)
        *--at = before;
    text_add_bytes(out, at, (size_t)(digits + sizeof digits - at));
}

/* With the fewest digits that give it back exactly. */
static void add_exact(struct text *out, const char *before, double number)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", number);
    if (strtod(digits, NULL) != number)
        snprintf(digits, sizeof digits, "%.17g", number);
    text_format(out, "%s%s", before, digits);
}

/* Whether the value is exactly a whole number of steps. */
static bool count_steps(const struct site_reading *reading, int64_t *out)
{
    double step = reading->resolution > 0 ? reading->resolution : 1;
    double steps = round(reading->value / step);
    bool whole = fabs(steps) < MOST_STEPS && steps * step == reading->value;
    *out = whole ? (int64_t)steps : 0;
    return whole;
}

void hour_encode_end(struct hour_encoder *encoder, struct text *out)
{
    if (encoder->line_next)
        text_add(out, "\n");
    encoder->line_next = 0;
}

static void begin_section(struct hour_encoder *encoder, int64_t second, struct text *out)
{
    hour_encode_end(encoder, out);
    text_format(out, "# rackdyno readings, format_version %d\n", FORMAT_VERSION);
    for (size_t i = 0; i < encoder->series_count; i++)
        encoder->series[i].id = 0;
    encoder->declared = 0;
    encoder->section_s = second;
    encoder->marked_s = -1;
}

static void declare(struct hour_encoder *encoder, struct encoded_series *series,
                    const char *channel, const struct site_reading *reading, struct text *out)
{
    bool counter = reading->kind == READING_ENERGY_J;
    *series = (struct encoded_series){series->id ? series->id : ++encoder->declared,
                                      reading->resolution, reading->wrap_j, 0};
    if (counter)
        count_steps(reading, &series->base);
    hour_encode_end(encoder, out);
    text_format(out, "= %zu %c", series->id, counter ? 'J' : 'W');
    add_exact(out, " ", series->resolution);
    add_exact(out, " ", series->wrap_j);
    add_integer(out, ' ', series->base);
    text_add(out, " ");
    size_t start = out->length;
    text_add_printable(out, channel, strnlen(channel, LONGEST_CHANNEL));
    for (char *at = out->data + start; (at = strchr(at, '\n'));)
        *at = '?';
    text_add(out, "\n");
}

void hour_encode(struct hour_encoder *encoder, size_t number, const char *channel,
                 const struct site_reading *reading, struct text *out)
{
    int64_t utc_ms = reading->utc_ns / NS_PER_MS;
    int64_t second = utc_ms / 1000;
    while (encoder->series_count <= number)
        APPEND(encoder->series, encoder->series_count);
    if (!encoder->declared || second >= encoder->section_s + SECTION_S)
        begin_section(encoder, second, out);
    struct encoded_series *series = &encoder->series[number];
    if (!series->id || series->resolution != reading->resolution ||
        series->wrap_j != reading->wrap_j)
        declare(encoder, series, channel, reading, out);

    if (encoder->line_next != series->id || encoder->line_ms != utc_ms) {
        hour_encode_end(encoder, out);
        if (second != encoder->marked_s) {
            add_integer(out, '@', second);
            text_add(out, "\n");
        }
        add_integer(out, 0, (int64_t)series->id);
        add_integer(out, ' ', utc_ms % 1000);
    }
    int64_t steps;
    if (count_steps(reading, &steps))
        add_integer(out, ' ', steps - series->base);
    else
        add_exact(out, " =", reading->value);
    if (reading->reset)
        text_add(out, "r");
    encoder->marked_s = second;
    encoder->line_ms = utc_ms;
    encoder->line_next = series->id + 1;
}
