#include "support.h"

#include "base/clock.h"
#include "site/power_profile.h"
#include "site/weighting.h"

#define START_NS (INT64_C(1700000000) * NS_PER_S)

static void add_hour(struct power_profile *profile, int hour, double power_w)
{
    power_profile_add(profile, &(struct power_span){START_NS + hour * NS_PER_H,
                                                    START_NS + (hour + 1) * NS_PER_H, power_w,
                                                    power_w, false});
}

TEST(a_year_fits_in_few_bins_in_any_order)
{
    AUTO(drop_power_profile) struct power_profile profile = {.capacity = 1024};
    for (int hour = 8759; hour >= 0; hour--)
        add_hour(&profile, hour, hour);
    for (int hour = 0; hour < 8760; hour++)
        add_hour(&profile, hour, 1000);
    struct power_quantiles got = power_profile_quantiles(&profile, 2, 0);
    assert_near(got.median_w, 1000 + 4380, 15);
    assert_near(got.p75_w, 1000 + 6570, 15);
}

TEST(time_that_a_channel_lacks_lowers_no_quantile)
{
    AUTO(drop_power_profile) struct power_profile profile = {.capacity = 1024};
    for (int hour = 0; hour < 10; hour++)
        add_hour(&profile, hour, 100);
    assert_true(isnan(power_profile_quantiles(&profile, 2, 0).median_w));
    add_hour(&profile, 3, 50);
    struct power_quantiles got = power_profile_quantiles(&profile, 2, 0);
    assert_near(got.median_w, 150, 1e-6);
    assert_near(got.covered_s, 3600, 140);
    assert_true(isnan(power_profile_quantiles(&profile, 2, 3600).median_w));
}

TEST(a_ramp_is_split_where_the_rate_changes)
{
    struct rate_step steps[] = {{0, 10 * NS_PER_S, 1}, {15 * NS_PER_S, 40 * NS_PER_S, 3}};
    struct weighed sum = {0};
    weighed_add(&sum, &(struct rate){.steps = steps, .count = 2},
                &(struct power_span){0, 20 * NS_PER_S, 0, 20, false});
    assert_near(sum.weighted_w_ns / 1e9, 5 * 10 + 17.5 * 5 * 3, 1e-9);
    assert_int_equal(sum.covered_ns, 15 * NS_PER_S);
}

RUN_TESTS(CASE(a_year_fits_in_few_bins_in_any_order),
          CASE(time_that_a_channel_lacks_lowers_no_quantile),
          CASE(a_ramp_is_split_where_the_rate_changes))
