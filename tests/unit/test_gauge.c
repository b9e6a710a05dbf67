#include "support.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "site/gauge.h"
#include "site/gauge_doubt.h"
#include "site/gauge_sort.h"

#define START_S INT64_C(1700000000)
#define NONE (-1.0)

static struct period seconds(double from_s, double to_s)
{
    return (struct period){START_S * NS_PER_S + llround(from_s * 1e9),
                           START_S * NS_PER_S + llround(to_s * 1e9)};
}

/* A reading every 10 s, but for those that are NONE. */
static struct gauge_account account(enum reading_kind kind, const double *values, size_t count,
                                    double wrap_j, struct period period)
{
    AUTO(drop_memory) struct site_reading *readings = xcalloc(count, sizeof *readings);
    struct gauge gauge = {.kind = kind, .readings = readings};
    for (size_t i = 0; i < count; i++)
        if (values[i] != NONE)
            readings[gauge.count++] = (struct site_reading){
                seconds(10.0 * (double)i, 0).from_utc_ns, kind, values[i], .wrap_j = wrap_j};
    return gauge_account(&gauge, period);
}
#define ACCOUNT(kind, wrap_j, period, ...)                                                         \
    account(kind, (double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})), wrap_j, period)
#define POWER(period, ...) ACCOUNT(READING_POWER_W, 0, period, __VA_ARGS__)
#define COUNTER(period, ...) ACCOUNT(READING_ENERGY_J, 0, period, __VA_ARGS__)

static void expect(struct gauge_account got, double energy_j, double coverage)
{
    assert_near(got.energy_j, energy_j, 1e-6);
    assert_near(got.coverage, coverage, 1e-9);
}

TEST(edges_are_interpolated)
{
    expect(POWER(seconds(5, 20), 100, 200, 400), 875 + 3000, 1);
    expect(COUNTER(seconds(5, 12), 0, 1000, 3000), 500 + 400, 1);
    expect(POWER(seconds(-20, 20), 100, 100, 100), 2000, 0.5);
    assert_true(isnan(POWER(seconds(30, 40), 100, 100, 100).energy_j));
    assert_true(isnan(POWER(ALL_TIME, 100).mean_power_w));
}

TEST(three_lost_readings_are_a_gap_and_two_are_not)
{
    expect(POWER(ALL_TIME, 9, 9, 9, NONE, NONE, 9, 9, 9, 9), 720, 1);
    struct gauge_account gap = POWER(ALL_TIME, 9, 9, 9, NONE, NONE, NONE, 9, 9, 9);
    expect(gap, 360, 0.5);
    assert_near(gap.mean_power_w, 9, 1e-9);
}

TEST(a_slower_polling_rate_is_no_gap)
{
    AUTO(drop_memory) struct site_reading *readings = xcalloc(60, sizeof *readings);
    for (int i = 0; i < 60; i++)
        readings[i] = (struct site_reading){seconds(i < 30 ? i : 29 + (i - 29) * 60, 0).from_utc_ns,
                                            .value = 1};
    expect(gauge_account(&(struct gauge){.readings = readings, .count = 60}, ALL_TIME), 1829, 1);
}

TEST(a_counter_bridges_a_gap_only_if_the_period_holds_it)
{
    expect(COUNTER(ALL_TIME, 0, 10, 20, NONE, NONE, NONE, 100, 110, 120), 120, 1);
    expect(COUNTER(seconds(0, 40), 0, 10, 20, NONE, NONE, NONE, 100, 110, 120), 20, 0.5);
    /* At 1 W, a counter of 35 J went round unseen. */
    expect(ACCOUNT(READING_ENERGY_J, 35, ALL_TIME, 0, 10, 20, NONE, NONE, NONE, 25, 0, 10), 40,
           0.5);
}

TEST(a_counter_that_zigzags_is_not_counted_again_and_again)
{
    expect(COUNTER(ALL_TIME, 0, 10, 20, 500, 30, 510, 40, 520, 50, 530, 60, 540, 70, 550, 560, 570),
           40, 4.0 / 15);
}

TEST(wraps_count_and_resets_do_not)
{
    struct gauge_account wrap = ACCOUNT(READING_ENERGY_J, 1000, ALL_TIME, 975, 985, 995, 5, 15);
    expect(wrap, 40, 1);
    assert_true(wrap.wraps == 1 && wrap.resets == 0);
    struct gauge_account reset = ACCOUNT(READING_ENERGY_J, 1000, ALL_TIME, 775, 785, 795, 5, 15);
    expect(reset, 30, 0.75);
    assert_true(reset.wraps == 0 && reset.resets == 1);
    expect(COUNTER(ALL_TIME, 0, 10, 20, 0, 10, 20), 40, 0.8);
}

TEST(a_false_reading_adds_no_energy)
{
    expect(COUNTER(ALL_TIME, 500, 510, 520, 0, 540, 550), 30, 0.6);
    expect(COUNTER(ALL_TIME, 500, 510, 520, 4294967295, 540, 550), 30, 0.6);
    expect(COUNTER(ALL_TIME, 500, 510, 520, 9e6, 9e6 + 10, 9e6 + 20), 40, 0.8);
    expect(COUNTER(ALL_TIME, 5000, 5000, 0, 5000, 5000), 0, 0.5);
    /* A coarse step, and a load that starts, are real. */
    expect(COUNTER(ALL_TIME, 7, 7, 7, 3607, 3607, 3607), 3600, 1);
    expect(COUNTER(ALL_TIME, 1, 2, 3, 5003, 10003, 15003), 15002, 1);
}

TEST(a_coarse_counter_yields_to_power)
{
    AUTO(drop_memory) struct site_reading *counts = xcalloc(3, sizeof *counts);
    AUTO(drop_memory) struct site_reading *watts = xcalloc(3, sizeof *watts);
    struct gauge both[] = {{"a", READING_ENERGY_J, counts, 3}, {"a", READING_POWER_W, watts, 3}};
    struct gauges gauges = {both, .count = 2};
    for (int step_j = 1; step_j <= 100; step_j *= 100) {
        for (int i = 0; i < 3; i++) {
            watts[i] = (struct site_reading){seconds(i, 0).from_utc_ns, .value = 500};
            counts[i] = (struct site_reading){watts[i].utc_ns, READING_ENERGY_J, 500 * i,
                                              .resolution = step_j};
        }
        assert_ptr_equal(gauges_best(&gauges, "a", ALL_TIME), &both[step_j > 1]);
    }
    assert_null(gauges_best(&gauges, "b", ALL_TIME));
}

/* "channel=joules ...", or the error. Each '@' in the table stands for the start of an epoch time.
 */
static char *read_table(const char *table, struct gauge_file file)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *path = path_join(folder, "t.csv");
    AUTO(drop_text) struct text text = {0};
    AUTO(drop_text) struct text result = {0};
    AUTO(drop_gauges) struct gauges gauges = {0};
    struct error err;
    for (const char *at = table; *at; at++)
        text_add_bytes(&text, *at == '@' ? "17000000" : at, *at == '@' ? 8 : 1);
    scratch_write(folder, "t.csv", text_str(&text));
    file.path = path;
    if (gauges_from_file(&file, ALL_TIME, &gauges, &err) < 0)
        return error_sentence(&err);
    text_add(&result, "<");
    for (size_t i = 0; i < gauges.count; i++)
        text_format(&result, "%s%s=%g", i ? " " : "", gauges.items[i].channel,
                    gauge_account(&gauges.items[i], ALL_TIME).energy_j);
    text_add(&result, ">");
    return text_take(&result);
}

#define LIST(...)                                                                                  \
    {                                                                                              \
        (char *[]){__VA_ARGS__}, COUNT_OF(((char *[]){__VA_ARGS__})), 0                            \
    }
#define SMI(second, watts) "2024/01/01 00:00:0" second ", " watts " W\n"

TEST(tables_are_read_or_refused)
{
    const struct {
        const char *table, *expected;
        struct gauge_file file;
    } cases[] = {
        {"time,a (kW),b_w,temp,cap_w\n@00,1,5,40,9\n@10,1,5,41,9\n", "<a (kW)=10000 b_w=50>", {0}},
        {"time,a,b\n@00,1,\n@10,2,\n", "<a=3600 b=nan>", {.unit = "Wh"}},
        {"time,a\n@00,1\n@10,2\n", "names no unit", {0}},
        {"time,a\n@00,1\n@10,2\n", "no unit of power", {.unit = "V"}},
        {"time,a (kW)\n@00,1\n@10,2\n", "is in kW, and not in W", {.unit = "W"}},
        {"time,a\n@00,1 kW\n@10,1000\n", "<a=10000>", {.unit = "W"}},
        {"time,a\n@00,1 kW\n@10,1000\n", "some have none", {0}},
        {"time,node,gpu\n@00,500,200\n@10,500,200\n", "<node=5000 gpu=2000>", {.unit = "W"}},
        {"time,p_w,e_j\n@00,1,0\n@10,1,11\n", "may measure the same", {0}},
        {"time,p_w,e_j\n@00,1,0\n@10,1,11\n", "<e_j=11>", {.unit = "J"}},
        {"time,p_w,p_w\n@00,1,1\n@10,1,1\n", "two columns", {0}},
        {"time,p_w\n@20,1\n@00,1\n@10,2\n@10,4\n@15,-1\n", "<p_w=40>", {0}},
        {"time,host,p_w\n@00,a,1\n@10,a,1\n@00,b,2\n@10,b,2\n", "<a=10 b=20>", {0}},
        {"time,host,p_w\n@00,a b,1\n@10,a\u00a0b,1\n", "<a b=10>", {0}},
        {"time,row1,T1\n@00,1,7e8\n@10,2,8e8\n", "<row1=1 T1=1e+08>", {.unit = "J"}},
        {"time,gpu,p_w\n@00,0,1\n@00,1,2\n@10,0,1\n@10,1,2\n", "<0=10 1=20>", {0}},
        {"time,wo,p_w\n@00,a,1\n@00,b,2\n@10,a,1\n@10,b,2\n", "<a=10 b=20>", {0}},
        {"id,time,phase,p_w\n1,@00,idle,1\n2,@10,run,1\n3,@20,end,1\n", "<p_w=20>", {0}},
        {"time,p_w\n@00,1\n@00,2\n@10,1\n@10,2\n", "differing readings", {0}},
        {"time,p_w\n@00,1\n@00,2\n@10,1\n@10,2\n", "<channel0=10 channel1=20>", {.interleaved = 2}},
        {"time,pdu,value,unit\n@00,a,1,kW\n@00,a,230,V\n@10,a,1000,W\n", "<a=10000>", {0}},
        {"time,metric,value\n@00,p,1\n@00,t,40\n@10,p,1\n", "holds both", {.unit = "W"}},
        {"time,metric,value\n@00,p,1\n@00,t,40\n@10,p,1\n",
         "<value=10>",
         {.unit = "W", .where = LIST("metric=p")}},
        {"time,e_j\n@00,80\n@10,90\n@20,0\n", "<e_j=20>", {.wrap = 100}},
        {"date,time,p_w\n2024-01-01,10:00,1\n2024-01-01,10:01,1\n", "<p_w=60>", {0}},
        {"timestamp, power.draw [W]\n" SMI("0.000", "10") SMI("0.003", "20") SMI("1.000", "10")
             SMI("1.003", "20") SMI("2.000", "10") SMI("2.003", "20"),
         "<gpu0=20 gpu1=40>",
         {0}},
        {"timestamp, power.draw [W]\n" SMI("0", "10") SMI("1", "90") SMI("2", "10") SMI("3", "90")
             SMI("4", "10") SMI("5", "90") SMI("6", "10") SMI("7", "90"),
         "2 GPUs in turn",
         {0}},
        {"timestamp, index, power.draw [W], power.limit [W]\n@00,0,1,9\n@00,1,2,9\n@10,0,1,9\n",
         "<gpu0=10 gpu1=nan>",
         {0}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_memory) char *result = read_table(cases[i].table, cases[i].file);
        assert_contains(result, cases[i].expected);
    }
}

TEST(a_change_of_clocks_is_right_or_refused)
{
    const char *spring = "time,p_w\n2024-03-31 01:15,1\n2024-03-31 01:30,1\n2024-03-31 01:45,1\n"
                         "2024-03-31 03:00,1\n";
    const char *autumn = "time,p_w\n2024-10-27 02:15,1\n2024-10-27 02:30,1\n2024-10-27 02:45,1\n"
                         "2024-10-27 02:00,1\n";
#define AT(time) "2024-10-27 " time ",1\n"
    const char *berlin = "Europe/Berlin";
    const char *cases[][3] = {
        {spring, berlin, "<p_w=2700>"},
        {spring, NULL, "daylight saving"},
        {autumn, berlin, "<p_w=2700>"},
        {autumn, NULL, "daylight saving"},
        {autumn, "+01:00", "the name of the zone"},
        {autumn, "America/New_York", "the name of the zone"},
        {"time,p_w\n" AT("00:00") AT("01:00") AT("02:00") AT("02:00") AT("03:00"), berlin,
         "<p_w=14400>"},
        {"time,p_w\n" AT("01:30") AT("02:00") AT("02:00") AT("02:30") AT("02:00") AT("02:30")
             AT("03:00"),
         berlin, "<p_w=9000>"},
        {"node,time,p_w\na," AT("02:40") "b," AT("02:50") "a," AT("02:00") "b," AT("02:00"), berlin,
         "<a=1200 b=600>"},
        /* One pass, a late row, newest first, sorted by the clock, and an end within the hour. */
        {"time,p_w\n" AT("01:30") AT("02:00") AT("02:30") AT("03:00"), berlin, "came twice"},
        {"time,p_w\n" AT("02:10") AT("02:09") AT("02:11") AT("03:00"), berlin, "came twice"},
        {"time,p_w\n" AT("03:00") AT("02:30") AT("02:00") AT("02:30"), berlin, "came twice"},
        {"time,p_w\n" AT("02:00") AT("02:00") AT("02:30") AT("02:30") AT("03:00"), berlin,
         "came twice"},
        {"time,p_w\n" AT("01:30") AT("02:00") AT("02:30"), berlin, "came twice"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_memory) char *result =
            read_table(cases[i][0], (struct gauge_file){.sheet.timezone = cases[i][1]});
        assert_contains(result, cases[i][2]);
    }
}

TEST(channels_that_overlap_or_look_odd_are_named)
{
    const struct {
        const char *names[3];
        double watts[3];
        const char *expected;
    } cases[] = {{{"a", "b", "c"}, {300, 300, 500}, NULL},
                 {{"a", "b", "c"}, {300, 800, 500}, "'b' seems to be a total"},
                 {{"gpu0", "node", "cpu"}, {300, 900, 200}, "'node' seems to be a total"},
                 {{"a", "b", "c"}, {3, 3, 5}, "such as kW for W"},
                 {{"a", "b", "c"}, {300, 4e5, 50000}, NULL},
                 {{"a", "b", "c"}, {3000, 4e6, 50}, "smaller unit"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_strlist) struct strlist warnings = {0};
        struct channel_integral channels[3];
        for (size_t j = 0; j < 3; j++)
            channels[j] = (struct channel_integral){
                cases[i].names[j], {.energy_j = cases[i].watts[j], .covered_ns = NS_PER_S}};
        doubt_channels(channels, 3, false, &warnings);
        AUTO(drop_memory) char *all = strlist_join(&warnings, " ");
        assert_int_equal(warnings.count > 0, cases[i].expected != NULL);
        assert_contains(all, cases[i].expected ? cases[i].expected : "");
    }
}

static void expect_next(void *context, const struct loose_reading *reading)
{
    assert_int_equal(reading->utc_ns, (*(int64_t *)context)++);
}

TEST(sorting_merges_the_batches_that_it_spilled)
{
    AUTO(drop_reading_sorter) struct reading_sorter sorter = {.batch = 64};
    struct error err;
    for (int64_t i = 0; i < 1009; i++)
        assert_works(sorter_add(&sorter, (struct loose_reading){.utc_ns = i * 389 % 1009}, &err));
    int64_t next = 0;
    assert_works(sorter_drain(&sorter, expect_next, &next, &err));
    assert_int_equal(next, 1009);
}

TEST(claix_has_two_racks_in_another_unit)
{
    AUTO(drop_memory) char *path = shared_data("power/claix-gpu/pdus.csv");
    AUTO(drop_gauges) struct gauges gauges = {0};
    AUTO(drop_strlist) struct strlist warnings = {0};
    struct period core = {1727428691 * NS_PER_S, 1727428947 * NS_PER_S};
    struct error err;
    assert_works(gauges_from_file(&(struct gauge_file){path, .unit = "Wh"}, core, &gauges, &err));
    double power_w = 0;
    for (size_t i = 0; i < gauges.count; i++)
        power_w += gauge_account(&gauges.items[i], core).mean_power_w * (i < 14 ? 1 : 2);
    assert_near(power_w, 154454.0625, 0.001);
    gauges_warn(&gauges, core, &warnings);
    assert_int_equal(warnings.count, 4);
    assert_contains(warnings.items[0], "unit of '443#2' looks wrong");
    assert_contains(warnings.items[1], "unit of '444#1' looks wrong");
    assert_contains(warnings.items[3], "'444#1' is too coarse");
}

RUN_TESTS(CASE(a_counter_that_zigzags_is_not_counted_again_and_again), CASE(edges_are_interpolated),
          CASE(three_lost_readings_are_a_gap_and_two_are_not),
          CASE(a_slower_polling_rate_is_no_gap),
          CASE(a_counter_bridges_a_gap_only_if_the_period_holds_it),
          CASE(wraps_count_and_resets_do_not), CASE(a_false_reading_adds_no_energy),
          CASE(a_coarse_counter_yields_to_power), CASE(tables_are_read_or_refused),
          CASE(channels_that_overlap_or_look_odd_are_named),
          CASE(a_change_of_clocks_is_right_or_refused),
          CASE(sorting_merges_the_batches_that_it_spilled),
          CASE(claix_has_two_racks_in_another_unit))
