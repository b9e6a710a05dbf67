#include "base/clock.h"
#include "base/file.h"
#include "site/rate.h"
#include "support.h"

#define MIDNIGHT (INT64_C(1704067200) * NS_PER_S) /* 2024-01-01 */
#define HOURS(from, to)                                                                            \
    ((struct period){MIDNIGHT + (int64_t)((from)*60) * NS_PER_MIN,                                 \
                     MIDNIGHT + (int64_t)((to)*60) * NS_PER_MIN})

static struct error err;

static int load(const char *contents, const char *suffix, enum rate_kind kind,
                enum carbon_scope scope, struct rate *out)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *spec = xformat("%s/rates%s", folder, suffix);
    scratch_write(folder, "rates", contents);
    drop_rate(out);
    return rate_load(spec, kind, scope, NULL, out, &err);
}

static void assert_mean(const struct rate *rate, struct period period, double mean, double share)
{
    double coverage;
    assert_near(rate_mean(rate, period, &coverage), mean, 1e-9);
    assert_near(coverage, share, 1e-9);
}

TEST(constants_hold_for_all_time)
{
    static const struct {
        const char *spec;
        enum rate_kind kind;
        double value;
    } cases[] = {
        {"1.31", RATE_PUE, 1.31},
        {"1", RATE_PUE, 1},
        {"0.25", RATE_PRICE, 0.25},
        {"250 EUR/MWh", RATE_PRICE, 0.25},
        {"25ct/kWh", RATE_PRICE, 0.25},
        {"380", RATE_CARBON, 380},
        {"0", RATE_CARBON, 0},
        {"0.38kg/kWh", RATE_CARBON, 380},
        {"0.5 gCO2e/kWh", RATE_CARBON, 0.5},
        {"1000lb/MWh", RATE_CARBON, 453.59237},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_rate) struct rate rate = {0};
        assert_works(rate_load(cases[i].spec, cases[i].kind, CARBON_DIRECT, NULL, &rate, &err));
        assert_mean(&rate, ALL_TIME, cases[i].value, 1);
        assert_mean(&rate, HOURS(3, 3), cases[i].value, 1);
    }
}

TEST(implausible_constants_are_refused)
{
    static const struct {
        const char *spec;
        enum rate_kind kind;
        const char *words;
    } cases[] = {
        {"0.99", RATE_PUE, "no PUE"},        {"131", RATE_PUE, "no PUE"},
        {"1,3", RATE_PUE, "comma"},          {"0.38", RATE_CARBON, "kg/kWh"},
        {"-1", RATE_CARBON, "no grid"},      {"380000", RATE_CARBON, "no grid"},
        {"nan", RATE_PRICE, "neither"},      {"2024-kwh.csv", RATE_PRICE, "neither"},
        {"380/MWh", RATE_CARBON, "neither"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_rate) struct rate rate = {0};
        assert_fails(rate_load(cases[i].spec, cases[i].kind, CARBON_DIRECT, NULL, &rate, &err),
                     cases[i].words);
        assert_int_equal(err.kind, ERR_INPUT);
    }
}

TEST(missing_rows_and_cells_are_gaps)
{
    AUTO(drop_rate) struct rate rate = {0};
    assert_works(load("time,intensity\n2024-01-01 01:00,200\n2024-01-01 00:00,100\n"
                      "2024-01-01 02:00,\n2024-01-01 03:00,400\n2024-01-01 03:00,400\n"
                      "2024-01-01 06:00,700\n",
                      "", RATE_CARBON, CARBON_DIRECT, &rate));
    assert_mean(&rate, HOURS(0.5, 2), (50 + 200) / 1.5, 1);
    assert_mean(&rate, HOURS(0, 8), 350, 0.5);
    double coverage;
    assert_true(isnan(rate_mean(&rate, HOURS(4, 6), &coverage)) && coverage == 0);
    assert_contains(rate.notes.items[rate.notes.count - 1], "2 gaps, of 3h");
}

TEST(tariffs_hold_until_they_change)
{
    AUTO(drop_rate) struct rate rate = {0};
    assert_works(load("from;Price (EUR/MWh)\n2024-01-01 00:00;-10,5\n2024-01-01 07:00;300\n"
                      "2024-01-01 22:00;100\n",
                      "", RATE_PRICE, CARBON_DIRECT, &rate));
    assert_mean(&rate, HOURS(0, 24), (7 * -0.0105 + 15 * 0.3 + 2 * 0.1) / 24, 1);
    assert_works(load("valid_from,valid_to,pue,price\n2024-01-01 00:00,2024-01-01 02:00,1.2,9\n",
                      "", RATE_PUE, CARBON_DIRECT, &rate));
    assert_mean(&rate, HOURS(0, 4), 1.2, 0.5);
}

TEST(the_last_month_is_a_whole_one)
{
    AUTO(drop_rate) struct rate rate = {0};
    assert_works(load("month,value\n2024-01-01,1.2\n2024-02-01,1.3\n2024-03-01,1.4\n", "", RATE_PUE,
                      CARBON_DIRECT, &rate));
    assert_int_equal(rate.steps[2].to_utc_ns, HOURS(0, 91 * 24).to_utc_ns);
}

TEST(doubtful_tables_are_refused)
{
#define ROWS(a, b) "\n2024-01-01 00:00," a "\n2024-01-01 01:00," b "\n"
    static const char *const cases[][2] = {
        {"time,a,b" ROWS("10,20", "30,40"), "may be column 'a' or 'b'"},
        {"time,price" ROWS("10", "20"), "no column for the carbon"},
        {"time,intensity" ROWS("0.3", "0.4"), "may be in kg/kWh"},
        {"time,intensity" ROWS("300", "9999"), "line 3: no grid emits"},
        {"time,intensity" ROWS("", ""), "holds no carbon"},
        {"time,power (W)" ROWS("300", "400"), "is not that of a carbon"},
        {"time,Zone id,intensity" ROWS("DE,300", "FR,40"), "zone FR after DE"},
        {"time,intensity\n2024-01-01 00:00,30\n", "one row"},
        {"time,intensity" ROWS("30", "40") "2024-01-01 01:00,50\n", "both 40 and 50"},
        {"time,intensity" ROWS("30", "40") ",50\n", "no time"},
        {"from,to,intensity" ROWS("2024-01-01 02:00,30", "2024-01-01 03:00,40"), "overlap"},
        {"from,to,intensity" ROWS("2024-01-01 01:00,30", "2024-01-01 01:00,40"), "no end after"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_rate) struct rate rate = {0};
        assert_fails(load(cases[i][0], "", RATE_CARBON, CARBON_DIRECT, &rate), cases[i][1]);
    }
    AUTO(drop_rate) struct rate rate = {0};
    assert_works(load(cases[0][0], "#b", RATE_CARBON, CARBON_DIRECT, &rate));
    assert_mean(&rate, HOURS(0, 2), 30, 1);
    assert_works(load("time,kgCO2e_per_kWh" ROWS("0.3", "0.4"), "", RATE_CARBON, 0, &rate));
    assert_mean(&rate, HOURS(0, 2), 350, 1);
    assert_works(load("time,Price Eur/M Wh" ROWS("100", "200"), "", RATE_PRICE, 0, &rate));
    assert_mean(&rate, HOURS(0, 2), 0.15, 1);
    assert_works(load("time,price" ROWS("100", "200"), "", RATE_PRICE, 0, &rate));
    assert_contains(rate.notes.items[rate.notes.count - 1], "taken to be for a kWh");
    assert_fails(load("time,price (EUR/MW)" ROWS("1", "2"), "", RATE_PRICE, 0, &rate), "the unit");
}

TEST(the_newer_layout_of_electricity_maps)
{
    const char *file = "\ufeffDatetime (UTC),Country,Zone name,Zone id,"
                       "Carbon intensity gCO₂eq/kWh (direct),"
                       "Carbon intensity gCO₂eq/kWh (Life cycle),"
                       "Carbon-free energy percentage (CFE%),Renewable energy percentage (RE%),"
                       "Data source,Data estimated,Data estimation method\n"
                       "2024-01-01 00:00:00,Xland,\"Xland, North\",XN,1,30,99,70,x,false,\n"
                       "2024-01-01 00:05:00,Xland,\"Xland, North\",XN,0.5,20,99,70,x,true,MEAN\n";
    AUTO(drop_rate) struct rate rate = {0};
    assert_works(load(file, "", RATE_CARBON, CARBON_LIFE_CYCLE, &rate));
    assert_mean(&rate, HOURS(0, 1), 25, 1.0 / 6);
    assert_string_equal(rate.basis, "life-cycle intensity of XN, from rates");
    assert_contains(rate.notes.items[0], "1 of its 2 rows as estimated");
    assert_works(load(file, "", RATE_CARBON, CARBON_DIRECT, &rate));
    assert_mean(&rate, HOURS(0, 1), 0.75, 1.0 / 6);
}

TEST(a_real_year_in_the_older_layout)
{
    AUTO(drop_memory) char *path = shared_data("power/carbon-de-2023.csv");
    const double means[] = {[CARBON_LIFE_CYCLE] = 395.0885925, [CARBON_DIRECT] = 329.2629532};
    for (size_t scope = 0; scope < COUNT_OF(means); scope++) {
        AUTO(drop_rate) struct rate rate = {0};
        double coverage;
        assert_works(rate_load(path, RATE_CARBON, (enum carbon_scope)scope, NULL, &rate, &err));
        assert_int_equal(rate.count, 8760);
        assert_near(rate_mean(&rate, HOURS(-8760, 0), &coverage), means[scope], 1e-6);
        assert_true(coverage == 1);
    }
}

#define FIRST "\"from\":\"2024-01-01T00:00Z\",\"to\":\"2024-01-01T00:30Z\""
#define SECOND "\"from\":\"2024-01-01T00:30Z\",\"to\":\"2024-01-01T01:00Z\""
#define FORECAST(value) "\"intensity\":{\"forecast\":" #value ",\"index\":\"low\"}"
#define BOTH(forecast, actual) "\"intensity\":{\"forecast\":" #forecast ",\"actual\":" #actual "}"
#define WALES "\"regionid\":17,\"shortname\":\"Wales\""
#define LONDON "\"regionid\":13,\"shortname\":\"London\""
#define SLOTS "[{" FIRST "," FORECAST(100) "},{" SECOND "," FORECAST(200) "}]"
#define REGIONS(slot, a, b)                                                                        \
    "{" slot ",\"regions\":[{" LONDON "," FORECAST(a) "},{" WALES "," FORECAST(b) "}]}"
#define ALL_REGIONS "{\"data\":[" REGIONS(FIRST, 7, 100) "," REGIONS(SECOND, 9, 200) "]}"

TEST(every_shape_of_the_british_grid)
{
    static const char *const cases[][3] = {
        {"{\"data\":[{" FIRST "," BOTH(90, 100) "},{" SECOND "," BOTH(200, null) "}]}", "", "GB"},
        {"{\"data\":[{" WALES ",\"data\":" SLOTS "}]}", "", "forecast direct intensity of Wales"},
        {"\ufeff {\"data\":{" WALES ",\"data\":" SLOTS "}}\r\n", "", "Wales"},
        {ALL_REGIONS, "#wales", "Wales"},
        {ALL_REGIONS, "#17", "Wales"},
        {SLOTS, "", "GB"},
        {"{\"data\":[{" FIRST "," BOTH(1, 100) "},{" SECOND "," FORECAST(
             5) "}]}\n"
                "{\"data\":[{" FIRST "," FORECAST(7) "},{" SECOND "," FORECAST(200) "}]}",
         "", "GB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_rate) struct rate rate = {0};
        assert_works(load(cases[i][0], cases[i][1], RATE_CARBON, CARBON_LIFE_CYCLE, &rate));
        assert_mean(&rate, HOURS(0, 2), 150, 0.5);
        assert_contains(rate.basis, cases[i][2]);
        assert_contains(rate.notes.items[rate.notes.count - 1], "not a life-cycle one");
    }
}

TEST(bad_replies_of_the_british_grid)
{
    static const char *const cases[][3] = {
        {ALL_REGIONS, "", "several regions: London, Wales"},
        {ALL_REGIONS, "#Kent", "no region 'Kent'"},
        {"{\"error\":{\"code\":\"400\",\"message\":\"Too long\"}}", "", "error: Too long"},
        {"{\"data\":[]}", "", "holds no carbon"},
        {"{\"data\":[{" FORECAST(5) "}]}", "", "\"from\" time"},
        {"{\"data\":[{" FIRST "," FORECAST(-5) "}]}", "", "no grid emits"},
        {"{\"data\":[{" FIRST "," FORECAST(true) "}]}", "", "no number"},
        {SLOTS "\n{\"data\":[{" FIRST, "", "line 2"},
    };
    AUTO(drop_rate) struct rate rate = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(load(cases[i][0], cases[i][1], RATE_CARBON, CARBON_DIRECT, &rate),
                     cases[i][2]);
    assert_fails(load(SLOTS, "", RATE_PRICE, CARBON_DIRECT, &rate), "holds no price");
}

RUN_TESTS(CASE(constants_hold_for_all_time), CASE(implausible_constants_are_refused),
          CASE(missing_rows_and_cells_are_gaps), CASE(tariffs_hold_until_they_change),
          CASE(the_last_month_is_a_whole_one), CASE(doubtful_tables_are_refused),
          CASE(the_newer_layout_of_electricity_maps), CASE(a_real_year_in_the_older_layout),
          CASE(every_shape_of_the_british_grid), CASE(bad_replies_of_the_british_grid))
