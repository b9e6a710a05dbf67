/* Inputs on which a fuzz target once failed. */
#include "support.h"

#include "base/moment.h"
#include "site/hour_file.h"
#include "site/ipmi_reply.h"

static void *count_series(void *context, const char *channel, enum reading_kind kind)
{
    (void)channel, (void)kind;
    return context;
}

static void count_reading(void *series, const struct site_reading *reading)
{
    assert_true(isfinite(reading->value));
    ++*(int *)series;
}

TEST(a_recorded_value_that_overflows_is_damage)
{
    struct error err;
    int count = 0;
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_strlist) struct strlist notes = {0};
    scratch_write(folder, "readings/1970-01-01/00.txt",
                  "# rackdyno readings, format_version 1\n= 1 W 1e301 0 0 a\n"
                  "@1\n1 0 =5\n@2\n1 0 99999999\n");
    struct recording_visitor visitor = {count_series, count_reading, &count};
    AUTO(drop_hour_reader) struct hour_reader *reader = hour_reader_new(ALL_TIME, &visitor);
    assert_works(hour_read(reader, folder, 0, &notes, &err));
    assert_int_equal(count, 1);
    assert_int_equal(notes.count, 1);
}

TEST(sensors_whose_sum_overflows_have_no_reading)
{
    struct error err;
    double power_w;
    AUTO(drop_strlist) struct strlist names = {0};
    strlist_split(&names, "a,b", ",");
    assert_fails(ipmi_sensor_power(&ipmitool_client, "a,1e308,Watts\nb,1e308,Watts\n", &names,
                                   &power_w, &err),
                 "'b' has no reading");
}

TEST(an_offset_cannot_lead_to_before_1970)
{
    struct error err;
    int64_t utc_ns;
    assert_fails(moment_parse("1970-01-01T00:30+02:00", MOMENT_FROM, 0, &utc_ns, &err), "not a");
    assert_works(moment_parse("1970-01-01T02:00+02:00", MOMENT_FROM, 0, &utc_ns, &err));
    assert_int_equal(utc_ns, 0);
}

RUN_TESTS(CASE(a_recorded_value_that_overflows_is_damage),
          CASE(sensors_whose_sum_overflows_have_no_reading),
          CASE(an_offset_cannot_lead_to_before_1970))
