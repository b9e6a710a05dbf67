#include "analysis/replacement.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "site/carbon_start.h"
#include "site/projection.h"
#include "support.h"

#define MIDNIGHT (INT64_C(1704067200) * NS_PER_S)

static struct error err;

static void add_step(struct rate *rate, int64_t from_min, int64_t to_min, double value)
{
    *APPEND(rate->steps, rate->count) =
        (struct rate_step){MIDNIGHT + from_min * NS_PER_MIN, MIDNIGHT + to_min * NS_PER_MIN, value};
}

TEST(the_best_start_may_lie_inside_a_step)
{
    AUTO(drop_rate) struct rate forecast = {0};
    add_step(&forecast, 0, 60, 200);
    add_step(&forecast, 60, 120, 100);
    add_step(&forecast, 120, 180, 400);
    struct carbon_start best;
    assert_true(carbon_start_best(&forecast, ALL_TIME, 80 * NS_PER_MIN, &best));
    assert_int_equal(best.utc_ns, MIDNIGHT + 40 * NS_PER_MIN);
    assert_near(best.g_per_kwh, 125, 1e-9);
    assert_true(carbon_start_best(&forecast, ALL_TIME, 3 * NS_PER_H, &best));
    assert_false(carbon_start_best(&forecast, ALL_TIME, 3 * NS_PER_H + NS_PER_S, &best));
}

TEST(no_minute_is_a_better_start)
{
    enum { MINUTES = 300 };
    uint64_t seed = 1;
    int found = 0;
    for (int trial = 0; trial < 400; trial++) {
        AUTO(drop_rate) struct rate forecast = {0};
        double by_minute[MINUTES];
        for (int at = 0, end; at < MINUTES; at = end) {
            end = (int)fmin(MINUTES, at + 1 + (int)(random_next(&seed) % 40));
            double value = random_next(&seed) % 8 ? (double)(random_next(&seed) % 5 * 100) : NAN;
            for (int i = at; i < end; i++)
                by_minute[i] = value;
            if (!isnan(value))
                add_step(&forecast, at, end, value);
        }
        int length = 1 + (int)(random_next(&seed) % 120), from = (int)(random_next(&seed) % 100);
        int by = MINUTES - (int)(random_next(&seed) % 100), expected = -1;
        double least = INFINITY;
        for (int start = from; start + length <= by; start++) {
            double sum = 0;
            for (int i = start; i < start + length; i++)
                sum += by_minute[i];
            expected = sum < least ? start : expected;
            least = fmin(least, sum);
        }
        struct period window = {MIDNIGHT + from * NS_PER_MIN, MIDNIGHT + by * NS_PER_MIN};
        struct carbon_start best;
        assert_int_equal(carbon_start_best(&forecast, window, length * NS_PER_MIN, &best),
                         expected >= 0);
        if (expected < 0)
            continue;
        found++;
        assert_int_equal(best.utc_ns, MIDNIGHT + expected * NS_PER_MIN);
        assert_near(best.g_per_kwh, least / length, 1e-9);
    }
    assert_in_range(found, 200, 399);
}

TEST(a_replacement_pays_past_its_break_even)
{
    struct replacement question = {0.13, 0.09, 1000, 200, 1.25, 100, 1001};
    struct replacement_outcome outcome = replacement_weigh(&question);
    assert_near(outcome.saving_per_job_kg, 0.01, 1e-12);
    assert_near(outcome.break_even_jobs, 100000, 1e-6);
    assert_near(outcome.break_even_days, 1000, 1e-6);
    assert_near(outcome.keep_kg - outcome.replace_kg, 1, 1e-6);
    assert_int_equal(outcome.verdict, REPLACEMENT_REPLACE);
    question.service_days = 500;
    outcome = replacement_weigh(&question);
    assert_near(outcome.break_even_jobs_per_day, 200, 1e-6);
    assert_near(outcome.break_even_g_per_kwh, 400, 1e-6);
    assert_int_equal(outcome.verdict, REPLACEMENT_KEEP);
    question.jobs_per_day = NAN;
    assert_int_equal(replacement_weigh(&question).verdict, REPLACEMENT_DEPENDS);
    question.new_job_kwh = 0.13;
    outcome = replacement_weigh(&question);
    assert_true(outcome.verdict == REPLACEMENT_KEEP && isnan(outcome.break_even_jobs));
}

/* Ding et al. find 4.09 W and 4.03 W for a logical core in racks 170 and 177, and advise keeping.
 */
TEST(the_studys_newer_servers_are_not_worth_buying)
{
    struct replacement core_hours = {4.09e-3, 4.03e-3, 1000, 200, 1.31, 256 * 24, 10 * 365};
    assert_int_equal(replacement_weigh(&core_hours).verdict, REPLACEMENT_KEEP);
    core_hours.old_job_kwh = 5.88e-3; /* the Xeons of rack 124 */
    assert_int_equal(replacement_weigh(&core_hours).verdict, REPLACEMENT_REPLACE);
}

static int read_fleet(const char *contents, struct fleet_table table, struct fleet *out)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *path = path_join(folder, "fleet.csv");
    scratch_write(folder, "fleet.csv", contents);
    drop_fleet(out);
    return fleet_read(path, &table, &(struct sheet_options){0}, out, &err);
}

/* Its Table I gives each rack's power both whole and for each server, and Eq. 11 a PUE of 1.31. */
TEST(the_studys_racks_add_up)
{
    AUTO(drop_fleet) struct fleet fleet = {0};
    AUTO(drop_projection_request) struct projection_request request = {.duration_ns = NS_PER_H};
    assert_works(read_fleet("Rack ID,Servers,Power per rack (W),Power per server (W)\n"
                            "125,24,17092,356.1\n125,24,17092,356.1\n169,20,10578,528.9\n"
                            "177,12,12394,1032.9\n406,48,30295,631.16\n",
                            (struct fleet_table){0}, &fleet));
    assert_works(rate_load("1.31", RATE_PUE, 0, NULL, &request.rates[RATE_PUE], &err));
    AUTO(drop_json) json_t *answer = projection_make(&fleet, &request);
    const double racks_w[] = {17092, 10578, 12394, 30295};
    const json_t *racks = json_object_get(answer, "racks");
    assert_int_equal(json_array_size(racks), COUNT_OF(racks_w));
    for (size_t i = 0; i < COUNT_OF(racks_w); i++)
        assert_near(json_get_number(json_array_get(racks, i), "mean_power_w"), racks_w[i], 1);
    assert_int_equal(json_get_integer(answer, "servers"), 128);
    assert_near(json_get_number(answer, "energy_kwh"), 70.359, 0.003);
    assert_near(json_get_number(answer, "facility_energy_kwh"), 1.31 * 70.359, 0.004);
    assert_true(json_is_null(json_object_get(answer, "carbon_kg")));
}

TEST(rates_are_multiplied_moment_by_moment)
{
    AUTO(drop_fleet) struct fleet fleet = {0};
    AUTO(drop_projection_request) struct projection_request request = {
        MIDNIGHT, 2 * NS_PER_H, {{0}}};
    assert_works(read_fleet("energy (Wh)\n200\n",
                            (struct fleet_table){.servers = 10, .duration_ns = 2 * NS_PER_H},
                            &fleet));
    add_step(&request.rates[RATE_PUE], -60, 60, 1);
    add_step(&request.rates[RATE_PUE], 60, 600, 2);
    add_step(&request.rates[RATE_CARBON], 0, 90, 100);
    add_step(&request.rates[RATE_CARBON], 90, 120, 500);
    add_step(&request.rates[RATE_PRICE], 0, 119, 0.3);
    AUTO(drop_json) json_t *answer = projection_make(&fleet, &request);
    assert_near(json_get_number(answer, "facility_energy_kwh"), 3, 1e-9);
    assert_near(json_get_number(answer, "carbon_kg"), 0.1 + 0.1 + 0.5, 1e-9);
    assert_true(json_is_null(json_object_get(answer, "cost")));
    AUTO(drop_memory) char *notes = json_canonical(json_object_get(answer, "notes"));
    assert_contains(notes, "price covers only 99.1 %");
}

TEST(a_doubtful_fleet_is_refused)
{
    static const char *const cases[][2] = {
        {"servers,power_w\n4,300\n5,\n", "line 3: a server's figure is missing"},
        {"servers,power_w\n4.5,300\n", "no number of servers"},
        {"servers,power_w\n-4,300\n", "no number of servers"},
        {"servers,power\n4,0.3\n", "no server draws"},
        {"boxes,power_w\n4,300\n", "how many servers"},
        {"servers,energy_kwh\n4,300\n", "not the time"},
        {"servers,power_w,energy_kwh\n4,300,5\n", "both"},
        {"servers,power per rack\n4,300\n", "neither"},
    };
    AUTO(drop_fleet) struct fleet fleet = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(read_fleet(cases[i][0], (struct fleet_table){0}, &fleet), cases[i][1]);
}

RUN_TESTS(CASE(the_best_start_may_lie_inside_a_step), CASE(no_minute_is_a_better_start),
          CASE(a_replacement_pays_past_its_break_even),
          CASE(the_studys_newer_servers_are_not_worth_buying), CASE(the_studys_racks_add_up),
          CASE(rates_are_multiplied_moment_by_moment), CASE(a_doubtful_fleet_is_refused))
