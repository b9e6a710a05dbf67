#include "support.h"

#include "base/capture.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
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

RUN_TESTS(CASE(quantities_take_units), CASE(times_round_trip), CASE(the_hash_is_fnv_1a),
          CASE(a_shell_reads_a_quoted_word_back_unchanged),
          CASE(a_command_that_hangs_or_is_missing_is_reported),
          CASE(a_new_commit_yields_to_the_file_that_is_there),
          CASE(a_long_error_keeps_its_place_and_its_cause))
