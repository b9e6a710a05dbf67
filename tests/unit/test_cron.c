#include "support.h"

#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "plan/cron.h"

/* `starts` are in UTC, to the minute; the first is where the search begins. */
static void expect_starts(const char *schedule, const char *zone_name, const char *starts)
{
    struct error err;
    struct cron cron;
    AUTO(drop_zone) struct zone *zone = NULL;
    AUTO(drop_strlist) struct strlist expected = {0};
    strlist_split(&expected, starts, " ");
    AUTO(drop_memory) char *from = xformat("%s:00Z", expected.items[0]);
    int64_t utc_ns = 0;
    assert_true(time_parse(from, &utc_ns));
    assert_works(cron_parse(schedule, &cron, &err));
    assert_works(zone_open(zone_name, &zone, &err));
    for (size_t i = 1; i < expected.count; i++) {
        assert_works(cron_next(&cron, zone, utc_ns, &utc_ns, &err));
        assert_contains(time_format(utc_ns).text, expected.items[i]);
    }
}

TEST(names_shorthands_and_both_day_fields)
{
    expect_starts("0 6 * * Sat-SUN", "UTC",
                  "2024-01-01T00:00 2024-01-06T06:00 2024-01-07T06:00 2024-01-13T06:00");
    expect_starts(" @weekly\n", "+05:30", "2024-01-01T00:00 2024-01-06T18:30");
    expect_starts("0 0 29 february *", "UTC", "2096-03-01T00:00 2104-02-29T00:00");
    expect_starts("0 0 10 * fri", "UTC", "2024-01-06T00:00 2024-01-10T00:00 2024-01-12T00:00");
    expect_starts("0 0 */2 * fri", "UTC", "2024-01-06T00:00 2024-01-19T00:00");
    expect_starts("50/5 0 * * *", "UTC", "2024-01-01T00:50 2024-01-01T00:55 2024-01-02T00:50");
    expect_starts("@every 90m", "UTC", "2024-01-01T00:00 2024-01-01T01:30 2024-01-01T03:00");
}

TEST(a_change_of_the_clocks_neither_loses_nor_doubles_a_start)
{
    expect_starts("30 2 * * *", "Europe/Berlin",
                  "2024-03-30T01:30 2024-03-31T01:00 2024-04-01T00:30");
    expect_starts("30 2 * * *", "Europe/Berlin",
                  "2024-10-26T00:30 2024-10-27T00:30 2024-10-28T01:30");
    expect_starts("30 * * * *", "Europe/Berlin",
                  "2024-10-27T00:00 2024-10-27T00:30 2024-10-27T01:30 2024-10-27T02:30");
    /* Samoa had no 30 December 2011. */
    expect_starts("0 12 * * *", "Pacific/Apia",
                  "2011-12-29T22:00 2011-12-30T10:00 2011-12-30T22:00");
}

TEST(bad_schedules_are_refused_by_field)
{
    static const char *const cases[][2] = {{"", "0 fields"},
                                           {"0 0 3 * * *", "6 fields"},
                                           {"60 * * * *", "minute '60'"},
                                           {"* 24 * * *", "hour '24'"},
                                           {"* * 0 * *", "day '0'"},
                                           {"* * * ju *", "month 'ju'"},
                                           {"* * * * 8", "weekday '8'"},
                                           {"* * * * monkey", "weekday"},
                                           {"1,,2 * * * *", "minute"},
                                           {"1, * * * *", "minute"},
                                           {"*/0 * * * *", "minute"},
                                           {"*/90 * * * *", "step beyond"},
                                           {"* 22-4 * * *", "backwards"},
                                           {"0 0 30 2 *", "never comes"},
                                           {"0 0 L * *", "day 'L'"},
                                           {"4294967297 * * * *", "minute"},
                                           {"-1 * * * *", "minute"},
                                           {"0 0 * * 1#2", "weekday"},
                                           {"@reboot", "@reboot"},
                                           {"@every 1ms", "at least"},
                                           {"@every 5", "not a duration"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        struct cron cron;
        assert_fails(cron_parse(cases[i][0], &cron, &err), cases[i][1]);
    }
}

/* The oracle shares nothing with the product. It draws each field's values along with its text,
 * takes the zones from the C library, and watches the clock minute by minute, as cron does. */
struct drawn {
    struct text text;
    bool on[5][60], starred[5], hourly;
};

static int draw(uint64_t *seed, int least, int most)
{
    return least + (int)(random_next(seed) % (uint64_t)(most - least + 1));
}

static void draw_field(uint64_t *seed, struct drawn *out, int field)
{
    static const int least[] = {0, 0, 1, 1, 0}, most[] = {59, 23, 31, 12, 7};
    out->starred[field] = draw(seed, 0, 9) < (field < 2 ? 3 : 8);
    for (int items = out->starred[field] ? 1 : draw(seed, 1, 3); items > 0; items--) {
        int first = least[field], last = most[field],
            step = draw(seed, 0, 3) ? 1 : draw(seed, 2, 7);
        if (out->starred[field]) {
            text_format(&out->text, step > 1 ? "*/%d" : "*", step);
        } else {
            /* Clocks change in the small hours. */
            first = draw(seed, first, field == 1 && items == 1 ? 3 : last);
            last = draw(seed, 0, 1) ? first : draw(seed, first, last);
            text_format(&out->text, last > first ? "%d-%d/%d" : "%d", first, last, step);
        }
        for (int value = first; value <= last; value += step)
            out->on[field][field == 4 ? value % 7 : value] = true;
        text_add(&out->text, items > 1 ? "," : " ");
    }
}

static bool shows(const struct drawn *drawn, time_t shown_s)
{
    struct tm at;
    gmtime_r(&shown_s, &at);
    int days = drawn->on[2][at.tm_mday] + drawn->on[4][at.tm_wday];
    return drawn->on[0][at.tm_min] && drawn->on[1][at.tm_hour] && drawn->on[3][at.tm_mon + 1] &&
           days >= (drawn->starred[2] || drawn->starred[4] ? 2 : 1);
}

static time_t offset_s(time_t utc_s)
{
    struct tm at;
    return localtime_r(&utc_s, &at)->tm_gmtoff;
}

/* Holds every start of the next 12 hours against the oracle, and returns their number. */
static int compare(uint64_t *seed, struct zone *zone, time_t from_s)
{
    struct error err;
    struct cron cron;
    struct drawn drawn = {0};
    for (int field = 0; field < 5; field++)
        draw_field(seed, &drawn, field);
    AUTO(drop_memory) char *text = text_take(&drawn.text);
    drawn.hourly = !memchr(drawn.on[1], false, 24);
    if (cron_parse(text, &cron, &err) < 0) {
        assert_contains(err.message, "never comes");
        return 0;
    }
    int starts = 0;
    int64_t after_ns = from_s * NS_PER_S, next_ns = 0;
    time_t furthest_s = from_s + offset_s(from_s);
    for (time_t now_s = from_s + 60; now_s < from_s + 12L * 3600; now_s += 60) {
        time_t shown_s = now_s + offset_s(now_s);
        bool due = drawn.hourly && shows(&drawn, shown_s);
        for (; furthest_s < shown_s; furthest_s += 60)
            due = due || (!drawn.hourly && shows(&drawn, furthest_s + 60));
        if (!due)
            continue;
        /* Of a dense schedule, only the starts near a change. */
        if (starts < 10 || offset_s(now_s - 4500) != offset_s(now_s + 600)) {
            assert_works(cron_next(&cron, zone, after_ns, &next_ns, &err));
            if (next_ns != now_s * NS_PER_S)
                fail_msg("'%s' in %s after %s: %s, not %s", text, getenv("TZ"),
                         time_format(after_ns).text, time_format(next_ns).text,
                         time_format(now_s * NS_PER_S).text);
            starts++;
        }
        after_ns = now_s * NS_PER_S + draw(seed, 0, 59) * NS_PER_S;
    }
    return starts;
}

TEST(random_schedules_agree_with_a_watched_clock)
{
    /* Changes at 2:00, of half an hour, and at midnight. */
    static const char *const names[] = {"Europe/Berlin", "Australia/Lord_Howe", "America/Havana"};
    uint64_t seed = 8;
    int starts = 0;
    if (!file_exists("/usr/share/zoneinfo/Europe/Berlin"))
        skip();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct error err;
        AUTO(drop_zone) struct zone *zone = NULL;
        assert_works(zone_open(names[i], &zone, &err));
        setenv("TZ", names[i], 1);
        tzset();
        time_t change_s = 86400L * draw(&seed, 44 * 365, 52 * 365);
        for (int change = 0; change < 2; change++) {
            change_s += 86400;
            while (offset_s(change_s) == offset_s(change_s + 3600))
                change_s += 3600;
            for (int round = 0; round < 50; round++)
                starts += compare(&seed, zone, change_s - 60L * draw(&seed, 1, 300));
        }
    }
    assert_true(starts > 1000);
}

RUN_TESTS(CASE(names_shorthands_and_both_day_fields),
          CASE(a_change_of_the_clocks_neither_loses_nor_doubles_a_start),
          CASE(bad_schedules_are_refused_by_field),
          CASE(random_schedules_agree_with_a_watched_clock))
