#include "support.h"

#include "base/capture.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/moment.h"
#include "base/quantity.h"

TEST(quantities_take_units)
{
    struct error err;
    int64_t value;
    assert_works(parse_duration_ns("1h30m", &value, &err));
    assert_int_equal(value, 90 * NS_PER_MIN);
    assert_works(parse_duration_ns(" 2.5 ms", &value, &err));
    assert_int_equal(value, 2500000);
    assert_works(parse_size_bytes("4KiB", &value, &err));
    assert_int_equal(value, 4096);
    assert_works(parse_size_bytes("2GB", &value, &err));
    assert_int_equal(value, 2000000000);
    static const char *const bad[] = {"", "10", "-1s", "1x", "nans", "0x10s", "1,5s", "1e99s", "s"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_true(parse_duration_ns(bad[i], &value, &err) < 0);
    assert_string_equal(format_duration(750 * NS_PER_S).text, "12m30s");
    assert_string_equal(format_duration(185 * NS_PER_MIN).text, "3h05m");
}

TEST(times_round_trip)
{
    int64_t utc_ns;
    assert_true(time_parse("2031-04-05T06:07:08.123Z", &utc_ns));
    assert_int_equal(utc_ns, INT64_C(1933135628123000000));
    assert_string_equal(time_format(utc_ns).text, "2031-04-05T06:07:08.123Z");
    assert_false(time_parse("2031-04-05T06:07:08", &utc_ns));
}

static void expect_moment(const char *text, enum moment_use use, const char *expected)
{
    struct error err;
    int64_t utc_ns = 0;
    assert_works(moment_parse(text, use, INT64_C(1933135628) * NS_PER_S, &utc_ns, &err));
    assert_string_equal(time_format(utc_ns).text, expected);
}

TEST(moments_as_users_type_them)
{
    expect_moment("2031-04-05", MOMENT_FROM, "2031-04-05T00:00:00.000Z");
    expect_moment("2031-04-05", MOMENT_TO, "2031-04-05T23:59:59.999Z");
    expect_moment("2031-04-05 06:07", MOMENT_TO, "2031-04-05T06:07:00.000Z");
    expect_moment("2031-04-05T08:07:08.5+02:00", MOMENT_FROM, "2031-04-05T06:07:08.500Z");
    expect_moment("2031-04-05T06:07:08Z", MOMENT_FROM, "2031-04-05T06:07:08.000Z");
    expect_moment("2d", MOMENT_FROM, "2031-04-03T06:07:08.000Z");
    expect_moment("2d", MOMENT_UNTIL, "2031-04-07T06:07:08.000Z");
    static const char *const bad[] = {"2031-02-30", "05/04/2031", "31-04-05", "2031-04-05 6", "7"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct error err;
        int64_t utc_ns;
        assert_fails(moment_parse(bad[i], MOMENT_FROM, 0, &utc_ns, &err), "is not a date");
    }
}

TEST(the_hash_is_fnv_1a)
{
    assert_true(hash_bytes(HASH_START, "foobar", 6) == UINT64_C(0x85944171f73967e8));
}

TEST(a_shell_reads_a_quoted_word_back_unchanged)
{
    static const char *const words[] = {"",  "a b", "it's", "$(false) `false` \\ \"",
                                        "*", "~",   "a=b",  "-x\n;"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        struct error err;
        AUTO(drop_text) struct text script = {0};
        AUTO(drop_captured) struct captured answer = {0};
        text_add(&script, "printf %s ");
        text_add_shell_word(&script, words[i]);
        assert_works(
            process_capture((struct spawn){.argv = (char *[]){"sh", "-c", script.data, NULL}},
                            NS_PER_MIN, &answer, &err));
        assert_string_equal(text_str(&answer.out), words[i]);
    }
}

TEST(a_command_that_hangs_or_is_missing_is_reported)
{
    struct error err;
    AUTO(drop_captured) struct captured answer = {0};
    assert_works(process_capture((struct spawn){.argv = (char *[]){"sleep", "600", NULL}},
                                 50 * NS_PER_MS, &answer, &err));
    assert_fails(captured_check(&answer, "sleep", &err), "did not answer in time");
    assert_fails(process_capture((struct spawn){.argv = (char *[]){"no-such-program", NULL}},
                                 NS_PER_S, &answer, &err),
                 "no-such-program");
    assert_int_equal(err.kind, ERR_UNAVAILABLE);
}

TEST(a_new_commit_yields_to_the_file_that_is_there)
{
    struct error err;
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *path = path_join(folder, "file");
    AUTO(drop_text) struct text contents = {0};
    AUTO(drop_strlist) struct strlist names = {0};
    assert_works(file_commit_new(path, "one", 3, &err));
    assert_works(file_commit(path, "two", 3, &err));
    assert_works(file_commit_new(path, "three", 5, &err));
    assert_works(file_read(path, 10, &contents, &err));
    assert_string_equal(contents.data, "two");
    assert_works(folder_list(folder, &names, &err));
    assert_int_equal(names.count, 1);
}

TEST(a_long_error_keeps_its_place_and_its_cause)
{
    struct error err;
    error_set(&err, ERR_INPUT, "%0600d: the cause", 0);
    error_wrap(&err, "the place");
    assert_true(str_starts(err.message, "the place: ") && str_ends(err.message, ": the cause"));
}

RUN_TESTS(CASE(moments_as_users_type_them), CASE(quantities_take_units), CASE(times_round_trip),
          CASE(the_hash_is_fnv_1a), CASE(a_shell_reads_a_quoted_word_back_unchanged),
          CASE(a_command_that_hangs_or_is_missing_is_reported),
          CASE(a_new_commit_yields_to_the_file_that_is_there),
          CASE(a_long_error_keeps_its_place_and_its_cause))
