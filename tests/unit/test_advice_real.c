/* Advice on other people's sweeps, against figures that were computed independently. */
#include "support.h"

#include "base/text.h"
#include "made_sweep.h"

static const char *const expected_paths[] = {
    "model.ft_mhz",
    "model.w0_w",
    "model.b1",
    "model.a1",
    "model.a2",
    "model.rmse_w",
    "best_efficiency.setting.gpu-clock",
    "best_edp.setting.gpu-clock",
    "best_efficiency.gain_pct",
    "best_efficiency.perf_loss_pct",
};

static void for_each_sweep(void (*check)(const struct strlist *expected))
{
    AUTO(drop_memory) char *path = shared_data("sweeps/expected.csv");
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    char line[400];
    size_t count = 0;
    while (fgets(line, sizeof line, file)) {
        AUTO(drop_strlist) struct strlist cells = {0};
        strlist_split(&cells, line, ",\r\n");
        assert_int_equal(cells.count, 1 + COUNT_OF(expected_paths));
        if (count++)
            check(&cells);
    }
    fclose(file);
    assert_int_equal(count, 15);
}

static json_t *advise_on(const char *name, bool keep_plateau)
{
    AUTO(drop_readout) struct readout readout = real_sweep(name);
    struct advice_request request = plain_request();
    request.keep_plateau = keep_plateau;
    return advise(&readout, request);
}

static void check_every_column(const struct strlist *expected)
{
    AUTO(drop_json) json_t *answer = advise_on(expected->items[0], true);
    for (size_t i = 0; i < COUNT_OF(expected_paths); i++) {
        double value = strtod(expected->items[i + 1], NULL);
        assert_near(number_at(answer, expected_paths[i]), value, 1e-6 * fabs(value));
    }
}

TEST(keeping_the_plateau_reproduces_the_expected_table)
{
    for_each_sweep(check_every_column);
}

static void check_plateau(const struct strlist *expected)
{
    AUTO(drop_json) json_t *answer = advise_on(expected->items[0], false);
    bool limited = str_starts(expected->items[0], "firestarter");
    assert_int_equal(count_flagged(answer, "plateau") > 0, limited);
    assert_true(number_at(answer, "model.a2") > 0);
    double whole_rmse_w = strtod(expected->items[6], NULL);
    if (limited)
        assert_true(number_at(answer, "model.rmse_w") < 0.8 * whole_rmse_w);
    else
        assert_near(number_at(answer, "model.rmse_w"), whole_rmse_w, 1e-6);
    assert_near(number_at(answer, "best_efficiency.setting.gpu-clock"),
                strtod(expected->items[7], NULL), 0);
    assert_true(count_flagged(answer, "glitch") <= 3);
}

TEST(only_sweeps_that_meet_the_power_limit_have_a_plateau)
{
    for_each_sweep(check_plateau);
}

static void check_thinned(const struct strlist *expected)
{
    AUTO(drop_readout) struct readout whole = real_sweep(expected->items[0]);
    bool limited = str_starts(expected->items[0], "firestarter");
    for (size_t stride = 3; stride <= 12 && !limited; stride += 3) {
        struct readout_row rows[40];
        struct readout thinned = {.items = rows};
        for (size_t i = 0; i < whole.count; i += stride)
            rows[thinned.count++] = whole.items[i];
        AUTO(drop_json) json_t *answer = advise(&thinned, plain_request());
        assert_int_equal(count_flagged(answer, "plateau"), 0);
    }
}

TEST(coarse_sweeps_get_no_false_plateau)
{
    for_each_sweep(check_thinned);
}

TEST(a_real_spike_in_speed_does_not_win)
{
    /* At 1380 MHz the H100 is 2 % faster than anywhere else on its plateau. */
    AUTO(drop_json) json_t *answer = advise_on("firestarter-h100.csv", true);
    assert_true(warns_of(answer, "gpu-clock 1380 MHz looks like a glitch"));
    assert_near(number_at(answer, "best_ed2p.setting.gpu-clock"), 1305, 0);
    assert_int_equal(count_flagged(answer, "plateau"), (1980 - 1335) / 15 + 1);
}

RUN_TESTS(CASE(keeping_the_plateau_reproduces_the_expected_table),
          CASE(only_sweeps_that_meet_the_power_limit_have_a_plateau),
          CASE(coarse_sweeps_get_no_false_plateau), CASE(a_real_spike_in_speed_does_not_win))
