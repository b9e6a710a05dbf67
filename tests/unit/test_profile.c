#include "base/file.h"
#include "governor/profile.h"
#include "support.h"

#define HEAD "{\"card\": \"X\", \"power_limit_w\": 400, \"clocks_mhz\": [1410, 705, 900, 705], "

static int load(const char *text, struct profile *out, struct error *err)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *path = path_join(folder, "p.json");
    scratch_write(folder, "p.json", text);
    return profile_load(path, out, err);
}

TEST(traits_compare_like_with_like_and_survive_saving)
{
    struct error err;
    AUTO(drop_profile) struct profile first = {0};
    assert_works(load(
        HEAD "\"points\": ["
             "{\"phase\":\"decode\",\"power_limit_w\":200,\"concurrency\":8,\"tokens_per_s\":1},"
             "{\"phase\":\"decode\",\"concurrency\":1,\"tokens_per_s\":100},"
             "{\"phase\":\"decode\",\"concurrency\":8,\"tokens_per_s\":800},"
             "{\"phase\":\"prefill\",\"tokens_per_s\":9000},"
             "{\"phase\":\"decode\",\"locked_mhz\":900,\"concurrency\":1,\"tokens_per_s\":99,"
             "\"power_w\":150},"
             "{\"phase\":\"decode\",\"locked_mhz\":900,\"concurrency\":8,\"tokens_per_s\":720,"
             "\"power_w\":200},"
             "{\"phase\":\"prefill\",\"locked_mhz\":900,\"tokens_per_s\":5400,\"power_w\":250},"
             "{\"phase\":\"prefill\",\"locked_mhz\":705,\"tokens_per_s\":4000,\"power_w\":210}]}",
        &first, &err));
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *path = path_join(folder, "saved.json");
    AUTO(drop_profile) struct profile profile = {0};
    assert_works(profile_save(&first, path, &err));
    assert_works(profile_load(path, &profile, &err));
    assert_int_equal(profile.clock_count, 3);
    assert_near(profile.clocks_mhz[2], 1410, 0);
    assert_true(isnan(profile.points[0].power_w));

    size_t count;
    AUTO(drop_memory) struct clock_trait *traits = profile_traits(&profile, &count);
    assert_int_equal(count, 1);
    assert_near(traits->clock_mhz, 900, 0);
    assert_near(traits->decode_speed, 0.9, 1e-9);
    assert_near(traits->decode_power_w, 200, 0);
    assert_near(traits->prefill_speed, 0.6, 1e-9);
}

TEST(a_bad_profile_is_refused_with_the_place)
{
    static const char *const cases[][2] = {
        {"{}", "card: is missing"},
        {"{\"card\":\"X\",\"clocks_mhz\":[1.41]}", "item 0 is not a clock"},
        {HEAD "\"points\":[]}", "points: must hold"},
        {HEAD "\"points\":[{}]}", "points[0].phase: is missing"},
        {HEAD "\"points\":[{\"phase\":\"idle\",\"power\":3}]}", "points[0].power"},
        {HEAD "\"points\":[{\"phase\":\"idle\",\"power_w\":70000}]}", "power_w: must be from"},
        {HEAD "\"points\":[{\"phase\":\"decode\",\"tokens_per_s\":0}]}", "cannot be 0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        struct profile profile = {0};
        assert_fails(load(cases[i][0], &profile, &err), cases[i][1]);
    }
}

RUN_TESTS(CASE(traits_compare_like_with_like_and_survive_saving),
          CASE(a_bad_profile_is_refused_with_the_place))
