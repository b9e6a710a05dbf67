/* The answer for several targets. */
#include "support.h"

#include "made_sweep.h"

/* Adds the made card, with `extra_w` of leakage, at the clocks from `from_mhz` to 1410. */
static void add_card(struct readout *readout, const char *target, const char *uuid, double extra_w,
                     double speed, int from_mhz)
{
    for (int clock = from_mhz; clock <= 1410; clock += 30) {
        struct readout_row *row = made_row(readout, made_power_w(clock) + extra_w, speed * clock,
                                           "{\"gpu-clock\": %d}", clock);
        row->target = xstrdup(target);
        row->uuid = xstrdup(uuid);
    }
}

static struct readout two_cards(void)
{
    struct readout readout = {0};
    add_card(&readout, "n10/gpu3", NULL, 200, 0.9, 510);
    add_card(&readout, "n9/gpu0", "GPU-a b", 0, 1, 510);
    return readout;
}

TEST(each_target_has_its_own_spot_and_the_fleet_a_common_one)
{
    AUTO(drop_readout) struct readout readout = two_cards();
    AUTO(drop_json) json_t *answer = advise(&readout, plain_request());
    assert_string_equal(text_at(answer, "targets.0.recommendation.command"),
                        "rackdyno knob set gpu-clock 1050 --gpu 'GPU-a b'");
    assert_string_equal(text_at(answer, "targets.0.recommendation.node"), "n9");
    assert_string_equal(text_at(answer, "targets.1.recommendation.command"),
                        "rackdyno knob set gpu-clock 1170 --gpu 3");
    assert_near(number_at(answer, "targets.1.model.w0_w"), 260, 1);

    assert_near(number_at(answer, "best_efficiency.setting.gpu-clock"), 1110, 0);
    assert_near(number_at(answer, "best_efficiency.power_w"), made_power_w(1110) + 100, 1e-9);
    assert_string_equal(text_at(answer, "recommendation.node"), "n[9-10]");
    assert_string_equal(text_at(answer, "recommendation.apply.1.command"),
                        "rackdyno knob set gpu-clock 1110 --gpu 3");
    assert_near(number_at(answer, "recommendation.worst_perf_loss_pct"), 100 * 300.0 / 1410, 1e-9);
}

TEST(a_budget_favours_the_slow_card)
{
    AUTO(drop_readout) struct readout readout = two_cards();
    struct advice_request request = plain_request();
    request.overhead_w = 50;
    request.pue = 2;
    request.power_budget_w = 2 * (made_power_w(1080) + made_power_w(1200) + 300) + 1;
    AUTO(drop_json) json_t *answer = advise(&readout, request);
    assert_true(json_is_true(value_at(answer, "budget.feasible")));
    assert_near(number_at(answer, "budget.power_w"), request.power_budget_w - 1, 1e-6);
    assert_near(number_at(answer, "budget.slowest_perf"), 1080, 1e-9);
    assert_near(number_at(answer, "budget.targets.0.setting.gpu-clock"), 1080, 0);
    assert_string_equal(text_at(answer, "budget.targets.1.command"),
                        "rackdyno knob set gpu-clock 1200 --gpu 3");
    assert_near(number_at(answer, "budget.uniform.slowest_perf"), 0.9 * 1140, 1e-9);

    request.power_budget_w = 100;
    AUTO(drop_json) json_t *starved = advise(&readout, request);
    assert_true(json_is_false(value_at(starved, "budget.feasible")));
    assert_true(json_is_null(value_at(starved, "budget.uniform")));
}

TEST(one_cards_glitch_misleads_neither_the_fleet_nor_the_budget)
{
    AUTO(drop_readout) struct readout readout = two_cards();
    readout.items[28].power_w /= 3;
    struct advice_request request = plain_request();
    request.power_budget_w = 620;
    AUTO(drop_json) json_t *answer = advise(&readout, request);
    assert_true(json_is_true(value_at(answer, "points.28.glitch")));
    assert_near(number_at(answer, "best_efficiency.setting.gpu-clock"), 1110, 0);
    assert_true(number_at(answer, "budget.targets.1.setting.gpu-clock") < 1350);
}

TEST(a_target_that_failed_does_not_narrow_the_rest)
{
    AUTO(drop_readout) struct readout readout = two_cards();
    add_card(&readout, "n11/gpu0", NULL, 0, 1, 1380);
    add_card(&readout, "n12/gpu0", NULL, NAN, 1, 510);
    AUTO(drop_json) json_t *answer = advise(&readout, plain_request());
    assert_near(number_at(answer, "best_efficiency.setting.gpu-clock"), 1110, 0);
    assert_true(warns_of(answer, "n11/gpu0 ran only 2 settings"));
    assert_contains(text_at(answer, "notes.1"), "nothing is known of n12/gpu0");
    assert_int_equal(json_array_size(value_at(answer, "targets")), 3);
}

TEST(targets_with_nothing_in_common_keep_their_own_answers)
{
    AUTO(drop_readout) struct readout readout = {0};
    add_card(&readout, "GPU-1234", NULL, 0, 1, 510);
    add_card(&readout, "rack 7; reboot", NULL, 0, 1, 525);
    AUTO(drop_json) json_t *answer = advise(&readout, plain_request());
    assert_true(json_is_null(value_at(answer, "recommendation")));
    assert_contains(text_at(answer, "reason"), "no sound setting in common");
    assert_string_equal(text_at(answer, "targets.0.recommendation.command"),
                        "rackdyno knob set gpu-clock 1050 --gpu GPU-1234");
    assert_true(json_is_null(value_at(answer, "targets.1.recommendation.node")));
}

RUN_TESTS(CASE(each_target_has_its_own_spot_and_the_fleet_a_common_one),
          CASE(a_budget_favours_the_slow_card),
          CASE(one_cards_glitch_misleads_neither_the_fleet_nor_the_budget),
          CASE(a_target_that_failed_does_not_narrow_the_rest),
          CASE(targets_with_nothing_in_common_keep_their_own_answers))
