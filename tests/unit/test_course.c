/* What a sweep varies, in which order, and what it takes from a run. */
#include "support.h"

#include "job/course.h"
#include "job/setting.h"
#include "job/sweep_figures.h"
#include "sweep/axes.h"

/* `knob` and `param` may be NULL. */
static struct sweep_spec make_spec(const char *knob, const char *param, bool search, int seed)
{
    struct error err;
    struct sweep_spec spec;
    AUTO(drop_json) json_t *json =
        json_pack("{s[] s{} si si sb ss}", "axes", "default", "repeats", 3, "seed", seed, "search",
                  search, "objective", "efficiency");
    json_t *axes = json_object_get(json, "axes");
    if (knob)
        assert_works(axes_add_knob(axes, knob, &err));
    if (param)
        assert_works(axes_add_param(axes, param, json_object_get(json, "default"), &err));
    assert_works(sweep_spec_read(json, &spec, &err));
    return spec;
}

static struct course make_course(const struct sweep_spec *spec)
{
    json_t *values = json_array();
    for (size_t i = 0; i < spec->axis_count; i++)
        json_array_append(values, spec->axes[i].values);
    return course_new(spec, values);
}

/* Runs the course on a device whose efficiency, f / (100 + (f / 100)^2), peaks at 1000 MHz. Gives
 * "REPEAT SETTING" for each run. */
static struct strlist follow(const struct sweep_spec *spec)
{
    struct strlist runs = {0};
    AUTO(drop_course) struct course course = make_course(spec);
    size_t most = sweep_most_settings(spec) * (size_t)spec->repeats;
    for (;;) {
        AUTO(drop_step) struct step step = course_next(&course);
        if (!step.setting)
            return runs;
        assert_true(step.left >= 1 && runs.count + step.left <= most);
        AUTO(drop_memory) char *text = setting_text(step.setting);
        double clock_mhz = json_get_number(step.setting, "gpu-clock");
        clock_mhz = isnan(clock_mhz) ? 2000 : clock_mhz;
        strlist_adopt(&runs, xformat("%d %s", step.repeat, text));
        course_note(&course, &step, clock_mhz, 100 + clock_mhz * clock_mhz / 1e4);
    }
}

static const char *run_at(const struct strlist *runs, size_t place)
{
    return place < runs->count ? runs->items[place] : "";
}

static char *order_of(const struct strlist *runs, size_t first, size_t count)
{
    struct text order = {0};
    for (size_t i = first; i < first + count; i++)
        text_format(&order, "%s;", runs->items[i] + 2);
    return text_take(&order);
}

TEST(each_repeat_covers_the_grid_in_an_order_of_its_own)
{
    AUTO(drop_sweep_spec) struct sweep_spec spec =
        make_spec("gpu-clock=600:1000:100", "n=b,a", false, 1);
    AUTO(drop_strlist) struct strlist runs = follow(&spec);
    assert_int_equal(runs.count, 3 * 11);
    assert_string_equal(run_at(&runs, 0), "1 n=b");
    for (size_t i = 0; i < runs.count; i++)
        assert_int_equal(runs.items[i][0] - '1', i / 11);
    AUTO(drop_memory) char *second = order_of(&runs, 11, 11);
    AUTO(drop_memory) char *third = order_of(&runs, 22, 11);
    assert_string_not_equal(second, third);
    assert_true(strlist_has(&runs, "3 gpu-clock=600,n=a"));
    strlist_sort_unique(&runs);
    assert_int_equal(runs.count, 3 * 11);
}

static char *order_with_seed(int seed)
{
    AUTO(drop_sweep_spec) struct sweep_spec spec =
        make_spec("gpu-clock=600:1400:100", NULL, false, seed);
    AUTO(drop_strlist) struct strlist runs = follow(&spec);
    return order_of(&runs, 0, runs.count);
}

TEST(the_seed_decides_the_order)
{
    AUTO(drop_memory) char *first = order_with_seed(7);
    AUTO(drop_memory) char *again = order_with_seed(7);
    AUTO(drop_memory) char *other = order_with_seed(8);
    assert_string_equal(first, again);
    assert_string_not_equal(first, other);
}

TEST(a_default_that_is_on_the_grid_is_not_run_twice)
{
    AUTO(drop_sweep_spec) struct sweep_spec spec = make_spec(NULL, "n=4,1,2", false, 1);
    AUTO(drop_strlist) struct strlist runs = follow(&spec);
    assert_int_equal(runs.count, 9);
    assert_string_equal(run_at(&runs, 0), "1 n=4");
}

TEST(a_search_tries_few_settings_and_repeats_those)
{
    AUTO(drop_sweep_spec) struct sweep_spec spec =
        make_spec("gpu-clock=200:2000:20", NULL, true, 1);
    AUTO(drop_strlist) struct strlist runs = follow(&spec);
    assert_int_equal(runs.count % 3, 0);
    assert_in_range(runs.count / 3, 4, 9);
    assert_string_equal(run_at(&runs, 1), "1 gpu-clock=2000");
    long nearest_mhz = 2000;
    for (size_t i = 1; i < runs.count / 3; i++) {
        AUTO(drop_memory) char *last = xformat("3%s", runs.items[i] + 1);
        long off_mhz = labs(strtol(runs.items[i] + strlen("1 gpu-clock="), NULL, 10) - 1000);
        nearest_mhz = off_mhz < nearest_mhz ? off_mhz : nearest_mhz;
        assert_true(strlist_has(&runs, last));
    }
    assert_true(nearest_mhz <= 100);
}

TEST(parameters_reach_the_command_as_typed)
{
    AUTO(drop_sweep_spec) struct sweep_spec spec =
        make_spec(NULL, "n=10,2:6:2,0.5,007,1.50,a b,4", false, 1);
    AUTO(drop_memory) char *values = json_canonical(spec.axes[0].values);
    assert_string_equal(values, "[0.5,2,4,6,10,\"007\",\"1.50\",\"a b\"]");
}

TEST(bad_axes_are_refused)
{
    static const char *const cases[][2] = {
        {"n", "has no values"},          {"n=", "has no values"},
        {"=1", "cannot be the name"},    {"a;b=1", "cannot be the name"},
        {"jobs=1", "is taken"},          {"gpu-clock=1", "is taken"},
        {"n=5:1:1", "is no range"},      {"n=1:5:0", "is no range"},
        {"n=1:999999:1", "is no range"}, {"BLOCK_SIZE=2", "given twice"},
        {"n=\xff", "not UTF-8"},
    };
    struct error err;
    AUTO(drop_json) json_t *axes = json_array();
    AUTO(drop_json) json_t *standard = json_object();
    assert_works(axes_add_param(axes, "block-size=1", standard, &err));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(axes_add_param(axes, cases[i][0], standard, &err), cases[i][1]);
}

TEST(unlike_settings_get_unlike_folders)
{
    static const char *const values[] = {"a/b", "a_b", "a b", "A_B", "../.."};
    AUTO(drop_strlist) struct strlist names = {0};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        AUTO(drop_json) json_t *setting = json_pack("{ss}", "n", values[i]);
        strlist_adopt(&names, setting_folder_text(setting));
        assert_null(strchr(names.items[i], '/'));
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(strcasecmp(names.items[i], names.items[j]), 0);
    }
    assert_string_equal(names.items[1], "n=a_b");
}

static json_t *make_result(const char *metric, const char *better, double steady_s)
{
    return json_pack("{s[{ss sf ss ss}] s{sf sf sf sf}}", "metrics", "name", metric, "value", 4.0,
                     "unit", "ms/step", "better", better, "telemetry", "elapsed_s", 10.0,
                     "steady_s", steady_s, "steady_power_w", 300.0, "mean_power_w", 200.0);
}

TEST(a_steady_state_stands_for_a_run_only_if_it_is_enough_of_it)
{
    static const struct {
        const char *metric, *better;
        double steady_s, perf, power_w;
    } cases[] = {
        {"rate", "higher", 2, 4, 300},
        {"rate", "higher", 0.5, 4, 200},
        {"elapsed", "lower", 2, 0.25, 200},
        {"elapsed", "lower", 6, 0.25, 300},
    };
    AUTO(drop_sweep_spec) struct sweep_spec spec = make_spec(NULL, "n=1", false, 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_json) json_t *result =
            make_result(cases[i].metric, cases[i].better, cases[i].steady_s);
        AUTO(drop_memory) char *unit = sweep_perf_unit(result);
        struct sweep_figures figures = sweep_figures_of(&spec, result);
        assert_near(figures.perf, cases[i].perf, 1e-12);
        assert_near(figures.power_w, cases[i].power_w, 1e-12);
        assert_string_equal(unit, cases[i].perf < 1 ? "1/(ms/step)" : "ms/step");
    }
}

RUN_TESTS(CASE(each_repeat_covers_the_grid_in_an_order_of_its_own),
          CASE(the_seed_decides_the_order), CASE(a_default_that_is_on_the_grid_is_not_run_twice),
          CASE(a_search_tries_few_settings_and_repeats_those),
          CASE(parameters_reach_the_command_as_typed), CASE(bad_axes_are_refused),
          CASE(unlike_settings_get_unlike_folders),
          CASE(a_steady_state_stands_for_a_run_only_if_it_is_enough_of_it))
