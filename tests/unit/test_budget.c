#include "analysis/budget.h"
#include "base/hash.h"
#include "support.h"

enum { MOST_DEVICES = 4, MOST_OPTIONS = 5 };

/* Tries every combination: the fastest pace within the budget, then the least power. */
static struct budget_share brute_force(const struct budget_device *devices, size_t count,
                                       double budget_w)
{
    size_t combinations = 1;
    for (size_t i = 0; i < count; i++)
        combinations *= devices[i].count;
    struct budget_share best = {.power_w = INFINITY};
    for (size_t code = 0; code < combinations; code++) {
        double power_w = 0, pace = INFINITY;
        for (size_t i = 0, rest = code; i < count; rest /= devices[i++].count) {
            power_w += devices[i].options[rest % devices[i].count].power_w;
            pace = fmin(pace, devices[i].options[rest % devices[i].count].perf);
        }
        if (power_w > budget_w) {
            if (!best.feasible)
                best.power_w = fmin(best.power_w, power_w);
        } else if (!best.feasible || pace > best.slowest_perf ||
                   (pace == best.slowest_perf && power_w < best.power_w)) {
            best = (struct budget_share){true, power_w, pace};
        }
    }
    return best;
}

TEST(agrees_with_brute_force)
{
    uint64_t seed = 1;
    size_t feasible = 0, rounds = 3000;
    for (size_t round = 0; round < rounds; round++) {
        struct budget_option options[MOST_DEVICES][MOST_OPTIONS];
        struct budget_device devices[MOST_DEVICES];
        size_t count = 1 + random_next(&seed) % MOST_DEVICES, choices[MOST_DEVICES];
        for (size_t i = 0; i < count; i++) {
            devices[i] = (struct budget_device){options[i], 1 + random_next(&seed) % MOST_OPTIONS};
            for (size_t j = 0; j < devices[i].count; j++) {
                options[i][j].power_w = (double)(1 + random_next(&seed) % 9);
                options[i][j].perf = (double)(1 + random_next(&seed) % 9);
            }
        }
        double budget_w = (double)(random_next(&seed) % (9 * count));
        struct budget_share share = budget_divide(devices, count, budget_w, choices);
        struct budget_share expected = brute_force(devices, count, budget_w);
        assert_int_equal(share.feasible, expected.feasible);
        assert_near(share.power_w, expected.power_w, 0);
        if (expected.feasible)
            assert_near(share.slowest_perf, expected.slowest_perf, 0);
        feasible += expected.feasible;

        double power_w = 0, pace = INFINITY;
        for (size_t i = 0; i < count; i++) {
            assert_true(choices[i] < devices[i].count);
            power_w += options[i][choices[i]].power_w;
            pace = fmin(pace, options[i][choices[i]].perf);
        }
        assert_near(power_w, share.power_w, 0);
        assert_near(pace, share.slowest_perf, 0);
    }
    assert_in_range(feasible, rounds / 4, 3 * rounds / 4);
}

TEST(the_weak_device_gets_the_power)
{
    const struct budget_option strong[] = {{100.1, 10}, {200, 15}}, weak[] = {{100, 6}, {200.2, 9}};
    const struct budget_device devices[] = {{strong, 2}, {weak, 2}};
    size_t choices[2];
    struct budget_share share = budget_divide(devices, 2, 300.3, choices);
    assert_true(share.feasible);
    assert_int_equal(choices[0], 0);
    assert_int_equal(choices[1], 1);
}

RUN_TESTS(CASE(agrees_with_brute_force), CASE(the_weak_device_gets_the_power))
