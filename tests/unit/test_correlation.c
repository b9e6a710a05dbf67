#include "support.h"

#include "analysis/correlation.h"
#include "analysis/stats.h"
#include "base/hash.h"

TEST(pooled_and_within_correlations_can_disagree)
{
    double x[] = {1, 2, 3, NAN, 11, 12, 13};
    double y[] = {3, 2, 1, 5, 13, 12, 11};
    struct comoments pooled = {0};
    struct comoments within = {0};
    for (size_t first = 0; first < 8; first += 4) {
        struct comoments part = comoments_of(x + first, y + first, first ? 3 : 4);
        comoments_pool(&pooled, part);
        comoments_pool_within(&within, part);
    }
    assert_near(comoments_correlation(pooled), 146.0 / 154, 1e-12);
    assert_near(comoments_correlation(comoments_of(x, y, 7)), 146.0 / 154, 1e-12);
    assert_near(comoments_correlation(within), -1, 1e-12);
}

TEST(a_constant_correlates_with_nothing)
{
    double x[] = {1, 2, 4};
    double constant[] = {0.1, 0.1, 0.1};
    struct comoments pooled = comoments_of(x, constant, 3);
    comoments_pool(&pooled, comoments_of(x, constant, 2));
    assert_true(isnan(comoments_correlation(pooled)));
}

TEST(selection_gives_the_quantiles_that_sorting_does)
{
    uint64_t random = 1;
    for (size_t count = 1; count < 200; count++) {
        double values[200];
        double sorted[200];
        for (size_t i = 0; i < count; i++)
            values[i] = sorted[i] = (double)(random_next(&random) % (count % 2 ? 5 : 1000));
        stats_sort(sorted, count);
        for (int pct = 0; pct <= 100; pct += 5)
            assert_near(stats_select_quantile(values, count, pct / 100.0),
                        stats_quantile(sorted, count, pct / 100.0), 0);
    }
}

RUN_TESTS(CASE(pooled_and_within_correlations_can_disagree),
          CASE(a_constant_correlates_with_nothing),
          CASE(selection_gives_the_quantiles_that_sorting_does))
