/* The modes on scripted signals. test_policy_loop.c closes the loop through the simulator. */
#include "governor/policy.h"
#include "support.h"

#define TOP_MHZ 1980.0
#define EACH_MODE(mode)                                                                            \
    for (enum governor_mode mode = MODE_CONSERVATIVE; mode <= MODE_PREDICTIVE; mode++)
enum { CLOCKS = 110 };

/* Two GPUs that take each decision at once, and an engine with no histograms. */
struct rig {
    double clocks_mhz[CLOCKS];
    struct policy *policy;
    struct gpu_signals gpus[2];
    struct engine_signals engine;
    struct signals signals;
    double following; /* percents of decode speed lost for each percent of clock */
    double memory_util_pct;
    struct decision last;
    size_t changes;
};

static void drop_rig(struct rig **rig)
{
    drop_policy(&(*rig)->policy);
    free(*rig);
}

static struct rig *profiled_rig(enum governor_mode mode, const struct clock_trait *traits,
                                size_t count)
{
    struct rig *rig = xcalloc(1, sizeof *rig);
    for (size_t i = 0; i < CLOCKS; i++)
        rig->clocks_mhz[i] = TOP_MHZ - 15.0 * (double)(CLOCKS - 1 - i);
    rig->policy =
        policy_new(&(struct policy_config){mode, rig->clocks_mhz, CLOCKS, 2, 0.1, traits, count});
    rig->gpus[0] = rig->gpus[1] = (struct gpu_signals){.clock_mhz = TOP_MHZ,
                                                       .util_pct = 100,
                                                       .memory_util_pct = 52,
                                                       .sm_active_pct = NAN,
                                                       .tensor_active_pct = NAN,
                                                       .dram_bandwidth_pct = NAN};
    struct latency_histogram none = {.count = NAN, .sum_s = NAN};
    rig->engine =
        (struct engine_signals){.running = 8, .kv_usage = NAN, .ttft = none, .token_gap = none};
    rig->signals = (struct signals){100, rig->gpus, 2, &rig->engine};
    rig->memory_util_pct = 52;
    rig->last.clock_mhz = NAN;
    return rig;
}

static double held_mhz(const struct rig *rig)
{
    return isnan(rig->last.clock_mhz) ? TOP_MHZ : rig->last.clock_mhz;
}

/* One decision on the signals as they stand. */
static struct decision decide(struct rig *rig)
{
    double before_mhz = held_mhz(rig);
    rig->signals.now_s += CONTROL_PERIOD_S;
    rig->last = policy_decide(rig->policy, &rig->signals);
    rig->changes += held_mhz(rig) != before_mhz;
    assert_non_null(rig->last.reason);
    assert_true(held_mhz(rig) >= rig->clocks_mhz[0] && fmod(TOP_MHZ - held_mhz(rig), 15) == 0);
    return rig->last;
}

static struct decision run(struct rig *rig, double time_s)
{
    for (long left = lround(time_s / CONTROL_PERIOD_S); left > 0; left--) {
        for (size_t i = 0; i < COUNT_OF(rig->gpus); i++) {
            rig->gpus[i].clock_mhz = held_mhz(rig);
            rig->gpus[i].memory_util_pct =
                round(rig->memory_util_pct * pow(held_mhz(rig) / TOP_MHZ, rig->following));
        }
        decide(rig);
    }
    return rig->last;
}

static struct rig *decoding_rig(enum governor_mode mode)
{
    struct rig *rig = profiled_rig(mode, NULL, 0);
    assert_true(run(rig, 20).clock_mhz < 0.9 * TOP_MHZ);
    return rig;
}

static void assert_default(struct decision decision, const char *reason)
{
    assert_string_equal(decision.reason, reason);
    assert_true(isnan(decision.clock_mhz));
}

TEST(decode_gets_a_lower_clock_after_a_wait_and_keeps_it)
{
    double clocks_mhz[MODE_PREDICTIVE + 1];
    EACH_MODE(mode)
    {
        AUTO(drop_rig) struct rig *rig = profiled_rig(mode, NULL, 0);
        assert_default(run(rig, 1), "settling");
        struct decision decision = run(rig, 20);
        assert_int_equal(decision.regime, REGIME_MEMORY_BOUND);
        assert_string_equal(decision.reason, "memory-bound");
        clocks_mhz[mode] = decision.clock_mhz;
        rig->changes = 0;
        for (int i = 0; i < 300; i++) {
            rig->memory_util_pct = i % 2 ? 46 : 53;
            run(rig, 0.2);
        }
        assert_true(rig->changes <= 6);
    }
    assert_near(clocks_mhz[MODE_CONSERVATIVE] / TOP_MHZ, 0.83, 0.04);
    assert_near(clocks_mhz[MODE_STANDARD] / TOP_MHZ, 0.6, 0.05);
    /* With no histograms there is nothing to check a plan against. */
    assert_near(clocks_mhz[MODE_PREDICTIVE], clocks_mhz[MODE_STANDARD], 0);
}

TEST(a_late_period_does_not_pass_the_lock_off_as_the_default_clock)
{
    EACH_MODE(mode)
    {
        AUTO(drop_rig) struct rig *rig = decoding_rig(mode);
        double clock_mhz = run(rig, 20).clock_mhz;
        for (int i = 0; i < 3; i++) {
            rig->signals.now_s += 0.6; /* as when the driver is slow to change the clock */
            assert_near(run(rig, 10).clock_mhz, clock_mhz, 0);
        }
    }
}

TEST(each_fault_gives_the_default_clock_at_once_and_the_way_back_is_slow)
{
#define FAULT(field, value, reason)                                                                \
    {                                                                                              \
        offsetof(struct rig, field), value, reason                                                 \
    }
    static const struct {
        size_t offset;
        double value;
        const char *reason;
    } faults[] = {
        FAULT(gpus[1].age_s, 0.6, "stale-telemetry"),
        FAULT(gpus[0].age_s, NAN, "stale-telemetry"),
        FAULT(gpus[1].util_pct, NAN, "ambiguous-telemetry"),
        FAULT(gpus[1].util_pct, 101, "ambiguous-telemetry"),
        FAULT(gpus[0].memory_util_pct, -1, "ambiguous-telemetry"),
        FAULT(gpus[0].clock_mhz, 0, "ambiguous-telemetry"),
        FAULT(gpus[0].clock_mhz, INFINITY, "ambiguous-telemetry"),
        FAULT(gpus[1].memory_util_pct, 15, "compute-bound"),
        FAULT(engine.age_s, 2, "metrics-lost"),
        FAULT(engine.age_s, NAN, "metrics-lost"),
        FAULT(engine.waiting, NAN, "ambiguous-metrics"),
        FAULT(engine.waiting, 1, "latency-pressure"),
        FAULT(engine.kv_usage, 0.95, "latency-pressure"),
    };
    EACH_MODE(mode)
    {
        for (size_t i = 0; i < COUNT_OF(faults); i++) {
            AUTO(drop_rig) struct rig *rig = decoding_rig(mode);
            double *field = (double *)((char *)rig + faults[i].offset), sound = *field;
            *field = faults[i].value;
            assert_default(decide(rig), faults[i].reason);
            *field = sound;
            assert_default(run(rig, 0.3), "settling");
            assert_true(run(rig, 3).clock_mhz < TOP_MHZ);
        }
    }
}

TEST(heat_a_restart_and_a_break_in_time_give_the_default_clock)
{
    EACH_MODE(mode)
    {
        AUTO(drop_rig) struct rig *rig = decoding_rig(mode);
        rig->gpus[1].distressed = true;
        assert_default(decide(rig), "distressed");
        rig->gpus[1].distressed = false;
        rig->engine.output_tokens = 1000;
        for (int jump_s = -5; jump_s <= 5; jump_s += 10) {
            assert_true(run(rig, 10).clock_mhz < TOP_MHZ);
            rig->signals.now_s += jump_s;
            assert_default(decide(rig), "settling");
        }
        assert_true(run(rig, 10).clock_mhz < TOP_MHZ);
        rig->engine.output_tokens = 3;
        assert_default(decide(rig), "engine-restarted");
        rig->signals.gpu_count = 0;
        assert_default(decide(rig), "ambiguous-telemetry");
    }
}

TEST(only_predictive_needs_an_engine)
{
    EACH_MODE(mode)
    {
        AUTO(drop_rig) struct rig *rig = profiled_rig(mode, NULL, 0);
        rig->signals.engine = NULL;
        assert_string_equal(run(rig, 5).reason,
                            mode == MODE_PREDICTIVE ? "metrics-lost" : "memory-bound");
    }
}

TEST(late_tokens_are_pressure_but_old_ones_are_not)
{
    for (int gaps = 0; gaps < 2; gaps++) {
        for (size_t buckets = 0; buckets <= 2; buckets += 2) {
            AUTO(drop_rig) struct rig *rig = profiled_rig(MODE_STANDARD, NULL, 0);
            struct latency_histogram *histogram = gaps ? &rig->engine.token_gap : &rig->engine.ttft;
            *histogram = (struct latency_histogram){500, 9000, buckets, {0.05, 2.5}, {1, 2}};
            assert_true(run(rig, 5).clock_mhz < TOP_MHZ);
            histogram->count += 10;
            histogram->sum_s += 30;
            assert_default(decide(rig), "latency-pressure");
            assert_true(run(rig, 10).clock_mhz < TOP_MHZ);
        }
    }
}

TEST(a_tenth_of_requests_late_is_pressure_but_a_tenth_of_gaps_is_not)
{
    for (int means = 0; means < 2; means++) {
        AUTO(drop_rig) struct rig *rig = profiled_rig(MODE_STANDARD, NULL, 0);
        rig->engine.gaps_are_means = means;
        rig->engine.token_gap = (struct latency_histogram){0, 0, 2, {0.05, 2.5}, {0, 0}};
        assert_true(run(rig, 5).clock_mhz < TOP_MHZ);
        rig->engine.token_gap = (struct latency_histogram){100, 31, 2, {0.05, 2.5}, {90, 90}};
        assert_string_equal(decide(rig).reason, means ? "latency-pressure" : "memory-bound");
    }
}

TEST(the_bucket_that_straddles_a_limit_is_not_counted_as_late)
{
    struct latency_histogram histogram = {10, 5, 3, {0.25, 0.5, 1}, {4, 7, 9}};
    assert_near(histogram_count_above(&histogram, 0.3), 3, 0);
    assert_near(histogram_count_above(&histogram, 0.5), 3, 0);
    assert_true(isnan(histogram_count_above(&histogram, 2)));
}

TEST(tensor_cores_show_compute_that_memory_use_hides)
{
    AUTO(drop_rig) struct rig *rig = decoding_rig(MODE_STANDARD);
    rig->gpus[0].sm_active_pct = rig->gpus[1].sm_active_pct = 90;
    rig->gpus[0].tensor_active_pct = rig->gpus[1].tensor_active_pct = 5;
    assert_string_equal(run(rig, 2).reason, "memory-bound");
    rig->gpus[1].tensor_active_pct = 70;
    assert_default(decide(rig), "compute-bound");
}

TEST(prompts_with_pauses_between_them_are_compute_bound_and_no_work_is_idle)
{
    EACH_MODE(mode)
    {
        AUTO(drop_rig) struct rig *rig = decoding_rig(mode);
        rig->gpus[0].util_pct = rig->gpus[1].util_pct = 60;
        rig->memory_util_pct = 9;
        assert_default(run(rig, 10), "compute-bound");
        rig->gpus[0].util_pct = rig->gpus[1].util_pct = rig->memory_util_pct = 0;
        assert_int_equal(run(rig, 20).regime, REGIME_IDLE);
        assert_true(rig->last.clock_mhz < TOP_MHZ);
    }
}

TEST(decode_with_pauses_is_believed_only_on_the_engine_s_word)
{
    AUTO(drop_rig) struct rig *rig = decoding_rig(MODE_STANDARD);
    rig->gpus[0].util_pct = rig->gpus[1].util_pct = 50;
    rig->memory_util_pct = 26;
    assert_default(run(rig, 10), "compute-bound");
    rig->engine.tokens_lag = true;
    for (int i = 0; i < 10; i++) {
        rig->engine.prompt_tokens += 1000;
        rig->engine.output_tokens += 200;
        run(rig, 1);
    }
    assert_string_equal(rig->last.reason, "memory-bound");
}

TEST(decode_that_follows_the_clock_is_noticed_and_retried_ever_more_rarely)
{
    EACH_MODE(mode)
    {
        for (int starts_idle = 0; starts_idle < 2; starts_idle++) {
            AUTO(drop_rig) struct rig *rig = profiled_rig(mode, NULL, 0);
            rig->following = 0.7;
            rig->gpus[0].util_pct = rig->gpus[1].util_pct = rig->memory_util_pct = 0;
            run(rig, 30 * starts_idle);
            rig->gpus[0].util_pct = rig->gpus[1].util_pct = 100;
            rig->memory_util_pct = 52;
            assert_default(run(rig, 10), "decode-follows-clock");
            rig->changes = 0;
            run(rig, 600);
            assert_int_equal(rig->changes, 4); /* two trials */
        }
        AUTO(drop_rig) struct rig *rig = profiled_rig(mode, NULL, 0);
        rig->following = 0.25;
        assert_string_equal(run(rig, 20).reason, "memory-bound");
    }
}

TEST(a_profile_sets_the_floor_or_forbids_a_lock)
{
    static const struct clock_trait flat[] = {{600, 0.8, 0.4, 200, 280},
                                              {900, 0.96, 0.6, 250, 370},
                                              {1200, 0.98, 0.8, 300, 500},
                                              {1980, 1, 1, 450, 700}};
    static const struct clock_trait steep[] = {{1200, 0.68, 0.6, 250, 280}, {1980, 1, 1, 350, 350}};
    AUTO(drop_rig) struct rig *gentle = profiled_rig(MODE_CONSERVATIVE, flat, COUNT_OF(flat));
    assert_near(run(gentle, 20).clock_mhz, 1050, 15);
    AUTO(drop_rig) struct rig *usual = profiled_rig(MODE_STANDARD, flat, COUNT_OF(flat));
    assert_near(run(usual, 20).clock_mhz, 795, 15);
    EACH_MODE(mode)
    {
        AUTO(drop_rig) struct rig *rig = profiled_rig(mode, steep, COUNT_OF(steep));
        assert_default(run(rig, 20), "decode-follows-clock");
        assert_int_equal(rig->changes, 0);
    }
}

TEST(few_clocks_or_a_ceiling_under_the_card_s_own_clock_still_give_a_lock)
{
    static const double clocks_mhz[] = {1200, 1500, 1980};
    for (size_t count = 0; count <= COUNT_OF(clocks_mhz); count++) {
        AUTO(drop_rig) struct rig *rig = profiled_rig(MODE_STANDARD, NULL, 0);
        drop_policy(&rig->policy);
        rig->policy =
            policy_new(&(struct policy_config){MODE_STANDARD, clocks_mhz, count, 2, 0.1, NULL, 0});
        if (count < 2)
            assert_default(run(rig, 20), count ? "high-load" : "ambiguous-telemetry");
        else
            assert_near(run(rig, 20).clock_mhz, 1200, 0);
    }
}

TEST(decisions_that_are_not_carried_out_stay_steady)
{
    AUTO(drop_rig) struct rig *rig = profiled_rig(MODE_STANDARD, NULL, 0);
    size_t lowered = 0, ticks = 12000;
    for (size_t i = 0; i < ticks; i++)
        lowered += decide(rig).clock_mhz < 0.7 * TOP_MHZ;
    assert_true(lowered > ticks * 9 / 10);
}

RUN_TESTS(CASE(decode_gets_a_lower_clock_after_a_wait_and_keeps_it),
          CASE(each_fault_gives_the_default_clock_at_once_and_the_way_back_is_slow),
          CASE(heat_a_restart_and_a_break_in_time_give_the_default_clock),
          CASE(only_predictive_needs_an_engine),
          CASE(late_tokens_are_pressure_but_old_ones_are_not),
          CASE(a_tenth_of_requests_late_is_pressure_but_a_tenth_of_gaps_is_not),
          CASE(the_bucket_that_straddles_a_limit_is_not_counted_as_late),
          CASE(tensor_cores_show_compute_that_memory_use_hides),
          CASE(prompts_with_pauses_between_them_are_compute_bound_and_no_work_is_idle),
          CASE(decode_with_pauses_is_believed_only_on_the_engine_s_word),
          CASE(decode_that_follows_the_clock_is_noticed_and_retried_ever_more_rarely),
          CASE(a_late_period_does_not_pass_the_lock_off_as_the_default_clock),
          CASE(a_profile_sets_the_floor_or_forbids_a_lock),
          CASE(few_clocks_or_a_ceiling_under_the_card_s_own_clock_still_give_a_lock),
          CASE(decisions_that_are_not_carried_out_stay_steady))
