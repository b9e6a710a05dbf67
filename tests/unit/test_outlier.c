#include "support.h"

#include "analysis/outlier.h"
#include "analysis/stats.h"
#include "base/hash.h"

/* One letter for each value: Normal, Outlier, Unclear, too Few, Scattered. */
#define EXPECT(lower_is_better, expected, ...)                                                     \
    expect_standings((double[]){__VA_ARGS__}, lower_is_better, expected)

static void expect_standings(const double *values, bool lower_is_better, const char *expected)
{
    enum standing standings[16];
    char letters[17] = "";
    outliers_find(values, strlen(expected), lower_is_better, standings);
    for (size_t i = 0; expected[i]; i++)
        letters[i] = "NOUFS"[standings[i]];
    assert_string_equal(letters, expected);
}

TEST(statistics_match_their_references)
{
    double values[] = {9, 1, 4, 2, 7};
    assert_near(stats_median(values, 5), 4, 0);
    assert_near(stats_quantile(values, 5, 0.05), 1.2, 1e-12);
    assert_near(stats_quantile(values, 5, 0.95), 8.6, 1e-12);
    assert_near(stats_deviation(values, 5), sqrt(11.3), 1e-12);
    assert_true(isnan(stats_median(values, 0)));
    /* Critical values from the table of Student's t. */
    assert_near(stats_t_tail(12.706, 1), 0.025, 1e-5);
    assert_near(stats_t_tail(6.965, 2), 0.01, 1e-5);
    assert_near(stats_t_tail(4.032, 5), 0.005, 1e-5);
    assert_near(stats_t_tail(3.385, 30), 0.001, 1e-5);
}

TEST(only_parts_that_are_clearly_behind_are_outliers)
{
    EXPECT(false, "NNNONN", 97.5, 102.5, 100, 80, 101, 99);
    EXPECT(false, "NNNNNN", 100, 100, 100, 100, 100, 95.1);
    EXPECT(false, "NNNNNO", 100, 100, 100, 100, 100, 94);
    EXPECT(false, "NNNNNN", 100, 100, 100, 100, 100, 150);
    EXPECT(true, "NNNNNO", 100, 100, 100, 100, 100, 150);
    EXPECT(false, "NNNNNOOO", 100, 101, 99, 100, 102, 80, 70, 0);
    EXPECT(false, "NNO", 100, 102, 40);
    EXPECT(false, "NNON", 100, 102, 80, 98);
    EXPECT(false, "NNO", 97.5, 102.5, 80);
    /* In a noisy benchmark, 10 % behind is nothing special. */
    EXPECT(false, "NNNNNNN", 90, 95, 98, 100, 103, 106, 110);
}

TEST(without_evidence_nothing_is_called_normal)
{
    EXPECT(false, "FF", 100, 50);
    EXPECT(false, "NNU", 100, 101.5, 90);
    EXPECT(false, "SSSSSS", 100, 100, 100, 70, 70, 70);
    EXPECT(false, "SSS", 0, 0, 0);
}

static double normal(uint64_t *random)
{
    double first = ((double)(random_next(random) >> 11) + 1) * 0x1p-53;
    double second = (double)(random_next(random) >> 11) * 0x1p-53;
    return sqrt(-2 * log(first)) * cos(2 * M_PI * second);
}

/* In how many of 400 simulated groups the outliers are exactly the part that lost `loss_pct`. */
static int rightly_judged(size_t count, double sigma_pct, double loss_pct)
{
    AUTO(drop_memory) double *values = xcalloc(count, sizeof *values);
    AUTO(drop_memory) enum standing *standings = xcalloc(count, sizeof *standings);
    uint64_t random = count;
    int right = 0;
    for (int trial = 0; trial < 400; trial++) {
        bool exact = true;
        for (size_t i = 0; i < count; i++)
            values[i] = (100 + sigma_pct * normal(&random)) * (i ? 1 : 1 - loss_pct / 100);
        outliers_find(values, count, false, standings);
        for (size_t i = 0; i < count; i++)
            exact = exact && (standings[i] == STANDING_OUTLIER) == (i == 0 && loss_pct > 0);
        right += exact;
    }
    return right;
}

TEST(false_alarms_are_rare_whatever_the_size_and_the_noise)
{
    static const size_t sizes[] = {3, 4, 8, 64, 500};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_in_range(rightly_judged(sizes[i], 1.8, 0), 380, 400);
        assert_in_range(rightly_judged(sizes[i], 6, 0), 380, 400);
        if (sizes[i] >= 8)
            assert_in_range(rightly_judged(sizes[i], 1.8, 20), 380, 400);
    }
}

RUN_TESTS(CASE(statistics_match_their_references),
          CASE(only_parts_that_are_clearly_behind_are_outliers),
          CASE(without_evidence_nothing_is_called_normal),
          CASE(false_alarms_are_rare_whatever_the_size_and_the_noise))
