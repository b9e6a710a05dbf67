#include "plan/cron.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "base/text.h"

#define DAY_NS (24 * NS_PER_H)
#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)
#define EVERY_HOUR ((UINT64_C(1) << 24) - 1)
#define SYNTAX_HINT "write minute, hour, day, month and weekday, such as \"30 2 * * sun\""

/* 29 February falls on a given weekday at least once in 40 years. */
enum { LONGEST_TEXT = 1000, LONGEST_WAIT_DAYS = 41 * 366, SUNDAY_AGAIN = 7 };

static const char *const month_names[] = {"january",  "february", "march",  "april",     "may",
                                          "june",     "july",     "august", "september", "october",
                                          "november", "december", NULL};
static const char *const weekday_names[] = {"sunday",   "monday", "tuesday",  "wednesday",
                                            "thursday", "friday", "saturday", NULL};

static const struct field {
    const char *name;
    int least, most;
    const char *const *words; /* for the values from `least` on */
} fields[] = {{"minute", 0, 59, NULL},
              {"hour", 0, 23, NULL},
              {"day", 1, 31, NULL},
              {"month", 1, 12, month_names},
              {"weekday", 0, SUNDAY_AGAIN, weekday_names}};

static const char *const shorthands[][2] = {{"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},
                                            {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
                                            {"@monthly", "0 0 1 * *"},  {"@yearly", "0 0 1 1 *"},
                                            {"@annually", "0 0 1 1 *"}};

static bool has(uint64_t set, int64_t value)
{
    return set >> value & 1;
}

static bool read_digits(const char **cursor, int *out)
{
    const char *start = *cursor;
    for (*out = 0; isdigit((unsigned char)**cursor) && *out < 1000; ++*cursor)
        *out = *out * 10 + (**cursor - '0');
    return *cursor > start;
}

static bool read_value(const struct field *field, const char **cursor, int *out)
{
    size_t length = 0;
    while (isalpha((unsigned char)(*cursor)[length]))
        length++;
    for (int i = 0; length >= 3 && field->words && field->words[i]; i++) {
        if (strncasecmp(*cursor, field->words[i], length) == 0) {
            *cursor += length;
            *out = field->least + i;
            return true;
        }
    }
    return read_digits(cursor, out) && *out >= field->least && *out <= field->most;
}

static int refuse_field(const struct field *field, const char *text, struct error *err)
{
    error_set(err, ERR_INPUT, "cannot read the %s '%s'", field->name, text);
    return error_hint(err, "write %d to %d%s, *, a range A-B, a step */N or A-B/N, or a list A,B",
                      field->least, field->most, field->words ? ", an English name" : "");
}

static int read_field(const struct field *field, const char *text, uint64_t *set, struct error *err)
{
    for (const char *cursor = text;; cursor++) {
        int first = field->least, last = field->most, step = 1;
        if (*cursor == '*') {
            cursor++;
        } else if (!read_value(field, &cursor, &first)) {
            return refuse_field(field, text, err);
        } else if (*cursor == '-') {
            cursor++;
            if (!read_value(field, &cursor, &last))
                return refuse_field(field, text, err);
        } else if (*cursor != '/') {
            last = first;
        }
        if (*cursor == '/') {
            cursor++;
            if (!read_digits(&cursor, &step) || step == 0)
                return refuse_field(field, text, err);
        }
        if (field->words == weekday_names && first > 0 && last == 0)
            last = SUNDAY_AGAIN;
        if (first > last) {
            error_set(err, ERR_INPUT, "the %s '%s' has a range that runs backwards", field->name,
                      text);
            return error_hint(err, "write two ranges, as in 22-23,0-4");
        }
        /* Other crons take this for the first value alone, which nobody means. */
        if (step > field->most - field->least + 1) {
            error_set(err, ERR_INPUT, "the %s '%s' has a step beyond its range", field->name, text);
            return error_hint(err, "for a fixed interval, write such as \"@every 90m\"");
        }
        for (int value = first; value <= last; value += step)
            *set |= UINT64_C(1) << value;
        if (*cursor != ',')
            return *cursor ? refuse_field(field, text, err) : 0;
    }
}

static bool has_a_day(const struct cron *cron)
{
    static const int lengths[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    for (int month = 1; month <= 12; month++)
        if (has(cron->months, month) && cron->days & ((UINT64_C(2) << lengths[month - 1]) - 1))
            return true;
    return cron->either_day;
}

static int read_fields(const char *text, struct cron *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist words = {0};
    uint64_t *sets[] = {&out->minutes, &out->hours, &out->days, &out->months, &out->weekdays};
    strlist_split(&words, text, " \t");
    if (words.count != COUNT_OF(fields)) {
        error_set(err, ERR_INPUT, "'%s' has %zu field%s, not 5", text, words.count,
                  plural(words.count));
        return error_hint(err, SYNTAX_HINT);
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (read_field(&fields[i], words.items[i], sets[i], err) < 0)
            return -1;
    out->weekdays = (out->weekdays | out->weekdays >> SUNDAY_AGAIN) & 0x7f;
    out->either_day = words.items[2][0] != '*' && words.items[4][0] != '*';
    if (has_a_day(out))
        return 0;
    error_set(err, ERR_INPUT, "'%s' never comes: those months have no such day", text);
    return error_hint(err, SYNTAX_HINT);
}

static int read_shorthand(const char *text, struct cron *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist known = {0};
    if (str_starts(text, "@every ")) {
        if (parse_duration_ns(text + strlen("@every "), &out->every_ns, err) < 0)
            return -1;
        return out->every_ns >= SHORTEST_INTERVAL_NS
                   ? 0
                   : error_set(err, ERR_INPUT, "the interval must be at least 100ms");
    }
    for (size_t i = 0; i < COUNT_OF(shorthands); i++) {
        if (strcasecmp(text, shorthands[i][0]) == 0)
            return read_fields(shorthands[i][1], out, err);
        strlist_add(&known, shorthands[i][0]);
    }
    strlist_add(&known, "@every TIME");
    return error_unknown(err, "shorthand", text, &known);
}

int cron_parse(const char *text, struct cron *out, struct error *err)
{
    *out = (struct cron){0};
    if (strlen(text) > LONGEST_TEXT) {
        error_set(err, ERR_INPUT, "it is longer than %d characters", LONGEST_TEXT);
        return error_hint(err, SYNTAX_HINT);
    }
    AUTO(drop_memory) char *copy = xstrdup(text);
    const char *trimmed = str_trim(copy);
    return trimmed[0] == '@' ? read_shorthand(trimmed, out, err) : read_fields(trimmed, out, err);
}

static bool falls_on(const struct cron *cron, int64_t midnight_ns)
{
    time_t seconds = midnight_ns / NS_PER_S;
    struct tm date;
    gmtime_r(&seconds, &date);
    bool day = has(cron->days, date.tm_mday), weekday = has(cron->weekdays, date.tm_wday);
    return has(cron->months, date.tm_mon + 1) &&
           (cron->either_day ? day || weekday : day && weekday);
}

/* Lowers `*best_utc_ns` to the start that the clocks' `local_ns` gives, if that is sooner. Returns
 * 1 if no later time on the clocks can give a sooner one: they can only by coming for the first
 * time before this comes again. */
static int consider(const struct cron *cron, struct zone *zone, int64_t local_ns,
                    int64_t after_utc_ns, int64_t *best_utc_ns, struct error *err)
{
    bool hourly = cron->hours == EVERY_HOUR;
    int64_t earlier_ns = 0, later_ns = 0;
    /* The longest gap is a whole day, where a country has moved across the date line. */
    for (int64_t shown_ns = local_ns; zone_moments(zone, shown_ns, &earlier_ns, &later_ns, err) < 0;
         shown_ns += NS_PER_MIN) {
        if (err->kind != ERR_INPUT || shown_ns > local_ns + DAY_NS)
            return -1;
        if (hourly)
            return 0;
    }
    int64_t start_ns = hourly && earlier_ns <= after_utc_ns ? later_ns : earlier_ns;
    if (start_ns > after_utc_ns && start_ns < *best_utc_ns)
        *best_utc_ns = start_ns;
    return earlier_ns > after_utc_ns;
}

int cron_next(const struct cron *cron, struct zone *zone, int64_t after_utc_ns,
              int64_t *next_utc_ns, struct error *err)
{
    if (cron->every_ns) {
        *next_utc_ns = (after_utc_ns / cron->every_ns + 1) * cron->every_ns;
        return 0;
    }
    *next_utc_ns = INT64_MAX;
    /* No clock is a day behind UTC. */
    int64_t from_ns = after_utc_ns - DAY_NS, midnight_ns = from_ns / DAY_NS * DAY_NS;
    for (int day = 0; day < LONGEST_WAIT_DAYS && midnight_ns < INT64_MAX - 5 * DAY_NS;
         day++, midnight_ns += DAY_NS) {
        if (!falls_on(cron, midnight_ns))
            continue;
        for (int minute = 0; minute < 24 * 60; minute++) {
            int64_t local_ns = midnight_ns + minute * NS_PER_MIN;
            if (local_ns < from_ns || !has(cron->hours, minute / 60) ||
                !has(cron->minutes, minute % 60))
                continue;
            int found = consider(cron, zone, local_ns, after_utc_ns, next_utc_ns, err);
            if (found)
                return found < 0 ? -1 : 0;
        }
    }
    return error_set(err, ERR_INPUT,
                     "there is no further start before the year 2262, or within 41 years");
}
