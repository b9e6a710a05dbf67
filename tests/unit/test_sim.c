/* The simulator, on a card whose costs can be worked out by hand. */
#include "governor/policy.h"
#include "serving/sim.h"
#include "support.h"

enum { TICKS_MOST = 400 };

/* At 1000 MHz a step takes 10 ms, and 0.1 ms more for each prompt token. It draws 100 W when idle
 * and 300 W when busy. Memory takes no time, so half the clock is half the speed, at 200 W. */
static struct card plain_card(void)
{
    return (struct card){.terms = {[TERM_PASS_MCYCLES] = 10,
                                   [TERM_PROMPT_MCYCLES] = 0.1,
                                   [TERM_IDLE_W] = 100,
                                   [TERM_BUSY_W_PER_GHZ] = 200},
                         .clocks_mhz = {250, 500, 750, 1000},
                         .clock_count = 4,
                         .boost_mhz = 1000,
                         .power_limit_w = 400,
                         .gpu_count = 1,
                         .kv_tokens = 1e6,
                         .decode_memory_util_pct = 50,
                         .prefill_memory_util_pct = 15};
}

static struct sim_setup setup_for(const struct card *card, const struct request *requests,
                                  size_t count)
{
    return (struct sim_setup){.card = card,
                              .traffic = {requests, count, 1, 0},
                              .ttft_limit_s = 1,
                              .tpot_limit_s = 1,
                              .locked_mhz = NAN};
}

/* A controller that keeps what it was shown, and asks for one clock. */
struct watcher {
    double wanted_mhz;
    size_t ticks;
    struct gpu_signals gpus[TICKS_MOST];
    struct engine_signals engines[TICKS_MOST];
    bool saw_engine;
};

static double watch(void *context, const struct signals *signals)
{
    struct watcher *watcher = context;
    size_t tick = ++watcher->ticks;
    assert_near(signals->now_s, (double)tick * CONTROL_PERIOD_S, 1e-9);
    assert_true(tick < TICKS_MOST);
    watcher->gpus[tick] = signals->gpus[0];
    watcher->saw_engine = signals->engine != NULL;
    if (signals->engine)
        watcher->engines[tick] = *signals->engine;
    return watcher->wanted_mhz;
}

static struct watcher *attach(struct sim_setup *setup, double wanted_mhz, bool watches_engine)
{
    struct watcher *watcher = xcalloc(1, sizeof *watcher);
    watcher->wanted_mhz = wanted_mhz;
    setup->controller = (struct sim_controller){watch, watcher, watches_engine};
    return watcher;
}

TEST(time_and_energy_add_up)
{
    struct card card = plain_card();
    card.gpu_count = 2;
    const struct request requests[] = {{7, 100, 11}, {9, 100, 11}};
    struct sim_setup setup = setup_for(&card, requests, 2);
    setup.traffic.speed = 2;
    struct sim_result result = sim_run(&setup);
    assert_near(result.ttft_p99_s, 0.02, 1e-9);
    assert_near(result.tpot_p50_s, 0.01, 1e-9);
    assert_near(result.elapsed_s, 1.12, 1e-9);
    assert_near(result.energy_j, 2 * (100 * 1.12 + 200 * 0.24), 1e-6);
    assert_near(result.prompt_tokens, 200, 0);
    assert_near(result.output_tokens, 22, 0);
    setup.locked_mhz = 600; /* not on offer */
    result = sim_run(&setup);
    assert_near(result.mean_clock_mhz, 500, 1e-6);
    assert_near(result.tpot_p50_s, 0.02, 1e-9);
    assert_near(result.energy_j, 2 * (100 * 1.24 + 100 * 0.48), 1e-6);
}

TEST(a_long_prompt_goes_in_chunks_and_slows_the_other_reply)
{
    struct card card = plain_card();
    const struct request requests[] = {{0, 100, 11}, {0.015, 4094, 1}};
    struct sim_setup setup = setup_for(&card, requests, 2);
    setup.tpot_limit_s = 0.05;
    struct sim_result result = sim_run(&setup);
    assert_near(result.ttft_p99_s, 0.005 + 2 * 0.2147, 1e-9);
    assert_near(result.tpot_p99_s, (0.1 + 0.4094) / 10, 1e-9);
    assert_near(result.late_pct, 50, 0);
    assert_false(result.within_limits);
}

TEST(requests_wait_for_room_in_the_cache_and_the_batch)
{
    struct card card = plain_card();
    struct request requests[STEP_STREAMS_MOST + 1];
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        requests[i] = (struct request){0, 1, 100};
    struct sim_setup setup = setup_for(&card, requests, STEP_STREAMS_MOST);
    assert_near(sim_run(&setup).elapsed_s, 1.0256, 1e-9);
    setup.traffic.count++;
    assert_near(sim_run(&setup).elapsed_s, 1.0256 + 1.0001, 1e-9);
    setup.traffic.count = 4;
    card.kv_tokens = 202;
    assert_near(sim_run(&setup).elapsed_s, 2 * 1.0002, 1e-9);
    setup.traffic.concurrency = 1;
    assert_near(sim_run(&setup).elapsed_s, 4 * 1.0001, 1e-9);
}

TEST(the_power_limit_holds_the_clock_down)
{
    struct card card = plain_card();
    card.power_limit_w = 225;
    const struct request request = {0, 1, 500};
    struct sim_setup setup = setup_for(&card, &request, 1);
    AUTO(drop_memory) struct watcher *watcher = attach(&setup, NAN, false);
    struct sim_result result = sim_run(&setup);
    assert_near(result.energy_j / result.elapsed_s, 224.5, 0.5);
    assert_near(result.mean_clock_mhz, 625, 3);
    assert_true(watcher->gpus[40].power_capped);
    assert_near(watcher->gpus[40].power_limit_w, 225, 0);
}

TEST(a_clock_change_takes_its_time)
{
    struct card card = plain_card();
    const struct request request = {0, 1, 100};
    struct sim_setup setup = setup_for(&card, &request, 1);
    setup.clock_change_s = 0.32;
    AUTO(drop_memory) struct watcher *watcher = attach(&setup, 500, false);
    struct sim_result result = sim_run(&setup);
    assert_near(result.elapsed_s, 0.37 + 2 * (1.0001 - 0.37), 1e-9);
    assert_int_equal(result.clock_changes, 1);
    /* The change ends before tick 8, and shows a tick later. */
    assert_near(watcher->gpus[8].clock_mhz, 1000, 0);
    assert_near(watcher->gpus[9].clock_mhz, 500, 0);
    assert_false(watcher->saw_engine);
}

TEST(drawn_changes_span_their_range_and_repeat)
{
    struct card card = plain_card();
    const struct request request = {0, 1, 100};
    struct sim_setup setup = setup_for(&card, &request, 1);
    AUTO(drop_memory) struct watcher *watcher = attach(&setup, 500, false);
    double least_s = INFINITY, most_s = 0;
    for (setup.seed = 0; setup.seed < 300; setup.seed++) {
        watcher->ticks = 0;
        double elapsed_s = sim_run(&setup).elapsed_s;
        watcher->ticks = 0;
        assert_true(sim_run(&setup).elapsed_s == elapsed_s);
        double change_s = 2 * 1.0001 - elapsed_s - CONTROL_PERIOD_S;
        least_s = fmin(least_s, change_s);
        most_s = fmax(most_s, change_s);
    }
    assert_near(least_s, 0.0055, 0.0005);
    assert_near(most_s, 0.475, 0.025);
}

/* Idle until 4 s, which is tick 80, and then busy for 3 s. */
static const struct request burst[] = {{0, 1, 1}, {4, 1, 300}};

TEST(telemetry_is_late_and_coarse)
{
    struct card card = plain_card();
    struct sim_setup setup = setup_for(&card, burst, 2);
    AUTO(drop_memory) struct watcher *watcher = attach(&setup, NAN, false);
    sim_run(&setup);
    const struct gpu_signals *gpus = watcher->gpus;
    assert_true(isnan(gpus[1].util_pct) && isnan(gpus[1].power_w));
    assert_near(gpus[84].util_pct, 0, 0);
    assert_near(gpus[85].util_pct, 100, 0);
    assert_near(gpus[85].memory_util_pct, 50, 0);
    assert_near(gpus[80].power_w, 100, 1e-6);
    assert_near(gpus[91].power_w, 200, 1e-6);
    assert_near(gpus[100].power_w, 300, 1e-6);
    assert_true(isnan(gpus[100].sm_active_pct) && isnan(gpus[100].tensor_active_pct) &&
                isnan(gpus[100].dram_bandwidth_pct));
}

TEST(gpm_tells_prefill_from_decode)
{
    struct card card = plain_card();
    card.gpm = true;
    const struct request request = {0, 20480, 200};
    struct sim_setup setup = setup_for(&card, &request, 1);
    AUTO(drop_memory) struct watcher *watcher = attach(&setup, NAN, false);
    sim_run(&setup);
    assert_true(watcher->gpus[30].tensor_active_pct > 60 &&
                watcher->gpus[70].tensor_active_pct < 2);
    assert_near(watcher->gpus[30].dram_bandwidth_pct, 15, 0.1);
    /* Reading so long a context adds a fifth to the weights. */
    assert_near(watcher->gpus[70].dram_bandwidth_pct, 60, 0.5);
}

static struct engine_signals metrics_in_burst(enum sim_engine engine)
{
    struct card card = plain_card();
    struct sim_setup setup = setup_for(&card, burst, 2);
    setup.engine = engine;
    AUTO(drop_memory) struct watcher *watcher = attach(&setup, NAN, true);
    sim_run(&setup);
    return watcher->engines[103];
}

TEST(each_engine_shows_only_its_own_metrics)
{
    struct engine_signals vllm = metrics_in_burst(SIM_VLLM);
    assert_near(vllm.age_s, 0.1, 1e-9);
    assert_near(vllm.running, 1, 0);
    assert_near(vllm.output_tokens, 100, 0); /* as at 5 s, though it is 5.15 s */
    assert_near(vllm.ttft.count, 2, 0);
    assert_near(vllm.token_gap.count, 98, 0);
    assert_near(vllm.token_gap.cumulative[vllm.token_gap.bucket_count - 1], 98, 0);
    assert_false(vllm.tokens_lag);

    struct engine_signals sglang = metrics_in_burst(SIM_SGLANG);
    assert_true(sglang.tokens_lag && sglang.output_tokens == 1 && sglang.token_gap.count == 98);
    assert_true(sglang.kv_usage > 0 && sglang.kv_usage < vllm.kv_usage); /* some steps old */
    struct engine_signals tgi = metrics_in_burst(SIM_TGI);
    assert_true(isnan(tgi.ttft.count) && isnan(tgi.kv_usage) && tgi.token_gap.count == 0);
    struct engine_signals llama = metrics_in_burst(SIM_LLAMA_CPP);
    assert_true(isnan(llama.ttft.count) && isnan(llama.token_gap.count) && llama.running == 1);
}

RUN_TESTS(CASE(time_and_energy_add_up),
          CASE(a_long_prompt_goes_in_chunks_and_slows_the_other_reply),
          CASE(requests_wait_for_room_in_the_cache_and_the_batch),
          CASE(the_power_limit_holds_the_clock_down), CASE(a_clock_change_takes_its_time),
          CASE(drawn_changes_span_their_range_and_repeat), CASE(telemetry_is_late_and_coarse),
          CASE(gpm_tells_prefill_from_decode), CASE(each_engine_shows_only_its_own_metrics))
