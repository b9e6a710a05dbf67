#include "table/datetime.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "table/cell.h"

struct parts {
    int numbers[3], widths[3], count; /* of the date, as written */
    int month;                        /* if it was named */
    bool has_clock;
    int hour, minute, second;
    int64_t fraction_ns;
    char half; /* 'a' or 'p', for AM and PM */
    bool zoned, has_offset;
    int64_t offset_s;
};

static int count_digits(const char *text)
{
    int count = 0;
    while (isdigit((unsigned char)text[count]))
        count++;
    return count;
}

static int take_digits(const char **cursor, int count)
{
    int value = 0;
    for (; count > 0; count--)
        value = value * 10 + (*(*cursor)++ - '0');
    return value;
}

bool datetime_read_offset(const char **cursor, int64_t *offset_s)
{
    const char *at = *cursor;
    if (*at != '+' && *at != '-')
        return false;
    int sign = *at++ == '-' ? -1 : 1;
    int width = count_digits(at);
    if (width != 1 && width != 2 && width != 4)
        return false;
    int hours = take_digits(&at, width == 1 ? 1 : 2);
    at += *at == ':';
    int minutes = count_digits(at) == 2 ? take_digits(&at, 2) : 0;
    *offset_s = sign * (hours * 3600 + minutes * 60);
    *cursor = at;
    return hours <= 14 && minutes < 60 && !isdigit((unsigned char)*at);
}

static bool take_clock(const char **at, int width, struct parts *parts)
{
    bool compact = width > 2;
    parts->has_clock = true;
    parts->hour = take_digits(at, compact ? 2 : width);
    *at += !compact;
    if (!compact && count_digits(*at) != 2)
        return false;
    parts->minute = take_digits(at, 2);
    if (compact ? width == 4 : **at != ':')
        return true;
    *at += !compact;
    if (count_digits(*at) != 2)
        return false;
    parts->second = take_digits(at, 2);
    if (**at == '.' || **at == ',') {
        int64_t place_ns = NS_PER_S / 10;
        for ((*at)++; isdigit((unsigned char)**at); place_ns /= 10)
            parts->fraction_ns += place_ns * take_digits(at, 1);
    }
    return true;
}

static bool take_number(const char **at, struct parts *parts)
{
    int width = count_digits(*at);
    if (parts->count == 0 && (width == 8 || width == 12 || width == 14)) {
        for (; parts->count < 3; parts->count++) {
            parts->widths[parts->count] = parts->count ? 2 : 4;
            parts->numbers[parts->count] = take_digits(at, parts->widths[parts->count]);
        }
        return true;
    }
    if (!parts->has_clock &&
        ((width <= 2 && (*at)[width] == ':') || (parts->count == 3 && (width == 4 || width == 6))))
        return take_clock(at, width, parts);
    if (parts->count == 3 || width > 4)
        return false;
    parts->widths[parts->count] = width;
    parts->numbers[parts->count++] = take_digits(at, width);
    return true;
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && strncasecmp(text, word, length) == 0;
}

static bool take_word(const char **at, struct parts *parts)
{
    static const char *const fillers[] = {"t", "at", "st", "nd", "rd", "th"};
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    static const char *const days[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};
    /* Not CST, IST or BST, each of which names several zones. */
    static const struct {
        const char *name;
        int hours;
    } zones[] = {{"z", 0},    {"utc", 0},  {"gmt", 0},  {"cet", 1},  {"cest", 2},
                 {"eet", 2},  {"eest", 3}, {"jst", 9},  {"est", -5}, {"edt", -4},
                 {"mst", -7}, {"mdt", -6}, {"pst", -8}, {"pdt", -7}};
    const char *word = *at;
    while (isalpha((unsigned char)**at))
        (*at)++;
    size_t length = (size_t)(*at - word);
    for (size_t i = 0; i < COUNT_OF(fillers); i++)
        if (is_word(word, length, fillers[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        if (is_word(word, length, zones[i].name)) {
            parts->offset_s = parts->has_offset ? parts->offset_s : zones[i].hours * 3600;
            parts->zoned = true;
            return true;
        }
    }
    if (is_word(word, length, "am") || is_word(word, length, "pm")) {
        parts->half = (char)tolower((unsigned char)*word);
        return true;
    }
    for (int i = 0; i < 12 && length >= 3 && !parts->month; i++) {
        if (strncasecmp(word, months[i], length) == 0) {
            parts->month = i + 1;
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(days) && length >= 3; i++)
        if (strncasecmp(word, days[i], length) == 0)
            return true;
    return false;
}

static bool split(const char *at, struct parts *parts)
{
    while (*at) {
        bool good = true;
        if (isdigit((unsigned char)*at)) {
            good = take_number(&at, parts);
        } else if (isalpha((unsigned char)*at)) {
            good = take_word(&at, parts);
        } else if (parts->has_clock && (*at == '+' || *at == '-')) {
            good = !parts->has_offset && datetime_read_offset(&at, &parts->offset_s);
            parts->zoned = parts->has_offset = true;
        } else {
            good = strchr(" ,./-_", *at++);
        }
        if (!good)
            return false;
    }
    return parts->count == (parts->month ? 2 : 3);
}

static int64_t assemble(int year, int month, int day, int64_t clock_ns)
{
    static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    bool leap = year % 4 == 0 && year != 2100;
    if (year < 1970 || year > 2199 || month < 1 || month > 12 || day < 1 ||
        day > days_before[month] - days_before[month - 1] + (leap && month == 2))
        return NO_DATE;
    int64_t days = (year - 1970) * 365 + (year - 1969) / 4 - (year > 2100) +
                   days_before[month - 1] + (leap && month > 2) + day - 1;
    return days * 24 * NS_PER_H + clock_ns;
}

bool datetime_read(const char *text, struct datetime *out)
{
    char ascii[96];
    struct parts parts = {0};
    if (!cell_to_ascii(text, ascii, sizeof ascii) || !split(ascii, &parts) ||
        parts.hour > (parts.half ? 12 : 23) || parts.minute > 59 || parts.second > 60)
        return false;
    int hour = parts.half ? parts.hour % 12 + (parts.half == 'p' ? 12 : 0) : parts.hour;
    int64_t clock_ns =
        hour * NS_PER_H + parts.minute * NS_PER_MIN + parts.second * NS_PER_S + parts.fraction_ns;
    const int *n = parts.numbers;
    int year = n[parts.count - 1];
    if (parts.widths[parts.count - 1] == 2)
        year += year < 70 ? 2000 : 1900;
    if (parts.widths[0] == 4) {
        out->day_first_ns = out->month_first_ns =
            assemble(n[0], parts.month ? parts.month : n[1], n[parts.count - 1], clock_ns);
    } else if (parts.month) {
        out->day_first_ns = out->month_first_ns = assemble(year, parts.month, n[0], clock_ns);
    } else if (parts.widths[2] == 2 && !strpbrk(ascii, "/.")) {
        return false; /* 24-01-31 may as well begin with its year */
    } else {
        out->day_first_ns = assemble(year, n[1], n[0], clock_ns);
        out->month_first_ns = assemble(year, n[0], n[1], clock_ns);
    }
    out->zoned = parts.zoned;
    out->offset_s = parts.offset_s;
    return out->day_first_ns != NO_DATE || out->month_first_ns != NO_DATE;
}
