#include "base/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

struct unit {
    const char *name;
    double factor;
};

static const struct unit time_units[] = {
    {"ns", 1},   {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},    {"sec", 1e9},
    {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 864e11}, {NULL, 0},
};

static const struct unit size_units[] = {
    {"", 1},         {"B", 1},      {"kB", 1e3},     {"KB", 1e3},     {"MB", 1e6},
    {"GB", 1e9},     {"TB", 1e12},  {"k", 0x1p10},   {"K", 0x1p10},   {"M", 0x1p20},
    {"G", 0x1p30},   {"T", 0x1p40}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30},
    {"TiB", 0x1p40}, {NULL, 0},
};

static const char *skip_space(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* strtod without its hexadecimal, infinite and NaN forms. */
static bool scan_number(const char **cursor, double *out)
{
    const char *start = skip_space(*cursor);
    char *end;
    *out = strtod(start, &end);
    *cursor = skip_space(end);
    return end > start && strspn(start, "+-0123456789.eE") >= (size_t)(end - start) &&
           isfinite(*out);
}

static bool scan_quantity(const char **cursor, const struct unit *units, double *out)
{
    if (!scan_number(cursor, out) || *out < 0)
        return false;
    size_t length = 0;
    while (isalpha((unsigned char)(*cursor)[length]))
        length++;
    for (; units->name; units++) {
        if (strlen(units->name) == length && strncmp(units->name, *cursor, length) == 0) {
            *out *= units->factor;
            *cursor = skip_space(*cursor + length);
            return true;
        }
    }
    return false;
}

int parse_number(const char *text, double *out, struct error *err)
{
    const char *cursor = text;
    double value;
    if (!scan_number(&cursor, &value) || *cursor)
        return error_set(err, ERR_INPUT, "'%.60s' is not a finite number", text);
    *out = value;
    return 0;
}

int parse_number_in(const char *text, const char *unit, double *out, struct error *err)
{
    const char *cursor = text;
    double value;
    if (!scan_number(&cursor, &value) || !str_starts(cursor, unit) ||
        *skip_space(cursor + strlen(unit))) {
        if (parse_number(text, out, err) == 0)
            return 0;
        return unit[0] ? error_hint(err, "write it as 5 or 5%s", unit) : -1;
    }
    *out = value;
    return 0;
}

int parse_integer(const char *text, int64_t *out, struct error *err)
{
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || *skip_space(end))
        return error_set(err, ERR_INPUT, "'%.60s' is not a whole number", text);
    if (errno == ERANGE)
        return error_set(err, ERR_INPUT, "'%.60s' is too large", text);
    *out = value;
    return 0;
}

int parse_duration_ns(const char *text, int64_t *out_ns, struct error *err)
{
    const char *cursor = text;
    double total_ns = 0;
    do {
        double part_ns;
        if (!scan_quantity(&cursor, time_units, &part_ns)) {
            error_set(err, ERR_INPUT, "'%.60s' is not a duration", text);
            return error_hint(err, "write a number and a unit, such as 100ms, 30s, 20m or 1h30m");
        }
        total_ns += part_ns;
    } while (*cursor);
    if (total_ns > 3660 * 864e11)
        return error_set(err, ERR_INPUT, "'%.60s' is longer than ten years", text);
    *out_ns = llround(total_ns);
    return 0;
}

int parse_size_bytes(const char *text, int64_t *out_bytes, struct error *err)
{
    const char *cursor = text;
    double bytes;
    if (!scan_quantity(&cursor, size_units, &bytes) || *cursor) {
        error_set(err, ERR_INPUT, "'%.60s' is not a size", text);
        return error_hint(err, "write a number and a unit, such as 4KiB, 512MiB or 2GB");
    }
    if (bytes > 0x1p60)
        return error_set(err, ERR_INPUT, "'%.60s' is too large", text);
    *out_bytes = llround(bytes);
    return 0;
}

struct quantity_text format_number(double value)
{
    struct quantity_text out = {"-"};
    double size = fabs(value);
    if (size >= 1000 && size < 1e12)
        snprintf(out.text, sizeof out.text, "%.0f", value);
    else if (!isnan(value))
        snprintf(out.text, sizeof out.text, "%.4g", value);
    return out;
}

struct amount_text format_amount(double value, const char *unit)
{
    struct amount_text out;
    snprintf(out.text, sizeof out.text, "%s%s%.60s", format_number(value).text, unit ? " " : "",
             unit ? unit : "");
    return out;
}

struct quantity_text format_duration(int64_t duration_ns)
{
    struct quantity_text out;
    int64_t seconds = (duration_ns + NS_PER_S / 2) / NS_PER_S;
    int64_t minutes = (seconds + 30) / 60;
    if (duration_ns < NS_PER_S)
        snprintf(out.text, sizeof out.text, "%.4gms", ns_to_s(duration_ns) * 1000);
    else if (seconds < 60)
        snprintf(out.text, sizeof out.text, "%.3gs", ns_to_s(duration_ns));
    else if (seconds < 3600 && seconds % 60)
        snprintf(out.text, sizeof out.text, "%" PRId64 "m%02" PRId64 "s", seconds / 60,
                 seconds % 60);
    else if (seconds < 3600)
        snprintf(out.text, sizeof out.text, "%" PRId64 "m", minutes);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64 "h%02" PRId64 "m", minutes / 60,
                 minutes % 60);
    return out;
}
