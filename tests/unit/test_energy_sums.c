/* From readings to the total: tally.c and summary.c. */
#include "support.h"

#include "meter/summary.h"

#define ELAPSED_NS (1000 * NS_PER_S)
static const struct window window = {10 * NS_PER_S, 10 * NS_PER_S + ELAPSED_NS, 3 * NS_PER_S};

static void add(struct tally *tally, double time_s, double energy_j, unsigned breaks,
                double power_w)
{
    struct reading reading = reading_gap();
    reading.energy_j = energy_j;
    reading.breaks = breaks;
    reading.power_w = power_w;
    tally_add(tally, &window, (int64_t)(time_s * 1e9), &reading);
}

TEST(a_counter_bridges_failed_readings_but_not_breaks)
{
    struct tally tally = {0};
    add(&tally, 5, 0, 0, NAN);
    add(&tally, 9.999, 77, 0, NAN);
    add(&tally, 200, NAN, 0, NAN);
    add(&tally, 510, 577, 0, NAN);
    add(&tally, 610, 577, 1, NAN);
    add(&tally, 1010.001, 977, 1, NAN);
    add(&tally, 1011, 5000, 1, NAN);
    struct energy energy = tally_energy(&tally, ELAPSED_NS);
    assert_near(energy.energy_j, 900, 1e-9);
    assert_near(energy.coverage, 0.9, 1e-9);
}

TEST(a_late_last_reading_does_not_add_what_came_after)
{
    struct tally tally = {0};
    add(&tally, 10, 0, 0, NAN);
    add(&tally, 1009, 999, 0, NAN);
    struct tally much_later = tally;
    add(&tally, 1011, 1001, 0, NAN);
    assert_near(tally_energy(&tally, ELAPSED_NS).energy_j, 1000, 1e-9);
    add(&much_later, 1100, 9000, 0, NAN);
    assert_near(tally_energy(&much_later, ELAPSED_NS).energy_j, 999, 1e-9);
    assert_near(tally_energy(&much_later, ELAPSED_NS).coverage, 0.999, 1e-9);
}

TEST(power_is_integrated_where_the_counter_stands_still)
{
    struct tally ramp = {0};
    struct tally holed = {0};
    for (int second = 0; second <= 1000; second++) {
        add(&ramp, 10 + second, 0, 0, second);
        add(&holed, 10 + second, NAN, 0, second > 100 && second < 700 ? NAN : 50.0);
    }
    assert_near(tally_energy(&ramp, ELAPSED_NS).energy_j, 500000, 1e-6);
    assert_string_equal(tally_energy(&ramp, ELAPSED_NS).method, "integrated");
    assert_near(tally_energy(&holed, ELAPSED_NS).coverage, 0.4, 1e-9);
    assert_true(isnan(integral_mean(&holed.power, ELAPSED_NS)));
}

TEST(a_frozen_counter_is_a_gap)
{
    struct tally resumed = {0};
    struct tally ended = {0};
    for (int second = 0; second <= 1000; second++) {
        add(&resumed, 10 + second, second > 100 && second < 200 ? 100 : second, 0, NAN);
        add(&ended, 10 + second, fmin(second, 600), 0, NAN);
    }
    tally_finish(&resumed);
    tally_finish(&ended);
    assert_near(tally_energy(&resumed, ELAPSED_NS).energy_j, 900, 1e-9);
    assert_near(tally_energy(&resumed, ELAPSED_NS).coverage, 0.9, 1e-9);
    assert_near(tally_energy(&ended, ELAPSED_NS).coverage, 0.6, 1e-9);
}

/* Two parts take turns at 300 W and 100 W, and the second is read late. It misses one second. */
TEST(the_peak_is_of_the_total_and_the_steady_state_of_busy_moments)
{
    AUTO(drop_timeline) struct timeline *timeline = timeline_new(&(struct timeline_config){
        .start_ns = 0, .slot_ns = SLOT_NS, .power_channels = 2, .steady_util_pct = 85});
    for (int64_t second = 0; second <= 100; second++) {
        int64_t now_ns = second * NS_PER_S;
        double extra_w = second >= 50 ? 40 : 0;
        if (second < 100) {
            timeline_add(timeline, STRAND_POWER, now_ns, now_ns + NS_PER_S,
                         (second % 2 ? 300 : 100) + extra_w);
            timeline_add(timeline, STRAND_GPU_UTIL, now_ns, now_ns + NS_PER_S,
                         second >= 50 ? 85 : 84);
        }
        if (second > 0 && second != 70)
            timeline_add(timeline, STRAND_POWER, now_ns - NS_PER_S, now_ns, second % 2 ? 300 : 100);
    }
    struct shape shape = timeline_finish(timeline, 100 * NS_PER_S);
    assert_near(shape.peak_power_w, 440, 1e-9);
    assert_near(shape.by_gpu.time_s, 49, 1e-9);
    assert_near(shape.by_gpu.energy_j, 49 * 440, 1e-6);
    assert_near(shape.by_cpu.time_s, 0, 0);
}

static const struct meter_ops one = {.name = "one"}, other = {.name = "other"};

static struct outcome part(const struct meter_ops *ops, enum scope scope, unsigned place,
                           double energy_j)
{
    return (struct outcome){
        .channel = {.id = "part", .scope = scope, .place = place, .metered = true},
        .ops = ops,
        .tally.counter = {.sum = energy_j, .covered_ns = ELAPSED_NS},
    };
}

static json_t *summarise(struct outcome *items, size_t count, bool gpus_only)
{
    return summary_make(&(struct summary_input){
        .outcomes = &(struct outcomes){items, count},
        .elapsed_ns = ELAPSED_NS,
        .extent = gpus_only ? EXTENT_GPUS : EXTENT_NODE,
        .absences = &(struct strlist){0},
        .warnings = &(struct strlist){0},
    });
}

static double total_j(struct outcome *items, size_t count, bool gpus_only)
{
    AUTO(drop_json) json_t *summary = summarise(items, count, gpus_only);
    return json_get_number(summary, "energy_j");
}

TEST(overlapping_scopes_are_never_added)
{
    struct outcome items[] = {
        part(&one, SCOPE_PACKAGE, 0, 1),   part(&one, SCOPE_DRAM, 0, 2),
        part(&one, SCOPE_PACKAGE, 1, 4),   part(&one, SCOPE_GPU, 0, 8),
        part(&one, SCOPE_PLATFORM, 0, 16), part(&other, SCOPE_PACKAGE, 1, 32),
        part(&other, SCOPE_MODULE, 0, 64), part(&other, SCOPE_NODE, 0, 128),
    };
    assert_near(total_j(items, 6, false), 1 + 2 + 4 + 8, 0);
    assert_near(total_j(items, 7, false), 64 + 4, 0);
    assert_near(total_j(items, 8, true), 8, 0);
    AUTO(drop_json) json_t *summary = summarise(items, 8, false);
    assert_near(json_get_number(summary, "energy_j"), 128, 0);
    assert_string_equal(json_get_text(summary, "boundary"), "node");
    items[7].channel.estimated = true;
    assert_near(total_j(items, 8, false), 64 + 4, 0);
}

TEST(a_gap_makes_the_total_an_estimate_or_nothing)
{
    struct outcome items[] = {part(&one, SCOPE_PACKAGE, 0, 1000),
                              part(&one, SCOPE_PACKAGE, 1, 995)};
    items[1].tally.counter.covered_ns = 995 * NS_PER_S;
    AUTO(drop_json) json_t *filled = summarise(items, 2, false);
    assert_near(json_get_number(filled, "energy_j"), 2000, 1e-9);
    assert_near(json_get_number(filled, "coverage"), 0.995, 1e-9);
    assert_true(json_is_true(json_object_get(filled, "estimated")));
    items[1].tally.counter.covered_ns = 980 * NS_PER_S;
    AUTO(drop_json) json_t *withheld = summarise(items, 2, false);
    assert_true(json_is_null(json_object_get(withheld, "energy_j")));
    assert_contains(json_get_text(withheld, "reason"), "only 98.0 %");
}

TEST(a_still_counter_is_not_zero_energy)
{
    struct outcome items[] = {part(&one, SCOPE_PACKAGE, 0, 7), part(&one, SCOPE_DRAM, 0, 0),
                              part(&one, SCOPE_PACKAGE, 1, 0)};
    assert_near(total_j(items, 2, false), 7, 0);
    AUTO(drop_json) json_t *summary = summarise(items, 3, false);
    assert_true(json_is_null(json_object_get(summary, "energy_j")));
    assert_contains(json_get_text(summary, "reason"), "did not move");
}

RUN_TESTS(CASE(a_frozen_counter_is_a_gap),
          CASE(the_peak_is_of_the_total_and_the_steady_state_of_busy_moments),
          CASE(a_counter_bridges_failed_readings_but_not_breaks),
          CASE(a_late_last_reading_does_not_add_what_came_after),
          CASE(power_is_integrated_where_the_counter_stands_still),
          CASE(overlapping_scopes_are_never_added),
          CASE(a_gap_makes_the_total_an_estimate_or_nothing),
          CASE(a_still_counter_is_not_zero_energy))
