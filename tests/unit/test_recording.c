#include "support.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "site/hour_file.h"

#define START_NS (INT64_C(1933135200) * NS_PER_S)
#define FIRST_FILE "readings/2031-04-05/06.txt"
#define SECTION "# rackdyno readings, format_version 1\n= 1 W 0 0 0 a\n= 2 J 10 0 5 a\n"

/* Starts as {0}. */
struct seen {
    struct site_reading *items;
    size_t count;
    struct strlist channels, notes;
};

static void drop_seen(struct seen *seen)
{
    free(seen->items);
    drop_strlist(&seen->channels);
    drop_strlist(&seen->notes);
}

static void *begin(void *context, const char *channel, enum reading_kind kind)
{
    struct seen *seen = context;
    strlist_adopt(&seen->channels, xformat("%s:%d", channel, kind));
    return str_equal(channel, "unwanted") ? NULL : seen;
}

static void take(void *series, const struct site_reading *reading)
{
    struct seen *seen = series;
    *APPEND(seen->items, seen->count) = *reading;
}

static int scan(const char *folder, struct period period, struct seen *seen, struct error *err)
{
    struct recording_visitor visitor = {begin, take, seen};
    return recording_scan(folder, period, &visitor, &seen->notes, err);
}

/* `expected` has "SECOND:VALUE" for each reading, with "r" for a reset. */
static void assert_reads(const char *contents, const char *expected, const char *note)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_seen) struct seen seen = {0};
    AUTO(drop_text) struct text got = {0};
    struct error err;
    scratch_write(folder, FIRST_FILE, contents);
    assert_works(scan(folder, ALL_TIME, &seen, &err));
    for (size_t i = 0; i < seen.count; i++)
        text_format(&got, "%s%g:%g%s", i ? " " : "", ns_to_s(seen.items[i].utc_ns - START_NS),
                    seen.items[i].value, seen.items[i].reset ? "r" : "");
    assert_string_equal(text_str(&got), expected);
    assert_int_equal(seen.notes.count, note != NULL);
    if (note)
        assert_contains(seen.notes.items[0], note);
}

TEST(what_is_written_comes_back_exactly)
{
    static const double steps[] = {0, 1, 3.6, 3600, 0.1};
    enum { COUNT = 60000, SERIES = 2 * COUNT_OF(steps) };
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_hour_encoder) struct hour_encoder encoder = {0};
    AUTO(drop_text) struct text text = {0};
    AUTO(drop_seen) struct seen seen = {0};
    AUTO(drop_memory) struct site_reading *written = xcalloc(COUNT, sizeof *written);
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT; i++) {
        size_t number = i % SERIES;
        double counts = (double)(random_next(&seed) % 4000000000) - 1e6;
        double step = steps[number / 2];
        AUTO(drop_memory) char *channel = xformat("pdu/a b\n%zu", number / 2);
        written[i] = (struct site_reading){START_NS + (int64_t)(i / 5) * 250 * NS_PER_MS,
                                           number % 2 ? READING_ENERGY_J : READING_POWER_W,
                                           i % 7 && step > 0 ? counts * step : counts / 1000,
                                           step,
                                           i < COUNT / 2 ? 0 : step * 4294967296,
                                           number % 2 && i % 13 == 0};
        hour_encode(&encoder, number, channel, &written[i], &text);
    }
    hour_encode_end(&encoder, &text);
    assert_true(text.length > MIB / 2);
    scratch_write(folder, FIRST_FILE, text.data);
    struct error err;
    assert_works(scan(folder, ALL_TIME, &seen, &err));
    assert_int_equal(seen.count, COUNT);
    assert_int_equal(seen.notes.count, 0);
    assert_int_equal(seen.channels.count, SERIES);
    assert_string_equal(seen.channels.items[1], "pdu/a b?0:1");
    for (size_t i = 0; i < seen.count; i++) {
        const struct site_reading *got = &seen.items[i];
        assert_true(got->utc_ns == written[i].utc_ns && got->value == written[i].value &&
                    got->kind == written[i].kind && got->reset == written[i].reset &&
                    got->resolution == written[i].resolution && got->wrap_j == written[i].wrap_j);
    }
}

TEST(a_torn_line_is_no_reading)
{
    assert_reads(SECTION "@1933135200\n1 0 1500 2\n1 500 15", "0:1500 0:70", NULL);
    assert_reads(SECTION "@1933135200\n1 0 1500 2!\n" SECTION "@1933135201\n1 0 =7.5\r\n", "1:7.5",
                 NULL);
}

TEST(damage_costs_the_rest_of_its_section)
{
    static const char *const lines[] = {"1 0 15 x", "3 0 1",         "1 0 1 2 3",  "1 1000 1",
                                        "1 0",      "1 0 =nan",      "1 0 =",      "@1933135199",
                                        "",         "= 9 W 0 0 0 b", "= 1 W 0 0 0"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        AUTO(drop_memory) char *contents =
            xformat(SECTION "@1933135200\n%s\n1 900 2\n" SECTION "@1933135201\n1 0 3\n", lines[i]);
        assert_reads(contents, "1:3", "damaged at line 5; passed over 2 lines");
    }
}

TEST(each_moment_counts_once_and_a_clock_set_back_breaks_the_counter)
{
    assert_reads(SECTION "@1933135205\n2 0 1\n2 0 1\n2 1 2\n", "5:60 5.001:70", NULL);
    assert_reads(SECTION "@1933135205\n1 0 9 1\n@1933135203\n1 0 8 2\n@1933135206\n1 0 7 5\n",
                 "5:9 5:60 6:7 6:100r", "goes back in time");
}

TEST(only_the_period_is_read)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_seen) struct seen seen = {0};
    struct period extent;
    struct error err;
    assert_fails(scan(folder, ALL_TIME, &seen, &err), "nothing has been recorded");
    assert_int_equal(err.kind, ERR_UNAVAILABLE);
    scratch_write(folder, "readings/2031-04-05/05.txt", "");
    assert_fails(recording_extent(folder, &extent, &err), "nothing has been recorded");
    scratch_write(folder, FIRST_FILE, SECTION "@1933138799\n1 0 1\n1 1 2\n");
    scratch_write(folder, "readings/2031-04-05/07.txt",
                  SECTION "= 3 W 0 0 0 unwanted\n@1933138800\n1 0 3\n3 0 9\n1 1 4\n");
    scratch_write(folder, "readings/2031-04-06/00.txt", "damage\n");
    struct period period = {START_NS + NS_PER_H - 999 * NS_PER_MS, START_NS + NS_PER_H};
    assert_works(scan(folder, period, &seen, &err));
    assert_int_equal(seen.count, 2);
    assert_near(seen.items[0].value + seen.items[1].value, 2 + 3, 0);
    assert_int_equal(seen.channels.count, 2);
    assert_int_equal(seen.notes.count, 0);
    assert_works(recording_extent(folder, &extent, &err));
    assert_int_equal(extent.from_utc_ns, START_NS + NS_PER_H - NS_PER_S);
    assert_int_equal(extent.to_utc_ns, START_NS + NS_PER_H + NS_PER_MS);

    scratch_write(folder, FIRST_FILE, "# rackdyno readings, format_version 2\n");
    assert_fails(scan(folder, period, &seen, &err), "newer");
}

TEST(the_tail_is_bounded_by_time_and_by_bytes)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    struct period tail;
    struct error err;
    size_t hour_bytes = 0;
    for (int hour = 0; hour < 6; hour++) {
        AUTO(drop_memory) char *name = xformat("readings/2031-04-05/%02d.txt", 6 + hour);
        AUTO(drop_memory) char *text = xformat(SECTION "@%d\n1 0 1\n", 1933135210 + 3600 * hour);
        scratch_write(folder, name, text);
        hour_bytes = strlen(text);
    }
    assert_works(recording_tail(folder, 24 * NS_PER_H, 6 * hour_bytes, &tail, &err));
    assert_int_equal(tail.from_utc_ns, START_NS + 10 * NS_PER_S);
    assert_int_equal(tail.to_utc_ns, START_NS + 5 * NS_PER_H + 10 * NS_PER_S);
    assert_works(recording_tail(folder, NS_PER_H, 6 * hour_bytes, &tail, &err));
    assert_int_equal(tail.to_utc_ns - tail.from_utc_ns, NS_PER_H);
    assert_works(recording_tail(folder, 24 * NS_PER_H, 3 * hour_bytes, &tail, &err));
    assert_int_equal(tail.from_utc_ns, START_NS + 3 * NS_PER_H);
    assert_works(recording_tail(folder, 24 * NS_PER_H, 1, &tail, &err));
    assert_int_equal(tail.from_utc_ns, START_NS + 4 * NS_PER_H);
}

static void keep_site(const char *folder, int64_t utc_ns, const char *name)
{
    AUTO(drop_json) json_t *json = json_pack("{ssss}", "name", name, "pue", "pue.csv");
    AUTO(drop_site) struct site site = {0};
    struct error err;
    assert_works(site_from_json(json, "/etc/site", &site, &err));
    assert_works(recording_keep_site(folder, utc_ns, &site, &err));
}

TEST(the_site_is_the_one_of_its_time)
{
    static const struct {
        int64_t after_ns;
        const char *name;
    } cases[] = {{-1, "old"}, {2 * NS_PER_H - 1, "old"}, {2 * NS_PER_H, "new"}};
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *sites = path_join(folder, "readings/sites");
    AUTO(drop_strlist) struct strlist copies = {0};
    struct error err;
    assert_fails(recording_site(folder, 0, &(struct site){0}, &err), "nothing has been recorded");
    keep_site(folder, START_NS, "old");
    keep_site(folder, START_NS + NS_PER_H, "old");
    keep_site(folder, START_NS + 2 * NS_PER_H, "new");
    assert_works(folder_list(sites, &copies, &err));
    assert_int_equal(copies.count, 2);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_site) struct site site = {0};
        assert_works(recording_site(folder, START_NS + cases[i].after_ns, &site, &err));
        assert_string_equal(site.name, cases[i].name);
        assert_string_equal(site.pue_file, "/etc/site/pue.csv");
    }
}

RUN_TESTS(CASE(what_is_written_comes_back_exactly), CASE(a_torn_line_is_no_reading),
          CASE(damage_costs_the_rest_of_its_section),
          CASE(each_moment_counts_once_and_a_clock_set_back_breaks_the_counter),
          CASE(only_the_period_is_read), CASE(the_tail_is_bounded_by_time_and_by_bytes),
          CASE(the_site_is_the_one_of_its_time))
