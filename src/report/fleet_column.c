#include "report/fleet_column.h"

#include <math.h>

#include "base/text.h"

/* A script's numbers are exact up to 2^53, and a difference takes two bits more than a value. */
enum { MOST_DIGITS = 14, LEAST_EXPONENT = -300 };

void fleet_column_add(struct fleet_column *column, double value)
{
    *APPEND(column->values, column->count) = value;
}

void drop_fleet_column(struct fleet_column *column)
{
    free(column->values);
    *column = (struct fleet_column){0};
}

static void add_code(struct text *text, uint64_t code)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    do {
        text_add_bytes(text, &alphabet[(code & 31) | (code > 31 ? 32 : 0)], 1);
        code >>= 5;
    } while (code);
}

json_t *fleet_column_pack(const struct fleet_column *column, int digits)
{
    double least = INFINITY;
    double most = -1;
    for (size_t i = 0; i < column->count; i++) {
        double size = fabs(column->values[i]);
        if (!isfinite(size))
            continue;
        most = fmax(most, size);
        least = size > 0 ? fmin(least, size) : least;
    }
    if (most < 0)
        return json_null();
    double exponent = 0;
    if (most > 0)
        exponent = fmax(fmax(digits ? floor(log10(least)) + 1 - digits : 0, LEAST_EXPONENT),
                        floor(log10(most)) + 1 - MOST_DIGITS);
    double step = pow(10, exponent);
    AUTO(drop_text) struct text text = {0};
    int64_t last = 0;
    for (size_t i = 0; i < column->count; i++) {
        if (!isfinite(column->values[i])) {
            add_code(&text, 0);
            continue;
        }
        int64_t change = llround(column->values[i] / step) - last;
        add_code(&text, (uint64_t)(change < 0 ? -2 * change : 2 * change + 1));
        last += change;
    }
    return json_pack("{s:i, s:s}", "exponent", (int)exponent, "text", text_str(&text));
}

size_t fleet_word_place(json_t *places, json_t *words, const char *text)
{
    const json_t *known = json_object_get(places, text);
    if (known)
        return (size_t)json_integer_value(known);
    json_object_set_new_nocheck(places, text, json_integer((json_int_t)json_array_size(words)));
    json_array_append_new(words, json_text(text));
    return json_array_size(words) - 1;
}
