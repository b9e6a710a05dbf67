#include "base/clock.h"
#include "base/file.h"
#include "support.h"
#include "table/column.h"
#include "table/unit.h"

static struct error err;
static const struct sheet_options plain = {0};

/* Reads the column "x" of a file, as times if `times`, and spells what it found. */
static int read_column(const char *contents, const struct sheet_options *options, bool times,
                       struct text *out)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *path = path_join(folder, "t");
    AUTO(drop_sheet) struct sheet sheet = {0};
    AUTO(drop_time_column) struct time_column time = {0};
    scratch_write(folder, "t", contents);
    int index = sheet_open(path, options, &sheet, &err) < 0 ? -1 : sheet_find(&sheet, "x", &err);
    if (index < 0 || time_column_open(&sheet, (size_t)index, &time, &err) < 0)
        return -1;
    struct number_column numbers = number_column(&sheet, (size_t)index, NULL);
    int status;
    while ((status = sheet_next(&sheet, &err)) > 0) {
        double value;
        int64_t utc_ns;
        if (times && time_column_read(&time, &utc_ns, &err) == 0)
            text_format(out, "%s ", utc_ns ? time_format(utc_ns).text : "none");
        else if (!times && number_column_read(&numbers, &value, &err) == 0)
            text_format(out, "%.12g ", value);
        else
            return -1;
    }
    text_add(out, numbers.unit);
    return status;
}

/* `expected` is what is read, or after a '!', words of the message or the hint. */
static void check(const char *contents, const struct sheet_options *options, bool times,
                  const char *expected)
{
    AUTO(drop_text) struct text found = {0};
    int status = read_column(contents, options, times, &found);
    if (expected[0] == '!') {
        assert_int_equal(status, -1);
        AUTO(drop_memory) char *sentence = error_sentence(&err);
        assert_contains(sentence, expected + 1);
    } else {
        assert_works(status);
        assert_string_equal(str_trim(found.data), expected);
    }
}

TEST(layouts_and_numbers)
{
    static const char *const cases[][2] = {
        {"\ufeffa,X\r\nn1,1.5\r\n\r\n,\r\nn2,2\r\n", "1.5 2"},
        {"a,x\rn1,1\rn2,2", "1 2"},
        {"Report;\n;\na;x;\nn1;1,5;\nn2;1.234,5;\nTotal;1.236;\n", "1.5 1234.5"},
        {"sep=;\na;x\nn,1;2\n", "2"},
        {"# from a log\nGroup,Values\na,x\n,kW\nn1,3\na,x\n# n2,9\nn3,4\n", "3 4 kW"},
        {"a,\"X\n(W)\"\n\"n \"\"1\"\", b\",7\n", "7 W"},
        {"a, x [W]\nn1, 63.40 W\nn2, [N/A]\nn3, 1.5 kW\n", "63.4 nan 1500 W"},
        {"a\tx\nn1\t1,234\nn2\t2,5\n", "1.234 2.5"},
        {"a\tx\nn1\t1,234\nn2\t2.5\n", "1234 2.5"},
        {"x;y\n1.234;0,5\n", "1234"},
        {"a,x\nn1,1.234\n", "1.234"},
        {"a;x\nn\xe4;\xa0"
         "1 234,5\n",
         "1234.5"},
        {"a,x\nn1,\u22121e3\nn2,#DIV/0!\n", "-1000 nan"},
        {"{\"X\": 1.234}\n\n{\"y\": 2}\n{\"x\": NaN}\n{\"x\": \"2\"}\n", "1.234 nan nan 2"},
        {"[{\"x\": 1},\n {\"x\": 2}]", "1 2"},
        {"a;x\nn1;7\nn2;1.234\n",
         "!line 3: '1.234' in column 'x': it may be 1.234 or 1234; say --d"},
        {"a,x\nn1,\"1,234\"\n", "!--decimal"},
        {"a;x\nn1;1,5\nn2;2.5\n", "!decimal mark is a comma"},
        {"a,x\nn1,1,5\nn2,2,5\n", "!has 3 cells"},
        {"a,x,y\nn1,1,2\nn2,1\n", "!line 3"},
        {"a,x\nn1,5 W\nn2,5 MHz\n", "!cannot convert MHz to W"},
        {"a,x\nn1,5\nn2,5 kW\n", "!some have none"},
        {"a,x\nn1,1\nn2,inf\n", "!not a finite number"},
        {"a,x\nn1,1\n\"n2,2\n", "!never closed"},
        {"n1,1\nn2,2\n", "!--header-row"},
        {"x (W),x (J)\n1,2\n", "!may be column 1"},
        {"// log\n{\"x\": 1}\n", "1"},
        {"```csv\na,x\nn1,1\n```\n", "1"},
        {"", "!empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check(cases[i][0], &plain, false, cases[i][1]);
    check("a;x\nn;1.234\n", &(struct sheet_options){.decimal = DECIMAL_COMMA}, false, "1234");
    check("x  100\n 5   6\n", &(struct sheet_options){.delimiter = "space", .header_row = 1}, false,
          "5");
}

TEST(spellings_of_one_time)
{
    static const char *const spellings[] = {
        "2024-01-31T13:05:00Z", "2024-01-31 18:35+05:30",   "2024-01-31T08:05:00.000000000-0500",
        "2024/01/31 13:05",     "31.01.2024 14:05:00 CET",  "1/31/24 1:05 PM",
        "31-Jan-2024 13:05",    "January 31st, 2024 13:05", "Wed Jan 31 13:05:00 UTC 2024",
        "20240131T130500Z",     "20240131130500",           "1706706300",
        "1706706300000",        "1706706300000000",         "1706706300000000000",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        AUTO(drop_memory) char *file = xformat("a;x\nn;%s\n", spellings[i]);
        check(file, &plain, true, "2024-01-31T13:05:00.000Z");
    }
}

TEST(unknown_and_ambiguous_times)
{
    check("x\n-1\n0\nNaT\n", &plain, true, "none none none");
    check("x\n01/02/2024\n29/02/2024\n", &plain, true,
          "2024-02-01T00:00:00.000Z 2024-02-29T00:00:00.000Z");
    check("x\n01/02/2024\n", &plain, true, "!--date-order");
    check("x\n01/02/2024\n", &(struct sheet_options){.date_order = DATE_MONTH_FIRST}, true,
          "2024-01-02T00:00:00.000Z");
    check("x\n13/02/2024\n02/13/2024\n", &plain, true, "!line 3");
    check("x\n2024-01-01\n2023-02-29\n", &plain, true, "!not a date");
    check("x\n12.5\n", &plain, true, "!no date");
    check("x\n1.70671E+09\n", &plain, true, "!rounded");
    check("x\n45322.5\n", &plain, true, "!--date-order serial");
    check("x\n45322.5\n", &(struct sheet_options){.date_order = DATE_SERIAL}, true,
          "2024-01-31T12:00:00.000Z");
    check("x (CET)\n2024-01-31 12:00\n", &plain, true, "!--timezone");
}

TEST(local_times)
{
    const struct sheet_options berlin = {.timezone = "Europe/Berlin"};
    check("x\n2024-03-31 01:59\n2024-03-31 03:00\n2024-07-01 12:00Z\n", &berlin, true,
          "2024-03-31T00:59:00.000Z 2024-03-31T01:00:00.000Z 2024-07-01T12:00:00.000Z");
    check("x\n2024-03-31 02:30\n", &berlin, true, "!never came");
    check("x\n2024-10-27 02:30\n", &berlin, true, "!came twice");
    check("x\n1\n", &(struct sheet_options){.timezone = "Europe/Berln"}, true, "!'Europe/Berlin'");
}

TEST(only_certain_conversions)
{
    double value = 2;
    assert_true(unit_convert(&value, "kWh", "MJ"));
    assert_near(value, 7.2, 1e-12);
    value = 212;
    assert_true(unit_convert(&value, "°F", "C"));
    assert_near(value, 100, 1e-12);
    assert_true(unit_convert(&value, "Gb/s", "GB/s"));
    assert_near(value, 12.5, 1e-12);
    assert_false(unit_convert(&value, "gb/s", "GB/s"));
    assert_false(unit_convert(&value, "W", "Wh"));
}

RUN_TESTS(CASE(layouts_and_numbers), CASE(spellings_of_one_time), CASE(unknown_and_ambiguous_times),
          CASE(local_times), CASE(only_certain_conversions))
