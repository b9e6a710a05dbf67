/* From a submission's files to its figures. */
#include "base/clock.h"
#include "base/file.h"
#include "site/green500.h"
#include "site/green_core.h"
#include "site/green_plan.h"
#include "support.h"

#define START_S 1700000000 /* Tue Nov 14 22:13:20 2023 */
#define CORE "'core': {'from': 1700000100, 'to': 1700000700}, 'rmax_gflops': 1e6, "
#define TIMES                                                                                      \
    CORE "'run': {'from': 1700000050, 'to': 1700000750},"                                          \
         "'idle': {'from': 1700000000, 'to': 1700000040}, "
#define NETWORK "'subsystems': [{'name': 'interconnect', 'method': 'unused'}], "
#define WHOLE TIMES NETWORK "'node_sets': [{'name': 'cpu', 'total': 4, 'measured': 4}], "
#define GOOD "'file': 'm.csv', 'position': 'upstream', 'accuracy_pct': 1, 'sample_rate_hz': 5000"

/* Writes the keys, with ' for ", as s.json. */
static char *write_submission(const char *folder, const char *keys)
{
    AUTO(drop_memory) char *text = xformat("{%s}", keys);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    scratch_write(folder, "s.json", text);
    return path_join(folder, "s.json");
}

static int try(const char *folder, const char *keys, json_t **answer, struct error *err)
{
    AUTO(drop_memory) char *path = write_submission(folder, keys);
    json_decref(TAKE(*answer));
    return green500_judge(path, folder, NULL, NULL, answer, err);
}

static double of(const json_t *answer, const char *object, const char *key)
{
    return json_get_number(json_object_get(answer, object), key);
}

static bool warns(const json_t *answer, const char *words)
{
    AUTO(drop_memory) char *text = json_canonical(json_object_get(answer, "warnings"));
    return strstr(text, words);
}

static bool busy(int second)
{
    return second > 100 && second <= 700;
}

/* Columns a, b, ... with a row for each `step_s` at which `value` is no NaN. */
static void write_table(const char *folder, int columns, int step_s, int end_s,
                        double (*value)(int second, int column))
{
    AUTO(drop_text) struct text table = {0};
    text_add(&table, "time");
    for (int column = 0; column < columns; column++)
        text_format(&table, ",%c", 'a' + column);
    for (int second = 0; second <= end_s; second += step_s) {
        if (isnan(value(second, 0)))
            continue;
        text_format(&table, "\n%d", START_S + second);
        for (int column = 0; column < columns; column++)
            text_format(&table, ",%.4f", value(second, column));
    }
    text_add(&table, "\n");
    scratch_write(folder, "m.csv", table.data);
}

static double steady_w(int second, int column)
{
    return (busy(second) ? 1000 : 200) + 100 * column;
}

static double steady_j(int second, int column)
{
    return 1e6 + (200 + 100 * column) * second + 800 * fmin(fmax(second - 100, 0), 600);
}

static double falling_w(int second, int column)
{
    (void)column;
    return busy(second) ? 1600.5 - (second - 100) : 200;
}

#define FIXTURE                                                                                    \
    AUTO(drop_scratch) char *folder = scratch_new();                                               \
    AUTO(drop_json) json_t *answer = NULL;                                                         \
    struct error err

TEST(readings_that_straddle_an_edge_are_dropped)
{
    FIXTURE;
    write_table(folder, 1, 1, 800, steady_w);
    assert_works(try(folder, WHOLE "'meters': [{" GOOD ", 'unit': 'W'}]", &answer, &err));
    assert_near(of(answer, "core", "mean_power_w"), 1000, 1e-9);
    assert_near(of(answer, "run", "mean_power_w"), (600 * 1000 + 100 * 200) / 700.0, 1e-9);
    assert_near(of(answer, "idle", "mean_power_w"), 200, 1e-9);
    assert_int_equal(json_get_integer(answer, "level"), 2);
    assert_false(json_is_true(json_object_get(answer, "partial")));
    assert_works(
        try(folder, WHOLE "'meters': [{" GOOD ", 'unit': 'W', 'stamp': 'start'}]", &answer, &err));
    assert_near(of(answer, "core", "mean_power_w"), (599 * 1000 + 200) / 600.0, 1e-9);
    assert_works(try(folder, WHOLE "'meters': [{" GOOD ", 'unit': 'W', 'clock_offset_s': 6}]",
                     &answer, &err));
    assert_near(of(answer, "core", "mean_power_w"), 992, 1e-9);

    write_table(folder, 1, 7, 800, steady_j);
    assert_works(try(folder, WHOLE "'meters': [{" GOOD ", 'unit': 'J'}]", &answer, &err));
    assert_near(of(answer, "core", "mean_power_w"), 1000, 1e-9);
    assert_near(of(answer, "core", "covered_s"), 595, 1e-9);
    assert_int_equal(json_get_integer(answer, "level"), 3);
    write_table(folder, 1, 9, 800, steady_j); /* the first reading inside is 8 s late */
    assert_works(try(folder, WHOLE "'meters': [{" GOOD ", 'unit': 'J'}]", &answer, &err));
    assert_int_equal(json_get_integer(answer, "level"), 2);
}

static double reset_j(int second, int column)
{
    return steady_j(second, column) - (second >= 400 ? steady_j(400, column) : 0);
}

static double glitch_j(int second, int column)
{
    return second == 400 ? 0 : steady_j(second, column);
}

static double coarse_kwh(int second, int column)
{
    return floor(steady_j(second, column) / 36e3) / 100;
}

static double holed_w(int second, int column)
{
    return second > 300 && second < 320 ? NAN : steady_w(second, column);
}

static double short_hole_j(int second, int column)
{
    return second > 300 && second < 360 ? NAN : steady_j(second, column);
}

static double long_hole_j(int second, int column)
{
    return second == 360 ? NAN : short_hole_j(second, column);
}

static double stale_w(int second, int column)
{
    return falling_w(second - second % 5, column);
}

TEST(the_data_limit_the_level)
{
    static const struct {
        double (*value)(int second, int column);
        const char *unit, *words;
        int level;
        double power_w, tolerance_w;
    } rows[] = {
        {steady_j, "J", "whole machine", 3, 1000, 1e-9},
        {reset_j, "J", "was reset", 2, 1000, 1e-9},
        {glitch_j, "J", "was reset", 2, 1000, 1e-9},
        {coarse_kwh, "kWh", "steps amount to 5.88 %", 0, 1000, 60},
        {holed_w, "W", "gaps in 3.17 % of the core phase", 0, 1000, 1e-9},
        {stale_w, "W", "mean of its interval", 2, 1300, 10},
        {short_hole_j, "J", "whole machine", 3, 1000, 1e-9},
        {long_hole_j, "J", "no reading for 61 s", 0, 1000, 1e-9},
    };
    FIXTURE;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        write_table(folder, 1, 1, 800, rows[i].value);
        AUTO(drop_memory) char *keys =
            xformat(WHOLE "'meters': [{" GOOD ", 'unit': '%s'}]", rows[i].unit);
        assert_works(try(folder, keys, &answer, &err));
        AUTO(drop_memory) char *aspects = json_canonical(json_object_get(answer, "aspects"));
        assert_contains(aspects, rows[i].words);
        assert_int_equal(json_get_integer(answer, "level"), rows[i].level);
        assert_near(of(answer, "core", "mean_power_w"), rows[i].power_w, rows[i].tolerance_w);
        if (rows[i].value == steady_j || rows[i].value == short_hole_j)
            assert_int_equal(warns(answer, "no reading for 60 s"), rows[i].value == short_hole_j);
    }
}

TEST(a_trace_is_added_up_only_where_its_meters_cannot_overlap)
{
    static const struct {
        const char *meter;
        bool apart;
    } rows[] = {{"rapl/dram-0", true}, {"rapl/package-1-die-0", true},  {"nvml/GPU-1", true},
                {"rapl/psys", false},  {"rapl/package-0-die-1", false}, {"cray/node", false}};
    FIXTURE;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO(drop_text) struct text trace = {0};
        text_add(&trace, "format_version,time_utc,elapsed_s,meter,energy_j,power_w\n");
        for (int k = 0; k < 34; k++)
            text_format(&trace, "1,%s,%d,%s,%d,\n",
                        time_format((START_S + k / 2 * 50) * NS_PER_S).text, k / 2 * 50,
                        k % 2 ? rows[i].meter : "rapl/package-0-die-0", k / 2 * 5000);
        scratch_write(folder, "m.csv", trace.data);
        int status = try(folder, WHOLE "'meters': [{" GOOD "}]", &answer, &err);
        assert_int_equal(status, rows[i].apart ? 0 : -1);
        if (rows[i].apart)
            assert_near(of(answer, "core", "mean_power_w"), 200, 1e-9);
        else
            assert_contains(err.message, "may measure the same load");
    }
}

TEST(a_fraction_is_scaled_with_its_interval)
{
    FIXTURE;
    write_table(folder, 5, 1, 800, steady_w);
    assert_works(try(folder,
                     TIMES "'node_sets': [{'name': 'cpu', 'total': 40, 'measured': 4}],"
                           "'subsystems': [{'name': 'interconnect', 'method': 'measured'},"
                           " {'name': 'disks', 'method': 'estimated', 'power_w': 500}],"
                           "'meters': [{" GOOD ", 'unit': 'W', 'columns': ['a', 'b', 'c', 'd'],"
                           " 'covers': 'cpu'},"
                           " {" GOOD ", 'unit': 'W', 'columns': 'e', 'covers': 'interconnect'}]",
                     &answer, &err));
    assert_near(of(answer, "core", "mean_power_w"), 46000 + 1400 + 500, 1e-6);
    assert_near(of(answer, "idle", "mean_power_w"), 14000 + 600 + 500, 1e-6);
    /* N t s / sqrt(n) sqrt((N - n) / (N - 1)), with t = 3.1824 for three degrees of freedom. */
    double half_w = 40 * 3.182446 * 129.09944 / 2 * sqrt(36.0 / 39);
    assert_near(of(answer, "core", "ci95_w"), half_w, 0.1);
    assert_near(json_get_number(answer, "gflops_per_w_low"), 1e6 / (47900 + half_w), 1e-4);
    assert_true(warns(answer, "'cpu' is scaled up from 4 of 40"));

#define SUMMED(more)                                                                               \
    TIMES NETWORK "'node_sets': [{'name': 'cpu', 'total': 101, 'measured': 16" more "}],"          \
                  "'meters': [{" GOOD ", 'unit': 'W'}]"
    assert_works(try(folder, SUMMED(""), &answer, &err));
    assert_true(isnan(of(answer, "core", "ci95_w")));
    assert_int_equal(json_get_integer(answer, "level"), 1);
    assert_int_equal(json_get_integer(answer, "level_if_confirmed"), 1);
    assert_int_equal(json_array_size(json_object_get(answer, "level_conditions")), 1);
    assert_works(try(folder, SUMMED(", 'random': false"), &answer, &err));
    assert_int_equal(json_get_integer(answer, "level"), 0);
    assert_true(json_is_null(json_object_get(answer, "level_if_confirmed")));
    assert_works(try(folder, SUMMED(", 'nodes_per_chassis': 4"), &answer, &err));
    assert_int_equal(json_get_integer(answer, "level"), 0);
    assert_works(try(folder, SUMMED(", 'cv_pct': 2, 'random': true"), &answer, &err));
    assert_near(of(answer, "core", "ci95_w"), 6000 * 101 / 16.0 * 1.96 * 0.02 / 4 * sqrt(0.85),
                0.1);
    assert_int_equal(json_get_integer(answer, "level"), 1);
}

TEST(only_equal_shares_pool_their_errors)
{
    FIXTURE;
    write_table(folder, 4, 1, 800, steady_j);
#define POOLED(more)                                                                               \
    WHOLE "'independent_meters': 4, 'meters': [{'file': 'm.csv', 'unit': 'J', 'accuracy_pct': 2,"  \
          "'position': 'upstream', 'sample_rate_hz': 5000" more "}]"
    assert_works(try(folder, POOLED(""), &answer, &err));
    assert_int_equal(json_get_integer(answer, "level"), 3);
    assert_works(try(folder, POOLED(", 'scale': {'a': 1000}"), &answer, &err));
    assert_int_equal(json_get_integer(answer, "level"), 2);
}

TEST(loss_follows_the_load)
{
    FIXTURE;
    write_table(folder, 1, 1, 800, steady_w);
    assert_works(try(folder,
                     WHOLE "'meters': [{'file': 'm.csv', 'unit': 'W', 'position': 'downstream',"
                           "'loss': {'basis': 'offline', 'curve': ["
                           "{'load_w': 500, 'efficiency_pct': 80},"
                           "{'load_w': 1500, 'efficiency_pct': 96}]}}]",
                     &answer, &err));
    assert_near(of(answer, "core", "mean_power_w"), 1000 / 0.88, 1e-9);
    assert_near(of(answer, "idle", "mean_power_w"), 200 / 0.8, 1e-9);
}

static double late_w(int second, int column)
{
    return second <= 400 ? NAN : falling_w(second, column);
}

TEST(a_window_of_2014_flatters_a_falling_load)
{
    FIXTURE;
    write_table(folder, 1, 1, 800, falling_w);
#define OLD(more) WHOLE "'rules': '2014', " more "'meters': [{" GOOD ", 'unit': 'W'}]"
    assert_works(try(folder, OLD(""), &answer, &err));
    assert_near(of(answer, "core", "mean_power_w"), 1300, 1e-9);
    assert_near(of(answer, "best_2014_window", "mean_power_w"), 1120, 1e-6);
    assert_near(of(answer, "best_2014_window", "highest_power_w"), 1480, 1e-6);
    assert_near(of(answer, "best_2014_window", "gain_pct"), 100 * (1300 / 1120.0 - 1), 1e-6);
    assert_works(
        try(folder, OLD("'window': {'from': 1700000520, 'to': 1700000640}, "), &answer, &err));
    assert_near(of(answer, "core", "mean_power_w"), 1120, 1e-9);
    assert_int_equal(json_get_integer(answer, "level"), 1);
    assert_true(warns(answer, "only a part of the core phase"));

    /* Readings from the middle on: the last tenth must stay out of the figure. */
    write_table(folder, 1, 1, 800, late_w);
    assert_works(try(folder, OLD(""), &answer, &err));
    assert_near(of(answer, "core", "mean_power_w"), 1180, 1e-9);
    assert_int_equal(json_get_integer(answer, "level"), 1);
    assert_true(isnan(of(answer, "idle", "mean_power_w")));
    assert_works(try(folder, WHOLE "'meters': [{" GOOD ", 'unit': 'W'}]", &answer, &err));
    assert_int_equal(json_get_integer(answer, "level"), 0);
}

static double two_hours_later_w(int second, int column)
{
    return steady_w(second - 7200, column);
}

TEST(a_wrong_zone_is_noticed_in_a_long_log)
{
    FIXTURE;
    write_table(folder, 1, 10, 9000, two_hours_later_w);
    assert_fails(try(folder,
                     "'core': {'from': '2023-11-14 22:15:00', 'to': '2023-11-14 22:25:00'},"
                     "'rmax_gflops': 1, 'meters': [{" GOOD ", 'unit': 'W'}]",
                     &answer, &err),
                 "but 1000 W 2 h later");
    assert_works(try(folder, CORE "'meters': [{" GOOD ", 'unit': 'W'}]", &answer, &err));
    assert_true(warns(answer, "a time zone looks wrong"));
}

TEST(bad_submissions_are_refused)
{
#define METER(more) "'meters': [{" GOOD ", 'unit': 'W'" more "}]"
    static const char *const rows[][2] = {
        {METER(""), "hpl_log: is missing"},
        {CORE "'meter': []", "unknown key 'meter'"},
        {CORE "'meters': [{'unit': 'W'}]", "either \"file\" or \"recorded\""},
        {CORE METER(", 'scale': {'c': 2}"), "unknown column 'c'"},
        {CORE METER(", 'scale': {'a': -1}"), "scale.a: must be above 0"},
        {CORE METER(", 'covers': 'gpu'"), "covers: unknown node set"},
        {CORE METER(", 'loss': {'efficiency_pct': 0.94}"), "from 30 to 100"},
        {CORE METER(", 'loss': {'efficiency_pct': 94}"), "upstream meter"},
        {CORE METER("}, {'file': './m.csv', 'unit': 'W', 'columns': 'b'"),
         "b would be counted twice"},
        {CORE "'node_sets': [{'name': 'a', 'total': 4, 'measured': 5}]," METER(""), "more than"},
        {CORE "'node_sets': [{'name': 'a', 'total': 4}]," METER(""), "measured: is missing"},
        {CORE "'node_sets': [{'name': 'a', 'total': 4, 'measured': 2, 'drawn': 'n1'}]," METER(""),
         "\"drawn\" has 1"},
        {CORE "'node_sets': [{'name': 'a', 'total': 4, 'measured': 2}],"
              "'subsystems': [{'name': 'b', 'method': 'measured'}]," METER(""),
         "covers: is needed"},
        {CORE "'node_sets': [{'name': 'a', 'total': 1, 'measured': 1},"
              "{'name': 'b', 'total': 1, 'measured': 1}]," METER(", 'covers': 'a'"),
         "no meter covers 'b'"},
        {CORE "'window': {'from': 1700000200, 'to': 1700000400}," METER(""), "whole core phase"},
        {CORE "'run': {'from': 1700000200, 'to': 1700000800}," METER(""), "not inside \"run\""},
        {CORE "'idle': {'from': 1700000000, 'to': 1700000101}," METER(""), "overlaps"},
        {CORE "'idle': {'from': '01/02/2023 10:00', 'to': 1700000001}," METER(""), "ambiguous"},
        {CORE "'idle': {'from': '2023-01-02', 'to': 1700000001}," METER(""), "time of day"},
        {CORE "'timezone': 'Europe/Berlin', 'idle': {'from': '2023-10-29 02:30', 'to': "
              "1700000001}," METER(""),
         "came twice"},
        {CORE METER(", 'clock_offset_s': 100000"), "no whole reading inside the core phase"},
    };
    FIXTURE;
    write_table(folder, 2, 10, 800, steady_w);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_fails(try(folder, rows[i][0], &answer, &err), rows[i][1]);
        assert_int_equal(err.kind, ERR_INPUT);
    }
}

#define ROW(time, rate) "T/V N NB P Q Time Gflops\nWR11C2R4 100000 256 2 2 " time " " rate "\n"
#define STAMPS(day, from, to)                                                                      \
    "HPL_pdgesv() start time " day " " from " 2023\nHPL_pdgesv() end time   " day " " to " 2023\n"
#define CHECK(verdict)                                                                             \
    "||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)= 0.002 ...... " verdict "\n"
#define SOLVE(day, from, to) ROW("1200.3", "555.4") STAMPS(day, from, to) CHECK("PASSED")
#define NOON SOLVE("Tue Nov 14", "12:00:00", "12:20:00")
#define EVENING(verdict)                                                                           \
    ROW("1000", "666.7") STAMPS("Tue Nov 14", "18:00:00", "18:16:40") CHECK(verdict)
#define TWICE SOLVE("Sun Oct 29", "02:10:00", "02:30:00")
#define BERLIN "'timezone': 'Europe/Berlin', "
#define RUN(from, to) "'run': {'from': '2023-" from "', 'to': '2023-" to "'}, "

TEST(the_core_phase_is_right_or_refused)
{
    static const struct {
        const char *log, *keys, *outcome; /* the start, or words of the error */
    } rows[] = {
        {NOON, "", "2023-11-14T12:00:00"},
        {NOON, "'timezone': '+01:00', ", "2023-11-14T11:00:00"},
        {NOON, "'timezone': '+01:00', 'hpl_timezone': 'UTC', ", "2023-11-14T12:00:00"},
        {NOON, RUN("11-14 11:59+01:00", "11-14 12:21+01:00"), "is not inside"},
        {NOON, "'rmax_gflops': 600, ", "it gives 555.4 GFLOPS"},
        {EVENING("FAILED"), "", "FAILED"},
        {ROW("1200", "555") "1 tests completed without checking\n", "", "no residual check"},
        {SOLVE("Tue Nov 14", "12:00:00", "12:25:00"), "", "1500 s apart"},
        {ROW("1200", "555") CHECK("PASSED"), "", "no start and end time"},
        {ROW("600", "1e6") CHECK("PASSED"), CORE, "2023-11-14T22:15:00"},
        {NOON, "'core': {'from': 1700000100, 'to': 1700000700}, ", "\"core\" lasts 600 s"},
        {NOON EVENING("PASSED"), "", "ambiguous which of its 2 results"},
        {NOON EVENING("PASSED"), RUN("11-14 11:00", "11-14 19:00"), "ambiguous"},
        {NOON EVENING("PASSED"), RUN("11-14 11:00", "11-14 13:00"), "2023-11-14T12:00:00"},
        {NOON EVENING("PASSED"), "'hpl_result': 2, ", "2023-11-14T18:00:00"},
        {NOON EVENING("PASSED"), "'hpl_result': 3, ", "too high"},
        {NOON EVENING("FAILED"), "'hpl_result': 1, ", "2023-11-14T12:00:00"},
        {NOON EVENING("FAILED"), "'hpl_result': 2, ", "FAILED"},
        {SOLVE("Sun Mar 26", "01:50:00", "03:10:00"), BERLIN, "2023-03-26T00:50:00"},
        {SOLVE("Sun Mar 26", "01:50:00", "03:10:00"), "", "4800 s apart"},
        {SOLVE("Sun Mar 26", "02:10:00", "02:30:00"), BERLIN, "does not fit"},
        {SOLVE("Sun Oct 29", "02:50:00", "02:10:00"), BERLIN, "2023-10-29T00:50:00"},
        {SOLVE("Sun Oct 29", "02:50:00", "03:10:00"), BERLIN, "2023-10-29T01:50:00"},
        {TWICE, BERLIN, "ambiguous"},
        {TWICE, BERLIN RUN("10-29 01:00", "10-29 04:00"), "ambiguous"},
        {TWICE, BERLIN RUN("10-29 02:05+01:00", "10-29 02:35+01:00"), "2023-10-29T01:10:00"},
    };
    AUTO(drop_scratch) char *folder = scratch_new();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO(drop_memory) char *keys = xformat("%s'hpl_log': 'hpl.log', " METER(""), rows[i].keys);
        AUTO(drop_memory) char *path = write_submission(folder, keys);
        AUTO(drop_green_submission) struct green_submission submission = {0};
        AUTO(drop_strlist) struct strlist warnings = {0};
        struct green_core core;
        struct error err;
        scratch_write(folder, "hpl.log", rows[i].log);
        assert_works(green_submission_load(path, &submission, &err));
        if (green_core_find(&submission, &core, &warnings, &err) < 0)
            assert_contains(err.message,
                            str_starts(rows[i].outcome, "2023") ? "no error" : rows[i].outcome);
        else
            assert_contains(time_format(core.period.from_utc_ns).text, rows[i].outcome);
    }
}

static json_t *plan(const char *nodes, const char *power, int64_t chassis, struct green_wish wish)
{
    AUTO(drop_green_machine) struct green_machine machine = {0};
    struct error err;
    assert_works(green_machine_add(&machine, nodes, chassis, &err));
    if (power)
        assert_works(green_machine_set_power(&machine, power, &err));
    wish.core_s = NAN;
    wish.cv_pct = 3;
    AUTO(drop_json) json_t *answer = green_plan(&machine, NULL, &wish);
    return json_incref(json_array_get(json_object_get(answer, "node_sets"), 0));
}

TEST(a_plan_takes_the_fewest_nodes_that_do)
{
    static const struct {
        const char *nodes, *power;
        int64_t chassis;
        enum green_rules rules;
        int level;
        double margin_pct;
        int64_t measured;
    } rows[] = {
        {"1001", NULL, 1, RULES_2_0, 1, NAN, 101},  {"1001", "1kW", 1, RULES_2_0, 1, NAN, 40},
        {"100", "5kW", 1, RULES_2_0, 1, NAN, 8},    {"100", "500", 1, RULES_2_0, 1, NAN, 15},
        {"100", "100", 1, RULES_2_0, 1, NAN, 20},   {"12", "100", 1, RULES_2_0, 1, NAN, 12},
        {"1001", "1kW", 1, RULES_2_0, 2, NAN, 126}, {"100", "300", 1, RULES_2_0, 2, NAN, 34},
        {"100", "300", 4, RULES_2_0, 2, NAN, 36},   {"100", NULL, 1, RULES_2_0, 3, NAN, 100},
        {"641", "500", 1, RULES_2014, 1, NAN, 11},  {"64", "300", 1, RULES_2014, 1, NAN, 4},
        {"64", "2kW", 1, RULES_2014, 2, NAN, 8},    {"10000", "5kW", 1, RULES_2_0, 1, 0.5, 137},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct green_wish wish = {
            .rules = rows[i].rules, .level = rows[i].level, .margin_pct = rows[i].margin_pct};
        AUTO(drop_json) json_t *set = plan(rows[i].nodes, rows[i].power, rows[i].chassis, wish);
        assert_int_equal(json_get_integer(set, "measured"), rows[i].measured);
    }
}

TEST(every_node_is_as_likely_to_be_drawn)
{
    int drawn[8] = {0};
    for (int64_t seed = 0; seed < 800; seed++) {
        struct green_wish wish = {.rules = RULES_2014, .level = 1, .seed = seed, .margin_pct = NAN};
        AUTO(drop_json) json_t *set = plan("n[0-7]", "2kW", 1, wish);
        drawn[json_get_text(set, "drawn")[1] - '0']++;
    }
    for (size_t i = 0; i < COUNT_OF(drawn); i++)
        assert_in_range(drawn[i], 70, 130);
}

RUN_TESTS(CASE(readings_that_straddle_an_edge_are_dropped), CASE(the_data_limit_the_level),
          CASE(a_trace_is_added_up_only_where_its_meters_cannot_overlap),
          CASE(a_fraction_is_scaled_with_its_interval), CASE(only_equal_shares_pool_their_errors),
          CASE(loss_follows_the_load), CASE(a_window_of_2014_flatters_a_falling_load),
          CASE(a_wrong_zone_is_noticed_in_a_long_log), CASE(bad_submissions_are_refused),
          CASE(the_core_phase_is_right_or_refused), CASE(a_plan_takes_the_fewest_nodes_that_do),
          CASE(every_node_is_as_likely_to_be_drawn))
