#include "support.h"

#include "analysis/change.h"
#include "analysis/observations.h"
#include "analysis/stats.h"
#include "base/hash.h"

enum { PARTS = 60, RUNS = 400, TRIALS = 200 };
#define MINUTE_NS INT64_C(60000000000)
#define DAY_NS (1440 * MINUTE_NS)

static struct history histories[PARTS];
static int64_t times_ns[PARTS][RUNS];
static double values[PARTS][RUNS];
static uint64_t seed;

static double uniform(void)
{
    return ((double)(random_next(&seed) >> 11) + 0.5) / 0x1p53;
}

static double normal(void)
{
    double radius = sqrt(-2 * log(uniform()));
    return radius * cos(2 * M_PI * uniform());
}

/* Daily campaigns within which the parts' times differ. The first part's level is 100. */
static void make_steady(size_t parts, size_t runs, double noise_pct)
{
    for (size_t part = 0; part < parts; part++) {
        histories[part] = (struct history){times_ns[part], values[part], runs};
        for (size_t i = 0; i < runs; i++) {
            times_ns[part][i] = (int64_t)i * DAY_NS + (int64_t)(90 * uniform()) * MINUTE_NS;
            values[part][i] = (100 + (double)(part % 3)) * (1 + noise_pct * normal() / 100);
        }
    }
}

static void scale_from(size_t part, size_t first, double factor)
{
    for (size_t i = first; i < RUNS; i++)
        values[part][i] *= factor;
}

static size_t count_changes(size_t parts)
{
    AUTO(drop_changes) struct changes changes = changes_find(histories, parts, 1, false);
    return changes.count;
}

/* Each digit is a run at 60 + 5 times that, so 8 is 100. A `first` of 0 means no change. */
static const struct shape {
    const char *runs;
    size_t first, level_start;
    double before, after;
    bool lower_is_better;
} shapes[] = {
    {"8", 0, 0, 0, 0, false},
    {"85", 0, 0, 0, 0, false},
    {"88888888888888888888", 0, 0, 0, 0, false},
    {"28888888888888888888", 0, 0, 0, 0, false},
    {"88888888888888888882", 0, 0, 0, 0, false},
    {"88888288888228888888", 0, 0, 0, 0, false},
    {"88888888888888888855", 18, 18, 100, 85, false},
    {"8888855", 5, 5, 100, 85, false},
    {"88888888889999999999", 10, 10, 100, 105, false},
    {"88828888885555525555", 10, 10, 100, 85, false},
    {"88888888885555555552", 10, 10, 100, 85, false},
    {"88888888885555555588", 0, 18, 0, 0, false},
    {"88888888885555555558", 0, 19, 0, 0, false},
    {"888888555555555555555555888888", 0, 24, 0, 0, false},
    {"888888888822222222226666666666", 10, 20, 100, 90, false},
    {"888888888866666666664444444444", 20, 20, 90, 80, false},
    {"8888888555555522222226666666", 7, 21, 100, 90, false},
    {"88888886666666444444422222227777777", 7, 28, 100, 95, false},
    {"2222222555555588888884444444", 7, 21, 70, 80, true},
    {"8888888888666666666622222226666666", 10, 27, 100, 90, false},
    {"888888888888888999999888888888", 0, 21, 0, 0, false},
    {"555555888888888888888888555555", 24, 24, 100, 85, false},
    {"555555888888888888888888555555", 0, 24, 0, 0, true},
};

TEST(only_steps_that_still_hold_are_changes)
{
    seed = 1;
    for (size_t n = 0; n < 2 * COUNT_OF(shapes); n++) {
        const struct shape *shape = &shapes[n / 2];
        make_steady(1, strlen(shape->runs), n % 2 ? 0.3 : 0);
        for (size_t i = 0; shape->runs[i]; i++) {
            values[0][i] *= 0.6 + 0.05 * (shape->runs[i] - '0');
            times_ns[0][i] = (int64_t)i + 1;
        }
        AUTO(drop_changes) struct changes changes =
            changes_find(histories, 1, 1, shape->lower_is_better);
        size_t first = changes.count ? changes.items[0].first : 0;
        if (first != shape->first || changes.level_starts[0] != shape->level_start)
            fail_msg("%s changes at %zu, with its level from %zu", shape->runs, first,
                     changes.level_starts[0]);
        if (first == 0)
            continue;
        assert_int_equal(changes.items[0].kind, CHANGE_STEP);
        assert_int_equal(changes.items[0].time_ns, first + 1);
        assert_near(changes.items[0].before, shape->before, 0.7);
        assert_near(changes.items[0].after, shape->after, 0.7);
    }
}

TEST(a_shift_under_the_least_is_no_change)
{
    make_steady(1, 60, 0.02);
    scale_from(0, 30, 0.992);
    assert_int_equal(count_changes(1), 0);
    scale_from(0, 30, 0.996);
    assert_int_equal(count_changes(1), 1);
}

TEST(a_gross_step_is_found_after_two_campaigns)
{
    seed = 2;
    size_t found = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
        make_steady(10, 14, 1);
        scale_from(3, 12, 0.85);
        AUTO(drop_changes) struct changes changes = changes_find(histories, 10, 1, false);
        found +=
            changes.count == 1 && changes.items[0].history == 3 && changes.items[0].first == 12;
    }
    assert_in_range(found, 0.96 * TRIALS, TRIALS);
}

TEST(drift_and_step_are_told_apart)
{
    seed = 3;
    size_t right[2] = {0};
    for (size_t trial = 0; trial < 2 * (size_t)TRIALS; trial++) {
        enum change_kind kind = trial % 2 ? CHANGE_DRIFT : CHANGE_STEP;
        make_steady(1, 60, 1);
        for (size_t i = 20; i < 60; i++)
            values[0][i] *= kind == CHANGE_STEP ? 0.94 : 1 - 0.06 * (double)(i - 19) / 40;
        AUTO(drop_changes) struct changes changes = changes_find(histories, 1, 1, false);
        right[kind] += changes.count == 1 && changes.items[0].kind == kind &&
                       fabs(changes.items[0].after - 94) < 1.5 &&
                       fabs(changes.items[0].noise_pct - 1) < 0.35 &&
                       changes.level_starts[0] >= (kind == CHANGE_STEP ? 19 : 40);
    }
    assert_in_range(right[CHANGE_STEP], 0.95 * TRIALS, TRIALS);
    assert_in_range(right[CHANGE_DRIFT], 0.9 * TRIALS, TRIALS);
}

TEST(a_plain_drift_is_found_in_a_short_history)
{
    seed = 3;
    size_t found = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
        make_steady(1, 12, 0.1);
        for (size_t i = 4; i < 12; i++)
            values[0][i] *= 1 - 0.04 * (double)(i - 3) / 8;
        found += count_changes(1);
    }
    assert_in_range(found, 0.95 * TRIALS, TRIALS);
}

TEST(awkward_noise_is_no_change)
{
    enum { NORMAL, LINGERING, HEAVY_TAILED, DIPPING, ROUNDED, KINDS };
    seed = 4;
    size_t alarms[KINDS] = {0};
    for (size_t trial = 0; trial < KINDS * (size_t)1000; trial++) {
        size_t runs = 5 + trial / KINDS % 100;
        make_steady(1, runs, 0);
        double lingering = normal();
        for (size_t i = 0; i < runs; i++) {
            lingering = 0.7 * lingering + 0.71 * normal();
            double noises[KINDS] = {[LINGERING] = 2 * lingering};
            noises[NORMAL] = 2 * normal();
            noises[HEAVY_TAILED] = noises[NORMAL] / 2 / sqrt(-log(uniform()));
            noises[DIPPING] = noises[NORMAL] / 2 - (uniform() < 0.05 ? 20 : 0);
            noises[ROUNDED] = 5 * round(noises[NORMAL] / 6);
            values[0][i] += noises[trial % KINDS];
        }
        alarms[trial % KINDS] += count_changes(1);
    }
    /* Lingering noise and two dips in a row can look just like a change in a short history. */
    for (size_t kind = 0; kind < KINDS; kind++)
        assert_in_range(alarms[kind], 0, kind == LINGERING ? 45 : kind == DIPPING ? 20 : 10);
}

TEST(the_repeats_of_a_campaign_count_once)
{
    seed = 5;
    for (size_t repeats = 2; repeats <= 20; repeats += repeats < 5 ? 1 : 15) {
        for (int64_t apart_ns = 0; apart_ns <= 5 * MINUTE_NS; apart_ns += 5 * MINUTE_NS) {
            make_steady(1, 12 * repeats, 0.5);
            for (size_t i = 0; i < 12 * repeats; i++)
                times_ns[0][i] =
                    (int64_t)(i / repeats) * DAY_NS + (int64_t)(i % repeats) * apart_ns;
            scale_from(0, 11 * repeats, 0.8);
            assert_int_equal(count_changes(1), 0);
            scale_from(0, 11 * repeats, 1.25);
            scale_from(0, 10 * repeats, 0.8);
            AUTO(drop_changes) struct changes changes = changes_find(histories, 1, 1, false);
            assert_int_equal(changes.count, 1);
            assert_int_equal(changes.items[0].first, 10 * repeats);
        }
    }
}

TEST(zeros_and_negative_values_and_equal_times_are_judged)
{
    make_steady(4, 30, 0);
    memset(times_ns, 0, sizeof times_ns);
    scale_from(0, 0, 0);
    scale_from(1, 0, -1);
    scale_from(2, 20, 0);
    AUTO(drop_changes) struct changes changes = changes_find(histories, 4, 1, false);
    assert_int_equal(changes.count, 1);
    assert_int_equal(changes.items[0].history, 2);
    assert_int_equal(changes.items[0].first, 20);
    assert_int_equal(count_changes(0), 0);
}

TEST(a_shift_of_the_group_is_one_change)
{
    seed = 6;
    const double factors[] = {0.9, 0.97, 0.985, 1.05};
    for (size_t n = 0; n < 5 * COUNT_OF(factors); n++) {
        double factor = factors[n % COUNT_OF(factors)];
        make_steady(PARTS, 40, 1.5);
        for (size_t part = 0; part < PARTS; part++)
            scale_from(part, 25, factor);
        scale_from(7, n % 2 ? 25 : 31, 0.85);
        histories[8] = (struct history){times_ns[8] + 30, values[8] + 30, 10};
        histories[9].count = 20;
        AUTO(drop_changes) struct changes changes = changes_find(histories, PARTS, 1, false);
        assert_int_equal(changes.count, 2);
        const struct change *group = &changes.items[0];
        assert_true(group->history == CHANGE_WHOLE_GROUP && group->kind == CHANGE_STEP);
        assert_int_equal(group->time_ns / DAY_NS, 25);
        assert_int_equal(group->affected, PARTS - 2);
        assert_near(group->before, 101, 0.7);
        assert_near(group->after / group->before, factor, 0.004);
        assert_int_equal(changes.items[1].history, 7);
        assert_near(changes.items[1].after / changes.items[1].before, 0.85, 0.02);
        assert_int_equal(changes.level_starts[0], 25);
        assert_int_equal(changes.level_starts[7], n % 2 ? 25 : 31);
        assert_int_equal(changes.level_starts[8] + changes.level_starts[9], 0);
    }
}

TEST(a_part_that_the_shift_passed_by_has_not_changed)
{
    make_steady(20, 30, 0.5);
    for (size_t part = 1; part < 20; part++)
        scale_from(part, 15, 0.9);
    AUTO(drop_changes) struct changes changes = changes_find(histories, 20, 1, false);
    assert_int_equal(changes.count, 1);
    assert_int_equal(changes.items[0].affected, 19);
}

/* The changes from `place` on are those of the first `count` parts, and no others. */
static void assert_own_steps(const struct changes *changes, size_t place, size_t count,
                             size_t first, double before, double factor)
{
    assert_int_equal(changes->count, place + count);
    for (size_t part = 0; part < count; part++) {
        const struct change *change = &changes->items[place + part];
        assert_int_equal(change->history, part);
        assert_int_equal(change->first, first);
        assert_int_equal(change->time_ns, times_ns[part][first]);
        assert_in_range(change->before_first, 0, first - 1);
        assert_near(change->before, before * (100 + (double)(part % 3)), 1.5);
        assert_near(change->after / change->before, factor, 0.015);
    }
}

TEST(a_shift_that_a_tenth_did_not_take_is_each_movers_own)
{
    seed = 8;
    for (size_t n = 0; n < 20; n++) {
        size_t movers = n % 2 ? 36 : 54;
        make_steady(PARTS, 45, 1);
        for (size_t part = 0; part < movers; part++)
            scale_from(part, 22, 0.8);
        AUTO(drop_changes) struct changes changes = changes_find(histories, PARTS, 1, false);
        assert_own_steps(&changes, 0, movers, 22, 1, 0.8);

        size_t shared = n < 10 ? 10 : 34;
        for (size_t part = 0; part < PARTS; part++)
            scale_from(part, shared, 0.95);
        AUTO(drop_changes) struct changes both = changes_find(histories, PARTS, 1, false);
        assert_own_steps(&both, 1, movers, 22, 0.95, 0.8);
        assert_int_equal(both.items[0].time_ns / DAY_NS, shared);
        assert_near(both.items[0].after / both.items[0].before, 0.95, 0.007);
    }
}

TEST(a_shift_near_the_noise_stays_one_change)
{
    seed = 9;
    for (size_t n = 0; n < 40; n++) {
        make_steady(PARTS, n % 2 ? 30 : 18, 1);
        for (size_t part = 0; part < PARTS; part++) {
            scale_from(part, 15, 0.985 - 0.001 * (double)n);
            if (part < 8)
                histories[part].count = 15;
        }
        AUTO(drop_changes) struct changes changes = changes_find(histories, PARTS, 1, false);
        assert_int_equal(changes.count, 1);
        assert_int_equal(changes.items[0].affected, PARTS - 8);
    }
}

TEST(parts_that_a_small_shift_passed_by_have_not_changed)
{
    seed = 11;
    size_t changed = 0;
    for (size_t n = 0; n < 60; n++) {
        make_steady(PARTS, 30, 1);
        for (size_t part = 8; part < PARTS; part++)
            scale_from(part, 15, 0.975);
        changed += count_changes(PARTS);
    }
    assert_in_range(changed, 60, 62);
}

TEST(a_part_that_missed_the_recovery_changed_when_it_fell)
{
    seed = 10;
    for (size_t n = 0; n < 12; n++) {
        size_t missed = (size_t[]){1, 3, 8}[n % 3];
        size_t fall = n % 2 ? 10 : 5;
        double factor = n < 6 ? 0.8 : 0.96;
        make_steady(20, 30, 0.3);
        for (size_t part = 0; part < 20; part++) {
            scale_from(part, fall, factor);
            if (part >= missed)
                scale_from(part, 20, 1 / factor);
        }
        AUTO(drop_changes) struct changes changes = changes_find(histories, 20, 1, false);
        assert_own_steps(&changes, 0, missed, fall, 1, factor);
    }
}

TEST(a_part_that_loses_the_groups_gain_has_changed)
{
    make_steady(20, 40, 0.3);
    for (size_t part = 0; part < 20; part++)
        scale_from(part, 20, 1.25);
    scale_from(0, 30, 0.8);
    AUTO(drop_changes) struct changes changes = changes_find(histories, 20, 1, false);
    assert_own_steps(&changes, 1, 1, 30, 1.25, 0.8);
}

TEST(steps_of_some_parts_or_at_other_times_stay_their_own)
{
    seed = 7;
    const size_t sizes[] = {1, 2, 3, 8, PARTS};
    for (size_t n = 0; n < 2 * COUNT_OF(sizes); n++) {
        size_t parts = sizes[n / 2];
        size_t sick = n % 2 ? parts : (parts + 2) / 3;
        make_steady(parts, 60, 0.3);
        for (size_t part = 0; part < sick; part++)
            scale_from(part, n % 2 ? 10 + part * 17 % 41 : 30, 0.95);
        AUTO(drop_changes) struct changes changes = changes_find(histories, parts, 1, false);
        assert_int_equal(changes.count, sick);
        for (size_t part = 0; part < sick; part++) {
            assert_int_equal(changes.items[part].history, part);
            assert_int_equal(changes.items[part].first, n % 2 ? 10 + part * 17 % 41 : 30);
        }
    }
}

TEST(two_parts_that_move_together_are_a_group)
{
    make_steady(2, 30, 0.3);
    scale_from(0, 20, 0.95);
    scale_from(1, 20, 0.95);
    AUTO(drop_changes) struct changes changes = changes_find(histories, 2, 1, false);
    assert_int_equal(changes.count, 1);
    assert_true(changes.items[0].history == CHANGE_WHOLE_GROUP);
}

TEST(a_step_in_a_very_long_history_is_placed_exactly)
{
    size_t count = 3 * OBSERVATIONS_MOST + 7;
    AUTO(drop_memory) int64_t *times = xcalloc(count, sizeof *times);
    AUTO(drop_memory) double *results = xcalloc(count, sizeof *results);
    for (size_t i = 0; i < count; i++) {
        times[i] = (int64_t)i;
        results[i] = (i < 70001 ? 100 : 80) + normal();
    }
    AUTO(drop_changes) struct changes changes =
        changes_find(&(struct history){times, results, count}, 1, 1, false);
    assert_int_equal(changes.count, 1);
    assert_int_equal(changes.items[0].first, 70001);
    assert_near(changes.items[0].noise_pct, 1, 0.25);
}

TEST(selection_agrees_with_sorting)
{
    for (size_t count = 1; count < 50; count++) {
        for (size_t i = 0; i < count; i++)
            values[0][i] = values[1][i] = round(3 * normal());
        assert_near(stats_select_median(values[0], count), stats_median(values[1], count), 0);
        for (size_t rank = 0; rank < count; rank++)
            assert_near(stats_select(values[0], count, rank), values[1][rank], 0);
    }
}

TEST(a_real_history_is_read_as_it_grows)
{
    AUTO(drop_memory) char *path = shared_data("fleet/tigerbeetle.csv");
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    make_steady(1, RUNS, 0);
    char line[80];
    assert_non_null(fgets(line, sizeof line, file));
    for (size_t i = 0; i < RUNS && fgets(line, sizeof line, file); i++)
        values[0][i] = strtod(line + strcspn(line, ",") + 1, NULL);
    fclose(file);
    /* The runs so far, and where the change is. Run 10 is a dip. */
    const size_t stages[][2] = {{11, 0},  {12, 0},  {15, 0},  {17, 15},
                                {60, 15}, {70, 15}, {90, 71}, {365, 71}};
    for (size_t n = 0; n < COUNT_OF(stages); n++) {
        histories[0].count = stages[n][0];
        AUTO(drop_changes) struct changes changes = changes_find(histories, 1, 1, false);
        assert_int_equal(changes.count ? changes.items[0].first : 0, stages[n][1]);
    }
}

/* A row is "value,runtime,time,machine". */
static int compare_row_times(const void *a, const void *b)
{
    return strcmp(strchr(strchr(a, ',') + 1, ','), strchr(strchr(b, ',') + 1, ','));
}

TEST(steps_stand_out_of_real_noise)
{
    enum { WINDOWS = 40, WINDOW = 60 };
    static char rows[4000][64];
    AUTO(drop_memory) char *path = shared_data("fleet/matrix-long.csv");
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    size_t count = 0;
    while (count < COUNT_OF(rows) && fgets(rows[count], sizeof rows[count], file))
        count += strtod(rows[count], NULL) > 0 && strrchr(rows[count], ',')[1] == '0';
    fclose(file);
    assert_in_range(count, WINDOWS * WINDOW, COUNT_OF(rows));
    array_sort(rows, count, sizeof *rows, compare_row_times);
    make_steady(WINDOWS, WINDOW, 0);
    for (size_t i = 0; i < (size_t)WINDOWS * WINDOW; i++)
        values[i / WINDOW][i % WINDOW] = strtod(rows[i], NULL);
    assert_int_equal(count_changes(WINDOWS), 0);
    for (size_t part = 0; part < WINDOWS; part++)
        scale_from(part, 10 + part, 0.97);
    AUTO(drop_changes) struct changes changes = changes_find(histories, WINDOWS, 1, false);
    assert_int_equal(changes.count, WINDOWS);
    for (size_t part = 0; part < WINDOWS; part++)
        assert_in_range(changes.items[part].first, 9 + part, 11 + part);
}

RUN_TESTS(CASE(steps_stand_out_of_real_noise), CASE(only_steps_that_still_hold_are_changes),
          CASE(a_shift_under_the_least_is_no_change),
          CASE(a_gross_step_is_found_after_two_campaigns), CASE(drift_and_step_are_told_apart),
          CASE(a_plain_drift_is_found_in_a_short_history), CASE(awkward_noise_is_no_change),
          CASE(the_repeats_of_a_campaign_count_once),
          CASE(zeros_and_negative_values_and_equal_times_are_judged),
          CASE(a_shift_of_the_group_is_one_change),
          CASE(a_part_that_the_shift_passed_by_has_not_changed),
          CASE(steps_of_some_parts_or_at_other_times_stay_their_own),
          CASE(a_shift_that_a_tenth_did_not_take_is_each_movers_own),
          CASE(a_shift_near_the_noise_stays_one_change),
          CASE(parts_that_a_small_shift_passed_by_have_not_changed),
          CASE(a_part_that_missed_the_recovery_changed_when_it_fell),
          CASE(a_part_that_loses_the_groups_gain_has_changed),
          CASE(two_parts_that_move_together_are_a_group),
          CASE(a_step_in_a_very_long_history_is_placed_exactly),
          CASE(selection_agrees_with_sorting), CASE(a_real_history_is_read_as_it_grows))
