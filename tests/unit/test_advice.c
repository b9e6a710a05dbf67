/* The answer for one target. */
#include "support.h"

#include "base/text.h"
#include "made_sweep.h"

#define CLOCK "{\"gpu-clock\": %d}"
#define CAP "{\"gpu-power-cap\": %d}"

/* Work per joule is 0.8, 1, 0.9 and 0.6; EDP is least at 1200 MHz. */
static struct readout four_clocks(void)
{
    struct readout readout = {0};
    made_row(&readout, 250, 150, CLOCK, 1400);
    made_row(&readout, 100, 80, CLOCK, 800);
    made_row(&readout, 140, 126, CLOCK, 1200);
    made_row(&readout, 110, 110, CLOCK, 1000);
    return readout;
}

TEST(a_few_points_give_the_measured_optimum_and_no_model)
{
    AUTO(drop_readout) struct readout readout = four_clocks();
    AUTO(drop_json) json_t *answer = advise(&readout, plain_request());
    assert_true(json_is_null(value_at(answer, "model")));
    assert_contains(text_at(answer, "model_reason"), "needs 12 clocks and has 4");
    assert_string_equal(text_at(answer, "boundary"), "device");
    assert_string_equal(text_at(answer, "baseline.kind"), "top");
    assert_near(number_at(answer, "best_efficiency.gain_pct"), 100 * (1 / 0.6 - 1), 1e-9);
    assert_near(number_at(answer, "best_efficiency.perf_loss_pct"), 100 * 40.0 / 150, 1e-9);
    assert_near(number_at(answer, "best_edp.setting.gpu-clock"), 1200, 0);
    assert_near(number_at(answer, "best_ed2p.setting.gpu-clock"), 1200, 0);
    assert_string_equal(text_at(answer, "recommendation.command"),
                        "rackdyno knob set gpu-clock 1000");
    assert_true(json_is_null(value_at(answer, "points.0.ci95")));

    const char *const regimes[] = {"improving", "balanced", "balanced", "inefficient"};
    for (size_t i = 0; i < COUNT_OF(regimes); i++) {
        const json_t *point = json_array_get(value_at(answer, "points"), i);
        assert_string_equal(text_at(point, "regime"), regimes[i]);
        assert_int_equal(json_is_true(value_at(point, "pareto")), i > 0);
    }
}

TEST(the_slowdown_and_the_objective_steer_the_recommendation)
{
    AUTO(drop_readout) struct readout readout = four_clocks();
    struct advice_request request = plain_request();
    request.max_slowdown_pct = 16;
    AUTO(drop_json) json_t *limited = advise(&readout, request);
    assert_near(number_at(limited, "best_within_slowdown.setting.gpu-clock"), 1200, 0);
    assert_near(number_at(limited, "recommendation.setting.gpu-clock"), 1200, 0);
    assert_near(number_at(limited, "best_efficiency.setting.gpu-clock"), 1000, 0);

    request.max_slowdown_pct = 15.9;
    AUTO(drop_json) json_t *strict = advise(&readout, request);
    assert_string_equal(text_at(strict, "recommendation.verdict"), "baseline_is_best");

    request = plain_request();
    request.objective = OBJECTIVE_EDP;
    AUTO(drop_json) json_t *by_edp = advise(&readout, request);
    assert_contains(text_at(by_edp, "recommendation.summary"), "1200 MHz: 20.6 % less EDP");
}

TEST(the_boundary_moves_the_optimum)
{
    AUTO(drop_readout) struct readout readout = made_sweep(15, 1, 0, 1);
    struct advice_request request = plain_request();
    AUTO(drop_json) json_t *device = advise(&readout, request);
    assert_near(number_at(device, "best_efficiency.setting.gpu-clock"), 1035, 0);
    assert_true(warns_of(device, "counting the whole server"));

    request.overhead_w = 300;
    request.pue = 1.5;
    AUTO(drop_json) json_t *site = advise(&readout, request);
    assert_string_equal(text_at(site, "boundary"), "facility");
    assert_near(number_at(site, "best_efficiency.setting.gpu-clock"), 1215, 0);
    assert_near(number_at(site, "model.w0_w"), 360 * 1.5, 1e-6);
    assert_near(number_at(site, "model.f_star_mhz"), 1208.3, 0.1);
    assert_near(number_at(site, "points.0.power_w"), (made_power_w(510) + 300) * 1.5, 1e-9);
    assert_near(number_at(site, "boundaries.0.best_efficiency.setting.gpu-clock"), 1035, 0);
    assert_string_equal(text_at(site, "boundaries.1.boundary"), "node");
    assert_false(warns_of(site, "counting the whole server"));

    request.overhead_w = number_at(device, "best_efficiency.break_even_overhead_w");
    AUTO(drop_json) json_t *even = advise(&readout, request);
    assert_near(number_at(even, "points.35.setting.gpu-clock"), 1035, 0);
    assert_near(number_at(even, "points.35.gain_pct"), 0, 1e-9);
}

TEST(a_node_is_not_counted_twice_and_an_estimate_says_so)
{
    AUTO(drop_readout) struct readout readout = four_clocks();
    readout.node_power = readout.estimated = true;
    struct advice_request request = plain_request();
    request.overhead_w = 500;
    AUTO(drop_json) json_t *answer = advise(&readout, request);
    assert_string_equal(text_at(answer, "boundary"), "node");
    assert_near(number_at(answer, "points.0.power_w"), 100, 0);
    assert_true(warns_of(answer, "overhead was not added"));
    assert_true(warns_of(answer, "an estimate"));
}

TEST(repeats_are_pooled_and_a_default_that_wins_is_kept)
{
    AUTO(drop_readout) struct readout readout = {0};
    for (int i = -1; i <= 1; i++) {
        made_row(&readout, 200 + 2 * i, 100 + i, "{}");
        made_row(&readout, 180, 80, i ? "{\"gpu-clock\": 900}" : "{\"gpu-clock\": 900.0}")
            ->achieved_mhz = 800 + 10 * i;
    }
    AUTO(drop_json) json_t *answer = advise(&readout, plain_request());
    assert_int_equal(json_array_size(value_at(answer, "points")), 2);
    assert_near(number_at(answer, "points.1.ci95"), 2.4841, 1e-4);
    assert_near(number_at(answer, "points.1.power_ci95_w"), 4.9683, 1e-4);
    assert_near(number_at(answer, "points.1.efficiency_ci95"), 0, 1e-6);
    assert_true(warns_of(answer, "gpu-clock 900 MHz ran at 800 MHz"));
    assert_contains(text_at(answer, "recommendation.summary"), "Keep the default setting");
    assert_string_equal(text_at(answer, "recommendation.command"), "rackdyno knob restore --all");
}

static bool recommends_change(double true_gain, uint64_t seed)
{
    AUTO(drop_readout) struct readout readout = {0};
    for (int run = 0; run < 3 * 12; run++) {
        int clock = run % 12 * 100;
        double power_w = 200 * (1 + 0.01 * normal_next(&seed)) / (clock ? 1 + true_gain : 1);
        made_row(&readout, power_w, 50 * (1 + 0.01 * normal_next(&seed)), clock ? CLOCK : "{}",
                 clock);
    }
    AUTO(drop_json) json_t *answer = advise(&readout, plain_request());
    bool change = str_equal(text_at(answer, "recommendation.verdict"), "change");
    assert_int_equal(json_object_size(value_at(answer, "recommendation.setting")), change);
    return change;
}

TEST(the_luckiest_of_equal_settings_is_no_gain)
{
    size_t imagined = 0;
    size_t found = 0;
    for (uint64_t seed = 0; seed < 60; seed++) {
        imagined += recommends_change(0, seed);
        found += recommends_change(0.08, seed);
    }
    assert_true(imagined <= 3);
    assert_true(found >= 57);
}

TEST(a_glitch_is_flagged_and_never_chosen)
{
    AUTO(drop_readout) struct readout readout = made_sweep(30, 1, 0.002, 7);
    readout.items[8].power_w *= 0.7;
    struct advice_request request = plain_request();
    for (int keep = 0; keep < 2; keep++) {
        request.keep_plateau = keep;
        AUTO(drop_json) json_t *answer = advise(&readout, request);
        assert_true(json_is_true(value_at(answer, "points.8.glitch")));
        assert_true(json_is_false(value_at(answer, "points.8.pareto")));
        assert_true(warns_of(answer, "gpu-clock 750 MHz looks like a glitch"));
        assert_near(number_at(answer, "best_efficiency.setting.gpu-clock"), 1035, 45);
        assert_near(number_at(answer, "model.points"), 30 + keep, 0);
    }
}

TEST(a_stray_repeat_is_left_out)
{
    AUTO(drop_readout) struct readout readout = made_sweep(300, 3, 0.002, 7);
    readout.items[4].perf *= 3;
    AUTO(drop_json) json_t *answer = advise(&readout, plain_request());
    assert_near(number_at(answer, "points.0.repeats"), 2, 0);
    assert_near(number_at(answer, "points.0.perf"), 510, 5);
    assert_near(number_at(answer, "points.1.repeats"), 3, 0);
    assert_true(warns_of(answer, "one run at gpu-clock 510 MHz is left out"));
}

TEST(clock_and_cap_stand_side_by_side)
{
    AUTO(drop_readout) struct readout readout = made_sweep(150, 1, 0, 1);
    double demand_w = made_power_w(1410);
    made_row(&readout, demand_w, 1410, "{}");
    for (int cap = 250; cap <= 500; cap += 50)
        made_row(&readout, fmin(cap, demand_w), 1410 * sqrt(fmin(1, cap / demand_w)), CAP, cap);
    AUTO(drop_json) json_t *answer = advise(&readout, plain_request());
    assert_string_equal(text_at(answer, "baseline.kind"), "default");
    assert_near(number_at(answer, "knobs.0.best_efficiency.setting.gpu-clock"), 1110, 0);
    assert_near(number_at(answer, "knobs.1.best_efficiency.setting.gpu-power-cap"), 250, 0);
    assert_near(number_at(answer, "knobs.1.stops_binding_w"), 400, 0);
    assert_near(number_at(answer, "knobs.1.demand_w"), demand_w, 1e-9);
    assert_int_equal(count_flagged(answer, "glitch"), 0);
}

TEST(a_clock_under_a_cap_is_not_the_clock_alone)
{
    AUTO(drop_readout) struct readout readout = {0};
    made_row(&readout, 400, 100, "{}");
    made_row(&readout, 150, 70, "{\"gpu-clock\": 900, \"gpu-power-cap\": 150}");
    AUTO(drop_json) json_t *answer = advise(&readout, plain_request());
    assert_true(json_is_null(value_at(answer, "knobs.0.best_efficiency")));
}

TEST(a_cap_that_always_binds_has_no_end)
{
    AUTO(drop_readout) struct readout readout = {0};
    for (int cap = 290; cap <= 300; cap += 2)
        made_row(&readout, cap - 1, sqrt(cap), CAP, cap);
    AUTO(drop_json) json_t *answer = advise(&readout, plain_request());
    assert_true(json_is_null(value_at(answer, "knobs.0.stops_binding_w")));
    assert_true(warns_of(answer, "290 W is the lowest gpu-power-cap"));
}

TEST(a_grid_of_cpu_knobs_and_a_parameter)
{
    AUTO(drop_readout) struct readout readout = {0};
    for (int clock = 1000; clock <= 3000; clock += 200) {
        for (int way = 0; way < 4; way++) {
            double power_w = 90 + 0.05 * clock + (clock >= 2400 ? 20 : 0) + 10 * (way % 2);
            made_row(&readout, power_w, fmin(clock, 2200) * (way / 2 ? 2 : 1),
                     "{\"cpu-clock\": %d, \"cpu-boost\": \"%s\", \"io-mode\": \"%s\"}", clock,
                     way % 2 ? "on" : "off", way / 2 ? "it's $fast" : "plain");
        }
    }
    AUTO(drop_json) json_t *answer = advise(&readout, plain_request());
    assert_string_equal(text_at(answer, "model.kind"), "linear");
    assert_string_equal(text_at(answer, "model.at.cpu-boost"), "on");
    assert_near(number_at(answer, "model.uncore_step_mhz"), 2400, 0);
    assert_near(number_at(answer, "model.uncore_step_w"), 20, 1e-6);
    assert_string_equal(text_at(answer, "baseline.setting.io-mode"), "it's $fast");
    assert_string_equal(text_at(answer, "recommendation.command"),
                        "rackdyno knob set cpu-clock 2200 && rackdyno knob set cpu-boost off && "
                        "export RACKDYNO_PARAM_IO_MODE='it'\\''s $fast'");
}

TEST(a_parameter_may_have_one_outstanding_value)
{
    AUTO(drop_readout) struct readout readout = {0};
    for (int tile = 8; tile <= 96; tile += 8)
        made_row(&readout, tile == 64 ? 60 : 100, 200 + tile, "{\"tile\": %d}", tile);
    AUTO(drop_json) json_t *answer = advise(&readout, plain_request());
    assert_string_equal(text_at(answer, "baseline.kind"), "fastest");
    assert_string_equal(text_at(answer, "recommendation.command"), "export RACKDYNO_PARAM_TILE=64");
}

TEST(power_alone_gives_a_model_and_no_advice)
{
    AUTO(drop_readout) struct readout readout = made_sweep(30, 1, 0, 1);
    for (size_t i = 0; i < readout.count; i++)
        readout.items[i].perf = NAN;
    struct advice_request request = plain_request();
    request.power_budget_w = 200;
    AUTO(drop_json) json_t *answer = advise(&readout, request);
    assert_near(number_at(answer, "model.w0_w"), 60, 1);
    assert_true(json_is_null(value_at(answer, "best_efficiency")));
    assert_true(json_is_null(value_at(answer, "budget")));
    assert_contains(text_at(answer, "reason"), "no performance was measured");
}

TEST(what_cannot_be_used_is_named)
{
    struct error err;
    json_t *none = NULL;
    struct advice_request request = plain_request();
    AUTO(drop_readout) struct readout readout = {0};
    assert_fails(advice_make(&readout, &request, &none, &err), "no measurements");
    made_row(&readout, 0, 5, CLOCK, 600);
    made_row(&readout, NAN, 5, CLOCK, 700);
    assert_fails(advice_make(&readout, &request, &none, &err), "power above 0 W");

    made_row(&readout, 90, INFINITY, CLOCK, 800);
    made_row(&readout, 100, 5, CLOCK, 900);
    AUTO(drop_json) json_t *answer = advise(&readout, request);
    assert_contains(text_at(answer, "notes.0"), "left out 3 of 4");
    assert_string_equal(text_at(answer, "recommendation.verdict"), "nothing_to_compare");
    request.pue = 0.9;
    assert_fails(advice_make(&readout, &request, &none, &err), "PUE cannot be 0.9");
}

RUN_TESTS(CASE(a_few_points_give_the_measured_optimum_and_no_model),
          CASE(the_slowdown_and_the_objective_steer_the_recommendation),
          CASE(the_boundary_moves_the_optimum),
          CASE(a_node_is_not_counted_twice_and_an_estimate_says_so),
          CASE(repeats_are_pooled_and_a_default_that_wins_is_kept),
          CASE(the_luckiest_of_equal_settings_is_no_gain),
          CASE(a_glitch_is_flagged_and_never_chosen), CASE(a_stray_repeat_is_left_out),
          CASE(clock_and_cap_stand_side_by_side), CASE(a_clock_under_a_cap_is_not_the_clock_alone),
          CASE(a_cap_that_always_binds_has_no_end), CASE(a_grid_of_cpu_knobs_and_a_parameter),
          CASE(a_parameter_may_have_one_outstanding_value),
          CASE(power_alone_gives_a_model_and_no_advice), CASE(what_cannot_be_used_is_named))
