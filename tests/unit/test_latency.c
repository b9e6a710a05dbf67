#include "base/clock.h"
#include "serving/latency.h"
#include "serving/load_arrivals.h"
#include "support.h"

enum { COUNT = 200 };

struct run {
    struct load_step step;
    struct exchange items[COUNT];
    struct load_result result;
    char *warnings;
};

static void drop_run(struct run *run)
{
    drop_load_result(&run->result);
    free(run->warnings);
}

/* Ten a second for 20 s. The i-th waits i + 1 ms, and gets 11 tokens 2 ms apart in 3 chunks. */
static struct run make_run(void)
{
    struct run run = {.step = {.kind = LOAD_RATE, .ttft_limit_s = 1, .tpot_limit_s = 0.01}};
    for (int i = 0; i < COUNT; i++) {
        double due_s = i / 10.0;
        double first_s = due_s + (i + 1) / 1000.0;
        run.items[i] = (struct exchange){.due_s = due_s,
                                         .sent_s = due_s,
                                         .first_s = first_s,
                                         .last_s = first_s + 0.02,
                                         .ended_s = first_s + 0.03,
                                         .chunks = 3,
                                         .chunks_in_window = first_s < 20 ? 3 : 0,
                                         .asked_prompt_tokens = 50,
                                         .asked_output_tokens = 11,
                                         .prompt_tokens = 50,
                                         .output_tokens = 11,
                                         .cached_tokens = NAN};
    }
    return run;
}

static const struct load_result *sum_up(struct run *run, size_t count)
{
    drop_run(run);
    run->result.window_s = 20;
    latency_sum_up(run->items, count, &run->step, &run->result);
    run->warnings = strlist_join(&run->result.warnings, "\n");
    return &run->result;
}

TEST(the_figures_are_those_worked_out_by_hand)
{
    AUTO(drop_run) struct run run = make_run();
    const struct load_result *result = sum_up(&run, COUNT);
    assert_near(result->ttft.p50_s, 0.100, 1e-9);
    assert_near(result->ttft.p90_s, 0.180, 1e-9);
    assert_near(result->ttft.p99_s, 0.198, 1e-9);
    assert_near(result->tpot.p99_s, 0.002, 1e-9);
    assert_near(result->offered_per_s, 10, 1e-9);
    assert_near(result->requests_per_s, 198 / 20.0, 1e-9);
    assert_near(result->output_tokens_per_s, 199 * 11 / 20.0, 1e-9);
    assert_near(result->prompt_tokens_per_s, 199 * 50 / 20.0, 1e-9);
    assert_int_equal(result->verdict, LOAD_WITHIN);
    assert_string_equal(run.warnings, "");
}

TEST(a_failure_is_the_slowest_request_and_gives_no_tokens)
{
    AUTO(drop_run) struct run run = make_run();
    run.items[0].fate = run.items[1].fate = EXCHANGE_FAILED;
    assert_int_equal(sum_up(&run, COUNT)->verdict, LOAD_WITHIN);
    assert_near(run.result.ttft.p99_s, 0.2, 1e-9);
    run.items[2].fate = EXCHANGE_FAILED;
    assert_int_equal(sum_up(&run, COUNT)->verdict, LOAD_BEYOND);
    assert_true(isnan(run.result.ttft.p99_s) && isnan(run.result.tpot.p99_s));
    assert_int_equal(run.result.late, 3);
    assert_near(run.result.output_tokens_per_s, 196 * 11 / 20.0, 1e-9);
}

TEST(each_limit_has_its_own_one_percent)
{
    AUTO(drop_run) struct run run = make_run();
    run.step.ttft_limit_s = 0.1985;
    run.items[0].last_s += 1;
    run.items[1].last_s += 1;
    assert_int_equal(sum_up(&run, COUNT)->verdict, LOAD_WITHIN);
    assert_int_equal(run.result.late, 4);
    assert_contains(run.warnings, "still growing");
    run.items[2].last_s += 1;
    assert_int_equal(sum_up(&run, COUNT)->verdict, LOAD_BEYOND);
}

TEST(too_few_requests_prove_nothing)
{
    AUTO(drop_run) struct run run = make_run();
    assert_int_equal(sum_up(&run, 100)->verdict, LOAD_WITHIN);
    assert_int_equal(sum_up(&run, 99)->verdict, LOAD_UNKNOWN);
    assert_true(isnan(run.result.ttft.p99_s) && isnan(sum_up(&run, 9)->ttft.p90_s));
    assert_true(isnan(sum_up(&run, 0)->ttft.p50_s) && isnan(run.result.mean_output_tokens));
}

TEST(a_client_that_sends_late_gives_no_verdict)
{
    AUTO(drop_run) struct run run = make_run();
    for (int i = 190; i < COUNT; i++)
        run.items[i].sent_s += 0.15;
    assert_int_equal(sum_up(&run, COUNT)->verdict, LOAD_UNKNOWN);
    assert_true(run.result.client_bound);
    assert_near(run.result.ttft.p99_s, 0.198, 1e-9);
}

TEST(a_client_that_never_waits_gives_no_verdict)
{
    struct run made = make_run();
    AUTO(drop_load_result) struct load_result result = {.window_s = 20, .client_busy_pct = 95};
    latency_sum_up(made.items, COUNT, &made.step, &result);
    assert_true(result.client_bound);
    assert_int_equal(result.verdict, LOAD_UNKNOWN);
}

TEST(an_answer_in_one_piece_has_no_tpot)
{
    AUTO(drop_run) struct run run = make_run();
    for (int i = 0; i < COUNT; i++)
        run.items[i].last_s = run.items[i].first_s + (i % 2) * 30e-6;
    assert_int_equal(sum_up(&run, COUNT)->verdict, LOAD_UNKNOWN);
    assert_true(isnan(run.result.tpot.p50_s));
    assert_contains(run.warnings, "one piece");
    for (int i = 0; i < COUNT; i++)
        run.items[i].output_tokens = run.items[i].asked_output_tokens = 1;
    assert_int_equal(sum_up(&run, COUNT)->verdict, LOAD_WITHIN);
}

TEST(a_warm_up_shorter_than_an_answer_is_doubted)
{
    AUTO(drop_run) struct run run = make_run();
    for (int i = 0; i < COUNT; i++)
        run.items[i].last_s = run.items[i].first_s + 12;
    run.step.warm_up_ns = 9 * NS_PER_S;
    sum_up(&run, COUNT);
    assert_contains(run.warnings, "--warm-up");
    run.step.warm_up_ns = 11 * NS_PER_S;
    sum_up(&run, COUNT);
    assert_string_equal(run.warnings, "");
}

TEST(a_user_stuck_since_the_warm_up_counts)
{
    AUTO(drop_run) struct run run = make_run();
    run.items[0] = (struct exchange){-1, -1, NAN, NAN, 30, .fate = EXCHANGE_FAILED};
    run.items[1] = (struct exchange){-1, -1, NAN, NAN, -0.5, .fate = EXCHANGE_FAILED};
    assert_int_equal(sum_up(&run, COUNT)->failed, 0);
    run.step.kind = LOAD_CONCURRENCY;
    assert_int_equal(sum_up(&run, COUNT)->failed, 1);
}

TEST(a_request_that_is_cut_off_is_late_only_past_the_limit)
{
    AUTO(drop_run) struct run run = make_run();
    run.items[0] = (struct exchange){18, 18, NAN, NAN, 20, .fate = EXCHANGE_CUT_OFF};
    run.items[1] = (struct exchange){19.5, 19.5, NAN, NAN, 20, .fate = EXCHANGE_CUT_OFF};
    assert_int_equal(sum_up(&run, COUNT)->late, 1);
    assert_int_equal(run.result.unfinished, 1);
    assert_int_equal(run.result.requests, COUNT - 1);
}

TEST(capacity_is_below_the_first_miss)
{
    struct load_result steps[] = {{.verdict = LOAD_UNKNOWN},
                                  {.verdict = LOAD_WITHIN},
                                  {.verdict = LOAD_BEYOND},
                                  {.verdict = LOAD_WITHIN}};
    assert_ptr_equal(load_capacity(steps, 4).within, &steps[1]);
    assert_ptr_equal(load_capacity(steps, 4).beyond, &steps[2]);
    assert_null(load_capacity(steps, 2).beyond);
    assert_null(load_capacity(steps + 2, 2).within);
}

TEST(random_gaps_are_exponential)
{
    struct load_step step = {.kind = LOAD_RATE, .level = 50, .seed = 7};
    struct load_arrivals arrivals = {.step = &step};
    double last_s = 0;
    double long_gaps = 0;
    for (int i = 0; i < 100000; i++) {
        double at_s = load_arrivals_next(&arrivals).arrival_s;
        long_gaps += at_s - last_s > 2.0 / 50;
        last_s = at_s;
    }
    assert_near(100000 / last_s, 50, 0.5);
    assert_near(long_gaps / 100000, exp(-2), 0.004);
}

TEST(a_replay_keeps_its_rate_from_lap_to_lap)
{
    struct request items[] = {{0, 10, 1}, {1, 20, 2}, {4, 30, 3}};
    struct requests trace = {.items = items, .count = 3};
    struct load_step step = {.kind = LOAD_REPLAY, .level = 2, .trace = &trace};
    struct load_arrivals arrivals = {.step = &step};
    static const double expected_s[] = {0, 0.5, 2, 3, 3.5, 5, 6};
    for (size_t i = 0; i < COUNT_OF(expected_s); i++) {
        struct request request = load_arrivals_next(&arrivals);
        assert_near(request.arrival_s, expected_s[i], 1e-12);
        assert_int_equal(request.prompt_tokens, items[i % 3].prompt_tokens);
    }
}

RUN_TESTS(CASE(the_figures_are_those_worked_out_by_hand),
          CASE(a_failure_is_the_slowest_request_and_gives_no_tokens),
          CASE(each_limit_has_its_own_one_percent), CASE(too_few_requests_prove_nothing),
          CASE(a_client_that_sends_late_gives_no_verdict), CASE(an_answer_in_one_piece_has_no_tpot),
          CASE(a_client_that_never_waits_gives_no_verdict),
          CASE(a_warm_up_shorter_than_an_answer_is_doubted),
          CASE(a_user_stuck_since_the_warm_up_counts),
          CASE(a_request_that_is_cut_off_is_late_only_past_the_limit),
          CASE(capacity_is_below_the_first_miss), CASE(random_gaps_are_exponential),
          CASE(a_replay_keeps_its_rate_from_lap_to_lap))
