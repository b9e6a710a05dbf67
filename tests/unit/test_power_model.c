/* The maths of sweeps: models, plateaus, glitches, fronts and intervals. */
#include "support.h"

#include "analysis/glitch.h"
#include "analysis/least_squares.h"
#include "analysis/line_fit.h"
#include "analysis/pareto.h"
#include "analysis/plateau.h"
#include "analysis/power_model.h"
#include "analysis/stats.h"
#include "made_sweep.h"

enum { ROOM = 64, TRIALS = 100 };

struct sweep {
    double clock[ROOM], power[ROOM], perf[ROOM];
    size_t count;
};

static struct sweep gpu_sweep(int step_mhz, double limit_w, double noise, uint64_t seed)
{
    struct sweep sweep = {0};
    for (int clock = 510; clock <= 1410; clock += step_mhz, sweep.count++) {
        sweep.clock[sweep.count] = clock;
        sweep.power[sweep.count] =
            fmin(made_power_w(clock), limit_w) * (1 + noise * normal_next(&seed));
        sweep.perf[sweep.count] = clock * (1 + noise * normal_next(&seed));
    }
    return sweep;
}

static struct sweep cpu_sweep(double step_w, double bend, uint64_t seed)
{
    struct sweep sweep = {0};
    for (int clock = 1000; clock <= 3000; clock += 100, sweep.count++) {
        sweep.clock[sweep.count] = clock;
        sweep.power[sweep.count] = 90 + 0.05 * clock + (clock >= 2300 ? step_w : 0) +
                                   bend * clock * clock + 0.7 * normal_next(&seed);
        sweep.perf[sweep.count] = clock;
    }
    return sweep;
}

static size_t count_glitches(const struct sweep *sweep, size_t *last)
{
    struct glitch found[ROOM];
    glitch_find(sweep->clock, sweep->power, sweep->perf, sweep->count, found);
    size_t count = 0;
    for (size_t i = 0; i < sweep->count; i++) {
        count += found[i].kind != GLITCH_NONE;
        *last = found[i].kind != GLITCH_NONE ? i : *last;
    }
    return count;
}

TEST(intervals_follow_students_table)
{
    assert_near(stats_t_quantile(0.025, 1), 12.7062, 1e-4);
    assert_near(stats_t_quantile(0.025, 2), 4.3027, 1e-4);
    assert_near(stats_t_quantile(0.005, 30), 2.7500, 1e-4);
    assert_near(stats_t_quantile(0.025, 100000), 1.96, 3e-3);
    assert_near(stats_ci95((double[]){9, 10, 11}, 3), 4.3027 / sqrt(3), 1e-4);
    assert_true(isnan(stats_ci95((double[]){9}, 1)));
}

TEST(least_squares_refuses_what_the_rows_leave_open)
{
    assert_near(line_fit((double[]){1, 2, 3}, (double[]){1, 1, 4}, 3).slope, 1.5, 1e-12);
    assert_true(isnan(line_fit((double[]){7, 7, 7}, (double[]){1, 2, 3}, 3).slope));
    assert_true(isnan(line_fit(NULL, NULL, 0).slope));
}

TEST(the_gpu_model_recovers_its_own_curve)
{
    struct sweep sweep = gpu_sweep(15, INFINITY, 0, 1);
    struct gpu_model model;
    assert_true(gpu_model_fit(sweep.clock, sweep.power, sweep.count, &model));
    assert_near(model.ft_mhz, 1005, 0);
    assert_near(model.w0_w, 60, 1e-8);
    assert_near(model.b1, 0.12, 1e-10);
    assert_near(model.a1, 0.12, 1e-10);
    assert_near(model.a2, 0.0008, 1e-12);
    assert_near(gpu_model_paper_optimum_mhz(&model), 273.86, 0.01);

    double best = gpu_model_optimum_mhz(&model);
    assert_true(best / made_power_w(best) > (best - 1) / made_power_w(best - 1));
    assert_true(best / made_power_w(best) > (best + 1) / made_power_w(best + 1));
    model.a2 = -model.a2;
    assert_true(isnan(gpu_model_optimum_mhz(&model)));
    assert_true(gpu_model_fit(sweep.clock, sweep.power, 12, &model));
    assert_false(gpu_model_fit(sweep.clock, sweep.power, 11, &model));
}

TEST(an_uncore_step_is_found_and_none_is_invented)
{
    size_t invented = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        struct cpu_model model;
        struct sweep sweep = cpu_sweep(12, 0, seed);
        assert_true(cpu_model_fit(sweep.clock, sweep.power, sweep.count, &model));
        assert_near(model.step_mhz, 2300, 0);
        assert_near(model.step_w, 12, 2.5);
        assert_near(model.alpha, 0.05, 0.002);
        sweep = cpu_sweep(0, seed % 2 ? 2e-5 : 0, seed);
        assert_true(cpu_model_fit(sweep.clock, sweep.power, sweep.count, &model));
        invented += isnan(model.step_w) ? 0 : 1;
    }
    assert_true(invented <= 1);
}

TEST(a_plateau_is_found_in_noise_and_none_is_invented)
{
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        int step_mhz = seed % 2 ? 15 : 45;
        struct sweep sweep = gpu_sweep(step_mhz, made_power_w(1230), 0.002, seed);
        size_t start = plateau_of_power(sweep.clock, sweep.power, sweep.count);
        assert_true(start < sweep.count);
        assert_near(sweep.clock[start], 1230, step_mhz);
        sweep = gpu_sweep(step_mhz, INFINITY, 0.0002 * (double)seed, seed);
        assert_int_equal(plateau_of_power(sweep.clock, sweep.power, sweep.count), sweep.count);
    }
    struct sweep coarse = {{400, 600, 800, 1000, 1200, 1400, 1600, 1800, 2000},
                           {44, 54, 60, 66, 82, 105, 134, 139, 139.2},
                           .count = 9};
    assert_int_equal(plateau_of_power(coarse.clock, coarse.power, coarse.count), 7);
    struct sweep level = gpu_sweep(15, 100, 0.002, 1);
    assert_int_equal(plateau_of_power(level.clock, level.power, level.count), level.count);
}

TEST(a_clock_that_stops_following_is_a_plateau)
{
    double asked[] = {1335, 1530, 1710, 1905, 2100};
    assert_int_equal(plateau_of_clock(asked, (double[]){1335, 1530, 1710, 1752, 1740}, 5), 3);
    assert_int_equal(plateau_of_clock(asked, (double[]){1330, 1525, 1700, 1890, 2085}, 5), 5);
    assert_int_equal(plateau_of_clock(asked, (double[]){667, 765, 855, 952, 1050}, 5), 5);
    assert_int_equal(plateau_of_clock(asked, (double[]){NAN, NAN, NAN, NAN, NAN}, 5), 5);
}

TEST(a_glitch_is_found_at_any_place_and_alone)
{
    for (int step_mhz = 15; step_mhz <= 90; step_mhz += 75) {
        for (size_t at = 0; at < gpu_sweep(step_mhz, INFINITY, 0, 0).count; at++) {
            for (int in_perf = 0; in_perf < 2; in_perf++) {
                struct sweep sweep = gpu_sweep(step_mhz, INFINITY, 0.003, at);
                sweep.power[at] *= in_perf ? 1 : 0.7;
                sweep.perf[at] *= in_perf ? 1.3 : 1;
                size_t found = ROOM;
                assert_int_equal(count_glitches(&sweep, &found), 1);
                assert_int_equal(found, at);
            }
        }
    }
}

TEST(a_dip_among_seven_points_is_found)
{
    struct sweep sweep = {{510, 660, 810, 960, 1110, 1260, 1410},
                          {100, 108, 118, 132, 160, 215, 300},
                          {51, 66, 81, 96, 111, 126, 141},
                          7};
    size_t found = ROOM;
    assert_int_equal(count_glitches(&sweep, &found), 0);
    sweep.power[3] = 113;
    assert_int_equal(count_glitches(&sweep, &found), 1);
    assert_int_equal(found, 3);
}

TEST(noise_bends_steps_and_turbo_are_no_glitches)
{
    size_t alarms = 0;
    size_t last = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        struct sweep sweep = gpu_sweep(15 * (1 + (int)seed % 15), seed % 2 ? 250 : INFINITY,
                                       seed % 4 ? 0.005 : 0.02, seed);
        alarms += count_glitches(&sweep, &last) > 0;
        sweep = cpu_sweep(30, 0, seed);
        sweep.power[sweep.count - 1] *= 1.4;
        sweep.perf[sweep.count - 1] *= 1.2;
        assert_int_equal(count_glitches(&sweep, &last), 0);
    }
    assert_true(alarms <= 3);

    /* Only the lowest cap binds, and it costs a job that waits for memory next to nothing. */
    struct sweep caps = {
        {100, 150, 200, 250, 300}, {100, 140, 141, 140, 141}, {49, 50, 50, 50, 50}, 5};
    assert_int_equal(count_glitches(&caps, &last), 0);
}

TEST(the_front_is_what_nothing_beats)
{
    uint64_t seed = 5;
    double first[ROOM];
    double second[ROOM];
    for (size_t i = 0; i < ROOM; i++) {
        first[i] = round(2 * normal_next(&seed));
        second[i] = i % 9 ? round(normal_next(&seed) - first[i]) : NAN;
    }
    bool on_front[ROOM];
    pareto_mark(first, second, ROOM, on_front);
    for (size_t i = 0; i < ROOM; i++) {
        bool beaten = isnan(second[i]);
        for (size_t k = 0; k < ROOM; k++)
            beaten |= first[k] >= first[i] && second[k] >= second[i] &&
                      (first[k] > first[i] || second[k] > second[i]);
        assert_int_equal(on_front[i], !beaten);
    }
}

RUN_TESTS(CASE(intervals_follow_students_table),
          CASE(least_squares_refuses_what_the_rows_leave_open),
          CASE(the_gpu_model_recovers_its_own_curve),
          CASE(an_uncore_step_is_found_and_none_is_invented),
          CASE(a_plateau_is_found_in_noise_and_none_is_invented),
          CASE(a_clock_that_stops_following_is_a_plateau),
          CASE(a_glitch_is_found_at_any_place_and_alone), CASE(a_dip_among_seven_points_is_found),
          CASE(noise_bends_steps_and_turbo_are_no_glitches), CASE(the_front_is_what_nothing_beats))
