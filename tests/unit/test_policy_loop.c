/* The modes in a closed loop with the simulator, on made-up traffic. */
#include "base/hash.h"
#include "governor/policy.h"
#include "governor/policy_speed.h"
#include "serving/sim.h"
#include "support.h"

enum { REQUESTS = 1200 };

static struct request requests[REQUESTS];

static double uniform(uint64_t *random)
{
    return ldexp((double)(random_next(random) >> 11) + 0.5, -53);
}

/* Poisson arrivals, one a second, with lengths of these means. */
static struct sim_setup setup_for(struct card *card, const char *name, double prompt_tokens,
                                  double output_tokens)
{
    assert_true(card_builtin(name, card));
    uint64_t random = 7;
    double now_s = 0;
    for (size_t i = 0; i < REQUESTS; i++) {
        requests[i].arrival_s = now_s -= log(uniform(&random));
        requests[i].prompt_tokens = 1 + (int32_t)(-prompt_tokens * log(uniform(&random)));
        requests[i].output_tokens = 1 + (int32_t)(output_tokens * (0.2 + 1.6 * uniform(&random)));
    }
    return (struct sim_setup){.card = card,
                              .traffic = {.requests = requests, .count = REQUESTS, .speed = 8},
                              .ttft_limit_s = 2,
                              .tpot_limit_s = 0.1,
                              .locked_mhz = NAN,
                              .seed = 1};
}

static double ask(void *policy, const struct signals *signals)
{
    return policy_decide(policy, signals).clock_mhz;
}

static struct policy_config config_for(const struct sim_setup *setup, enum governor_mode mode)
{
    return (struct policy_config){.mode = mode,
                                  .clocks_mhz = setup->card->clocks_mhz,
                                  .clock_count = setup->card->clock_count,
                                  .ttft_limit_s = setup->ttft_limit_s,
                                  .tpot_limit_s = setup->tpot_limit_s};
}

static struct sim_result governed(struct sim_setup setup, enum governor_mode mode)
{
    struct policy_config config = config_for(&setup, mode);
    AUTO(drop_policy) struct policy *policy = policy_new(&config);
    setup.controller = (struct sim_controller){ask, policy, mode == MODE_PREDICTIVE};
    return sim_run(&setup);
}

TEST(each_mode_saves_more_than_the_last_with_or_without_gpm)
{
    struct card card;
    struct sim_setup setup = setup_for(&card, "h100-sxm", 1000, 200);
    struct sim_result usual = sim_run(&setup);
    for (int gpm = 0; gpm < 2; gpm++) {
        card.gpm = gpm;
        double energy_j = usual.energy_j;
        for (enum governor_mode mode = MODE_CONSERVATIVE; mode <= MODE_PREDICTIVE; mode++) {
            struct sim_result result = governed(setup, mode);
            assert_true(result.energy_j < 0.95 * energy_j);
            assert_true(result.late_pct <= usual.late_pct + 0.5);
            assert_true((double)result.clock_changes < 1.5 * result.elapsed_s);
            energy_j = result.energy_j;
        }
    }
}

TEST(a_plan_answers_to_the_limits_and_to_the_speed_of_the_model)
{
    struct card card;
    struct sim_setup setup = setup_for(&card, "h100-sxm", 1000, 200);
    double loose_mhz = governed(setup, MODE_PREDICTIVE).mean_clock_mhz;
    setup.ttft_limit_s = 0.5;
    setup.tpot_limit_s = 0.025;
    struct sim_result tight = governed(setup, MODE_PREDICTIVE);
    assert_true(tight.mean_clock_mhz > 1.1 * loose_mhz);
    assert_true(tight.within_limits);

    setup = setup_for(&card, "h100-sxm", 1000, 200);
    for (size_t term = TERM_PASS_S; term <= TERM_PROMPT_MCYCLES; term++)
        card.terms[term] *= term == TERM_OVERLAP ? 1 : 4;
    setup.traffic.speed /= 4;
    struct sim_result slow = governed(setup, MODE_PREDICTIVE);
    assert_true(slow.mean_clock_mhz > 1.1 * loose_mhz);
    assert_true(slow.within_limits);
}

TEST(engines_that_count_tokens_late_get_a_plan_too)
{
    struct card card;
    struct sim_setup setup = setup_for(&card, "h100-sxm", 1000, 200);
    double standard_j = governed(setup, MODE_STANDARD).energy_j;
    for (setup.engine = SIM_SGLANG; setup.engine <= SIM_LLAMA_CPP; setup.engine++) {
        struct sim_result result = governed(setup, MODE_PREDICTIVE);
        assert_true(result.energy_j < 0.95 * standard_j);
        assert_true(result.late_pct <= 0.5);
    }
}

/* All its tokens come in one scrape, which must not be taken for the model's speed. */
TEST(a_long_reply_that_is_counted_at_its_end_keeps_its_limit)
{
    struct card card;
    struct sim_setup setup = setup_for(&card, "h100-sxm", 200, 3000);
    setup.traffic.count = 50;
    setup.traffic.concurrency = 1;
    setup.tpot_limit_s = 0.0085;
    setup.engine = SIM_LLAMA_CPP;
    assert_true(governed(setup, MODE_PREDICTIVE).within_limits);
}

TEST(a_profile_serves_every_mode_as_well)
{
    struct card card;
    struct sim_setup setup = setup_for(&card, "h100-sxm", 1000, 200);
    struct step decode = {.streams = 16, .context_tokens = 4000}, prefill = {.prompt_tokens = 2048};
    struct clock_trait traits[6];
    for (size_t i = 0; i < COUNT_OF(traits); i++) {
        double clock_mhz = 480 + 300 * (double)i;
        struct step_cost decoding = card_step_within(&card, &decode, clock_mhz, 0);
        struct step_cost filling = card_step_within(&card, &prefill, clock_mhz, 0);
        traits[i] = (struct clock_trait){
            clock_mhz, card_step_within(&card, &decode, card.boost_mhz, 0).time_s / decoding.time_s,
            card_step_within(&card, &prefill, card.boost_mhz, 0).time_s / filling.time_s,
            decoding.power_w, filling.power_w};
    }
    for (enum governor_mode mode = MODE_CONSERVATIVE; mode <= MODE_PREDICTIVE; mode++) {
        struct policy_config config = config_for(&setup, mode);
        config.traits = traits;
        config.trait_count = COUNT_OF(traits);
        AUTO(drop_policy) struct policy *policy = policy_new(&config);
        setup.controller = (struct sim_controller){ask, policy, mode == MODE_PREDICTIVE};
        struct sim_result result = sim_run(&setup);
        assert_true(result.within_limits);
        assert_near(result.energy_j / governed(setup, mode).energy_j, 1, 0.08);
    }
}

static void assert_keeps_throughput(struct sim_setup setup, size_t concurrency)
{
    setup.traffic.concurrency = concurrency;
    double usual_s = sim_run(&setup).elapsed_s;
    for (enum governor_mode mode = MODE_CONSERVATIVE; mode <= MODE_PREDICTIVE; mode++)
        assert_near(usual_s / governed(setup, mode).elapsed_s, 1, 0.015);
}

TEST(work_that_follows_the_clock_keeps_its_throughput)
{
    struct card card;
    struct sim_setup setup = setup_for(&card, "h100-sxm", 1000, 0);
    for (int gpm = 0; gpm < 2; gpm++) {
        card.gpm = gpm;
        assert_keeps_throughput(setup, 1);
        assert_keeps_throughput(setup, 32);
    }
    for (int prompt_tokens = 60; prompt_tokens <= 500; prompt_tokens *= 2) {
        setup = setup_for(&card, "h100-sxm", prompt_tokens, 0);
        setup.engine = SIM_TGI;
        for (int gpm = 0; gpm < 2; gpm++) {
            card.gpm = gpm;
            assert_keeps_throughput(setup, 1);
            assert_keeps_throughput(setup, 2);
        }
    }
    setup = setup_for(&card, "rtx3090", 0, 200);
    setup.traffic.count = 20;
    assert_keeps_throughput(setup, 1);
}

struct learner {
    struct policy_config config;
    struct engine_watch engine;
    struct speed_model speed;
};

/* Changes between two clocks that are too low to meet the power limit. */
static double learn(void *context, const struct signals *signals)
{
    struct learner *learner = context;
    struct gpu_view view;
    struct engine_interval interval;
    if (!signals_view(signals, &view)) {
        speed_tick(&learner->speed, &view, &(struct regime_watch){.capped_mhz = INFINITY},
                   CONTROL_PERIOD_S);
        if (engine_update(&learner->engine, &learner->config, signals->engine, signals->now_s,
                          &interval))
            speed_learn(&learner->speed, &interval);
    }
    return fmod(signals->now_s, 20) < 10 ? 750 : 1350;
}

TEST(speed_against_clock_is_learnt_for_cards_unlike_the_first_guess)
{
    for (int variant = 0; variant < 2; variant++) {
        struct card card;
        struct sim_setup setup = setup_for(&card, "h100-sxm", 1000, 200);
        card.terms[variant ? TERM_PROMPT_MCYCLES : TERM_PASS_MCYCLES] *= 2.5;
        setup.traffic.speed = 4;
        struct learner learner = {config_for(&setup, MODE_PREDICTIVE), engine_start(),
                                  speed_start(card.boost_mhz)};
        setup.controller = (struct sim_controller){learn, &learner, true};
        sim_run(&setup);
        struct step decode = {.streams = 10, .context_tokens = 11000},
                    prefill = {.prompt_tokens = 2000};
        for (int clock_mhz = 750; clock_mhz <= 1350; clock_mhz += 600) {
            struct speed speed = speed_at(&learner.speed, clock_mhz);
            assert_near((speed.pass_s + 10 * speed.stream_s) /
                            card_step(&card, &decode, clock_mhz).time_s,
                        1, 0.12);
            assert_near((speed.pass_s + 2000 * speed.prompt_token_s) /
                            card_step(&card, &prefill, clock_mhz).time_s,
                        1, 0.2);
        }
    }
}

RUN_TESTS(CASE(each_mode_saves_more_than_the_last_with_or_without_gpm),
          CASE(a_plan_answers_to_the_limits_and_to_the_speed_of_the_model),
          CASE(engines_that_count_tokens_late_get_a_plan_too),
          CASE(a_long_reply_that_is_counted_at_its_end_keeps_its_limit),
          CASE(a_profile_serves_every_mode_as_well),
          CASE(work_that_follows_the_clock_keeps_its_throughput),
          CASE(speed_against_clock_is_learnt_for_cards_unlike_the_first_guess))
