#include <math.h>

#include "base/hash.h"
#include "serving/trial_record.h"
#include "support.h"

enum { ROUNDS = 4, STEPS = 3 };
static const struct trial_margins margins = {2, 1.5, 0.5};

struct made {
    struct trial_reading items[ROUNDS * ARM_COUNT * STEPS];
    struct trial_readings readings;
};

/* All arms alike, at 400 W. The last step is beyond the limits. */
static struct trial_readings *make(struct made *made)
{
    for (size_t i = 0; i < COUNT_OF(made->items); i++)
        made->items[i] = (struct trial_reading){.power_w = 400,
                                                .tokens_per_s = 1000 * (double)(1 + i % STEPS),
                                                .requests = 1000,
                                                .late = i % STEPS == STEPS - 1 ? 500 : 0};
    made->readings = (struct trial_readings){made->items, ROUNDS, STEPS};
    return &made->readings;
}

static void change(struct trial_readings *readings, size_t round, size_t arm, double power,
                   double speed, double late)
{
    for (size_t i = 0; i < STEPS - 1; i++) {
        struct trial_reading *reading = trial_reading_at(readings, round, arm, i);
        reading->power_w *= power;
        reading->tokens_per_s *= speed;
        reading->late += late;
    }
}

static json_t *judge(const struct trial_readings *readings)
{
    json_t *answer = json_object();
    trial_judge(readings, &margins, answer);
    return answer;
}

static double of_governor(const json_t *answer, const char *key, const char *end)
{
    const json_t *arm = json_array_get(json_object_get(answer, "arms"), ARM_GOVERNOR);
    return json_get_number(json_object_get(arm, key), end);
}

TEST(the_order_is_balanced)
{
    size_t seen[ARM_COUNT][ARM_COUNT] = {0};
    for (size_t round = 0; round < 6; round++) {
        for (size_t place = 0; place < ARM_COUNT; place++) {
            seen[trial_order(round, place)][place]++;
            assert_int_equal(trial_order(round, place), trial_order(round ^ 1, 2 - place));
        }
    }
    for (size_t i = 0; i < 9; i++)
        assert_int_equal(seen[i / 3][i % 3], 2);
}

TEST(the_interval_is_students_over_paired_rounds)
{
    static const double powers[ROUNDS] = {0.80, 0.78, 0.82, 0.76};
    struct made made;
    struct trial_readings *readings = make(&made);
    for (size_t round = 0; round < ROUNDS; round++) {
        change(readings, round, ARM_GOVERNOR, powers[round], 1, 0);
        for (size_t arm = 0; arm < ARM_COUNT; arm++) /* a drift that all share */
            change(readings, round, arm, 1 + 0.3 * (double)round, 1, 0);
    }
    AUTO(drop_json) json_t *answer = judge(readings);
    /* 20, 22, 18 and 24 have a deviation of 2.582, and t is 3.182. */
    assert_near(of_governor(answer, "saving_pct", "mean"), 21, 1e-6);
    assert_near(of_governor(answer, "saving_pct", "low"), 16.891, 2e-3);
    assert_near(of_governor(answer, "output_tokens_per_s", "mean"), 2000, 1e-6);
    assert_string_equal(json_get_text(answer, "verdict"), "gain");
}

TEST(each_verdict_has_its_cause)
{
    static const struct {
        double power, speed, late, noise, fixed_power;
        const char *verdict, *words, *recommended;
    } cases[] = {
        {0.8, 0.99, 4, 0, 1, "gain", "19.2 %", "governor"},
        {0.8, 1, 0, 0, 0.7, "gain", "20.0 %", "fixed"},
        {0.8, 1, 0, 0.02, 0.79, "gain", "20.0 %", "governor"},
        {0.99, 1, 0, 0, 1, "no-gain", "less than 2 %", "default"},
        {0.99, 0.99, 0, 0, 0.9, "no-gain", "less than 2 %", "fixed"},
        {0.5, 0.98, 0, 0, 1, "no-gain", "loses 2.0 %", "default"},
        {0.5, 1, 6, 0, 1, "no-gain", "0.6 points", "default"},
        {0.5, 0, 1000, 0, 1, "no-gain", "100.0 points", "default"},
        {0.9, 1, 0, 0.1, 1, "inconclusive", "the saving", "default"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct made made;
        struct trial_readings *readings = make(&made);
        for (size_t round = 0; round < ROUNDS; round++) {
            double power = cases[i].power + (round % 2 ? 1 : -1) * cases[i].noise;
            change(readings, round, ARM_GOVERNOR, power, cases[i].speed, cases[i].late);
            change(readings, round, ARM_FIXED, cases[i].fixed_power, 1, 0);
        }
        AUTO(drop_json) json_t *answer = judge(readings);
        assert_string_equal(json_get_text(answer, "verdict"), cases[i].verdict);
        assert_non_null(strstr(json_get_text(answer, "reason"), cases[i].words));
        assert_string_equal(json_get_text(answer, "recommended"), cases[i].recommended);
    }
}

TEST(doing_less_at_a_light_step_saves_nothing)
{
    struct made made;
    struct trial_readings *readings = make(&made);
    for (size_t round = 0; round < ROUNDS; round++) {
        trial_reading_at(readings, round, ARM_GOVERNOR, 0)->tokens_per_s /= 2;
        trial_reading_at(readings, round, ARM_GOVERNOR, 0)->power_w /= 2;
    }
    AUTO(drop_json) json_t *answer = judge(readings);
    assert_near(of_governor(answer, "saving_pct", "mean"), 0, 1e-9);
}

TEST(harm_at_one_step_is_no_gain)
{
    static const struct {
        size_t step, every; /* in every so many rounds */
        double requests, base_late, late, speed;
        const char *verdict, *words;
    } cases[] = {
        {0, 1, 4, 0, 4, 1, "no-gain", "step 1 it makes 100.0 %"}, /* 0.4 points of all */
        {0, 2, 2, 0, 2, 1, "inconclusive", "step 1 it makes 50.0 %"},
        {1, 1, 1000, 5, 14, 1, "no-gain", "step 2 it makes 1.4 %"},
        {2, 1, 1000, 12, 600, 1, "no-gain", "step 3 it makes 60.0 %"},
        {2, 1, 1000, 900, 1000, 0.7, "no-gain", "step 3 it loses 30.0 %"},
        {2, 2, 1000, 900, 900, 0.7, "inconclusive", "step 3 it loses 15.0 %"},
        {2, 1, 1000, 500, 600, 0.99, "gain", "20.0 %"},
        {0, 1, 1000, 0, 0, 0.8, "gain", "TPOT rises by up to 25 %"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct made made;
        struct trial_readings *readings = make(&made);
        for (size_t round = 0; round < ROUNDS; round++) {
            struct trial_reading *base =
                trial_reading_at(readings, round, ARM_DEFAULT, cases[i].step);
            struct trial_reading *own =
                trial_reading_at(readings, round, ARM_GOVERNOR, cases[i].step);
            change(readings, round, ARM_GOVERNOR, 0.8, 1, 0);
            base->requests = own->requests = cases[i].requests;
            base->late = own->late = cases[i].base_late;
            base->tpot_p50_s = own->tpot_p50_s = 0.02;
            if (round % cases[i].every)
                continue;
            own->late = cases[i].late;
            own->tokens_per_s *= cases[i].speed;
            own->tpot_p50_s /= cases[i].speed;
        }
        AUTO(drop_json) json_t *answer = judge(readings);
        assert_string_equal(json_get_text(answer, "verdict"), cases[i].verdict);
        assert_non_null(strstr(json_get_text(answer, "reason"), cases[i].words));
    }
}

TEST(noise_in_tpot_is_not_called_a_rise)
{
    struct made made;
    struct trial_readings *readings = make(&made);
    for (size_t round = 0; round < ROUNDS; round++) {
        change(readings, round, ARM_GOVERNOR, 0.8, 1, 0);
        trial_reading_at(readings, round, ARM_DEFAULT, 0)->tpot_p50_s = round % 2 ? 0.01 : 0.02;
        trial_reading_at(readings, round, ARM_GOVERNOR, 0)->tpot_p50_s = round % 2 ? 0.02 : 0.01;
    }
    AUTO(drop_json) json_t *answer = judge(readings);
    assert_string_equal(json_get_text(answer, "verdict"), "gain");
    assert_null(strstr(json_get_text(answer, "reason"), "TPOT"));
}

TEST(thin_evidence_is_no_verdict)
{
    static const char *const words[] = {"two whole",    "two whole",   "served no step",
                                        "100 requests", "fell behind", "takes 600 requests"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        struct made made;
        struct trial_readings *readings = make(&made);
        for (size_t round = 0; round < ROUNDS; round++)
            change(readings, round, ARM_GOVERNOR, 0.5, 1, 0);
        for (size_t k = 0; k < COUNT_OF(made.items); k++) {
            made.items[k].late += i == 2 ? 11 : 0;
            made.items[k].requests = i == 3 ? 10 : i == 5 ? 70 : 1000;
            made.items[k].client_bound = i == 4;
        }
        readings->rounds = i < 2 ? i : ROUNDS;
        AUTO(drop_json) json_t *answer = judge(readings);
        assert_string_equal(json_get_text(answer, "verdict"), "inconclusive");
        assert_non_null(strstr(json_get_text(answer, "reason"), words[i]));
    }
}

TEST(noise_alone_is_seldom_a_gain)
{
    uint64_t seed = 1;
    int gains = 0;
    for (int trial = 0; trial < 400; trial++) {
        struct made made;
        struct trial_readings *readings = make(&made);
        for (size_t i = 0; i < (size_t)ROUNDS * ARM_COUNT; i++)
            change(readings, i / ARM_COUNT, i % ARM_COUNT,
                   0.9 + (double)(random_next(&seed) % 1000) / 5000, 1, 0);
        AUTO(drop_json) json_t *answer = judge(readings);
        gains += strcmp(json_get_text(answer, "verdict"), "gain") == 0;
    }
    assert_true(gains <= 10);
}

TEST(the_warnings_of_steps_reach_the_answer_once)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_json) json_t *settings = json_pack("{s[{}]}", "steps");
    AUTO(drop_trial_record) struct trial_record record = {0};
    struct error err;
    assert_int_equal(trial_record_open(folder, settings, false, &record, &err), 0);
    json_object_set_new(trial_record_add_run(&record, 0, ARM_DEFAULT, NAN), "steps",
                        json_pack("[{s[ss]}]", "warnings", "it was cold", "it was late"));
    for (int i = 0; i < 2; i++)
        assert_int_equal(trial_record_save(&record, &(struct trial_margins){0}, &err), 0);
    AUTO(drop_strlist) struct strlist warnings = {0};
    json_get_strlist(record.document, "warnings", &warnings);
    assert_int_equal(warnings.count, 1);
    assert_string_equal(warnings.items[0],
                        "The steps in trial.json have 2 warnings. The first: it was cold");
}

RUN_TESTS(CASE(the_warnings_of_steps_reach_the_answer_once), CASE(the_order_is_balanced),
          CASE(the_interval_is_students_over_paired_rounds), CASE(each_verdict_has_its_cause),
          CASE(doing_less_at_a_light_step_saves_nothing), CASE(harm_at_one_step_is_no_gain),
          CASE(thin_evidence_is_no_verdict), CASE(noise_in_tpot_is_not_called_a_rise),
          CASE(noise_alone_is_seldom_a_gain))
