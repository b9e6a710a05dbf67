#include "serving/sim_telemetry.h"

#include <math.h>
#include <string.h>

#include "governor/policy.h"

/* In control periods. Utilisation is thus 250 ms behind on average, as recorded on an A100. */
enum {
    POWER_WINDOW = 20,
    POWER_REFRESH = 2,
    UTIL_WINDOW = 4,
    UTIL_DELAY = 1,
    GPM_WINDOW = 4,
    SCRAPE_INTERVAL = 5,
};
/* While a kernel runs, and while it multiplies matrices. */
#define SM_ACTIVE_SHARE 0.85
#define TENSOR_ACTIVE_SHARE 0.7

/* vLLM's. */
static const double ttft_buckets_s[] = {0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1,
                                        0.25,  0.5,   0.75, 1,    2.5,  5,    7.5,  10,
                                        20,    40,    80,   160,  640,  2560};
static const double gap_buckets_s[] = {0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5,
                                       0.75, 1,     2.5,  5,     7.5, 10,   20,  40,  80};

static struct engine_signals shown_metrics(const struct sim_telemetry *telemetry)
{
    static const struct latency_histogram none = {.count = NAN, .sum_s = NAN};
    struct engine_signals shown = telemetry->engine;
    if (telemetry->kind == SIM_VLLM)
        return shown;
    shown.tokens_lag = true;
    shown.prompt_tokens = telemetry->ended_prompt_tokens;
    shown.output_tokens = telemetry->ended_output_tokens;
    if (telemetry->kind == SIM_SGLANG)
        return shown;
    shown.kv_usage = NAN;
    shown.ttft = none;
    shown.token_gap = telemetry->kind == SIM_TGI ? telemetry->ended_tpot : none;
    shown.gaps_are_means = telemetry->kind == SIM_TGI;
    return shown;
}

void sim_telemetry_start(struct sim_telemetry *telemetry, const struct card *card,
                         enum sim_engine kind)
{
    *telemetry = (struct sim_telemetry){
        .card = card, .kind = kind, .last_clock_mhz = NAN, .scraped_at_s = NAN};
    struct step decode = {.streams = 1}, prefill = {.prompt_tokens = STEP_TOKENS_MOST};
    double decode_s = card_step_within(card, &decode, card->boost_mhz, 0).time_s;
    double prefill_s = card_step_within(card, &prefill, card->boost_mhz, 0).time_s;
    telemetry->memory_s_per_pass = decode_s * card->decode_memory_util_pct / 100;
    telemetry->memory_s_per_prompt_token =
        fmax(0, prefill_s * card->prefill_memory_util_pct / 100 - telemetry->memory_s_per_pass) /
        STEP_TOKENS_MOST;
    telemetry->gpus[0] = (struct gpu_signals){
        .power_w = NAN,
        .power_limit_w = isfinite(card->power_limit_w) ? card->power_limit_w : NAN,
        .util_pct = NAN,
        .memory_util_pct = NAN,
        .sm_active_pct = NAN,
        .tensor_active_pct = NAN,
        .dram_bandwidth_pct = NAN};
    struct engine_signals *engine = &telemetry->engine;
    engine->ttft.bucket_count = COUNT_OF(ttft_buckets_s);
    memcpy(engine->ttft.upper_s, ttft_buckets_s, sizeof ttft_buckets_s);
    engine->token_gap.bucket_count = COUNT_OF(gap_buckets_s);
    memcpy(engine->token_gap.upper_s, gap_buckets_s, sizeof gap_buckets_s);
    telemetry->ended_tpot = engine->token_gap;
    telemetry->in_transit = shown_metrics(telemetry);
}

void sim_telemetry_add(struct sim_telemetry *telemetry, const struct step *step,
                       struct step_cost cost, double span_s)
{
    struct sim_activity *activity = &telemetry->activity;
    activity->energy_j += cost.power_w * span_s;
    if (!step)
        return;
    double memory_s = step_passes(step) * telemetry->memory_s_per_pass +
                      step->prompt_tokens * telemetry->memory_s_per_prompt_token;
    double matrix_s = (step->streams + step->prompt_tokens) *
                      telemetry->card->terms[TERM_PROMPT_MCYCLES] / cost.clock_mhz;
    activity->busy_s += span_s;
    activity->sm_s += span_s * SM_ACTIVE_SHARE;
    activity->memory_s += span_s * fmin(1, memory_s / cost.time_s);
    activity->tensor_s += span_s * fmin(1, matrix_s / cost.time_s) * TENSOR_ACTIVE_SHARE;
}

void sim_telemetry_observe(struct latency_histogram *histogram, double value_s, double count)
{
    histogram->count += count;
    histogram->sum_s += value_s * count;
    for (size_t i = 0; i < histogram->bucket_count; i++)
        if (value_s <= histogram->upper_s[i]) {
            histogram->cumulative[i] += count;
            return;
        }
}

void sim_telemetry_end(struct sim_telemetry *telemetry, const struct request *request,
                       double tpot_s)
{
    telemetry->ended_prompt_tokens += request->prompt_tokens;
    telemetry->ended_output_tokens += request->output_tokens;
    if (!isnan(tpot_s))
        sim_telemetry_observe(&telemetry->ended_tpot, tpot_s, 1);
}

/* Each total's rise in a second, over a window that ended `delay` ticks ago. */
static struct sim_activity rates(const struct sim_telemetry *telemetry, size_t window, size_t delay)
{
    size_t last = telemetry->ticks - delay, first = last > window ? last - window : 0;
    const struct sim_activity *from = &telemetry->history[first % TELEMETRY_HISTORY_TICKS];
    const struct sim_activity *to = &telemetry->history[last % TELEMETRY_HISTORY_TICKS];
    double span_s = (double)(last - first) * CONTROL_PERIOD_S;
    return (struct sim_activity){
        (to->energy_j - from->energy_j) / span_s, (to->busy_s - from->busy_s) / span_s,
        (to->memory_s - from->memory_s) / span_s, (to->sm_s - from->sm_s) / span_s,
        (to->tensor_s - from->tensor_s) / span_s};
}

static void refresh_gpu(struct sim_telemetry *telemetry)
{
    struct gpu_signals *gpu = &telemetry->gpus[0];
    size_t ticks = telemetry->ticks;
    if (ticks % POWER_REFRESH == 0)
        gpu->power_w = rates(telemetry, POWER_WINDOW, 0).energy_j;
    if (ticks > UTIL_DELAY && ticks % UTIL_WINDOW == UTIL_DELAY) {
        struct sim_activity shares = rates(telemetry, UTIL_WINDOW, UTIL_DELAY);
        gpu->util_pct = round(100 * shares.busy_s);
        gpu->memory_util_pct = round(100 * shares.memory_s);
    }
    if (telemetry->card->gpm && ticks % GPM_WINDOW == 0) {
        struct sim_activity shares = rates(telemetry, GPM_WINDOW, 0);
        gpu->sm_active_pct = 100 * shares.sm_s;
        gpu->tensor_active_pct = 100 * shares.tensor_s;
        gpu->dram_bandwidth_pct = 100 * shares.memory_s;
    }
    gpu->clock_mhz = telemetry->last_clock_mhz;
    gpu->power_capped = telemetry->last_capped;
}

static void accumulate(struct latency_histogram *histogram)
{
    for (size_t i = 1; i < histogram->bucket_count; i++)
        histogram->cumulative[i] += histogram->cumulative[i - 1];
}

/* An answer arrives one tick after the engine gave it. */
static void refresh_engine(struct sim_telemetry *telemetry, double now_s)
{
    if (telemetry->ticks % SCRAPE_INTERVAL == 0)
        telemetry->in_transit = shown_metrics(telemetry);
    if (telemetry->ticks % SCRAPE_INTERVAL == 1) {
        telemetry->scraped = telemetry->in_transit;
        accumulate(&telemetry->scraped.ttft);
        accumulate(&telemetry->scraped.token_gap);
        telemetry->scraped_at_s = now_s;
    }
    telemetry->scraped.age_s = now_s - telemetry->scraped_at_s;
}

struct signals sim_telemetry_tick(struct sim_telemetry *telemetry, double now_s, double clock_mhz,
                                  bool capped)
{
    telemetry->history[++telemetry->ticks % TELEMETRY_HISTORY_TICKS] = telemetry->activity;
    refresh_gpu(telemetry);
    refresh_engine(telemetry, now_s);
    telemetry->last_clock_mhz = clock_mhz;
    telemetry->last_capped = capped;
    size_t count = telemetry->card->gpu_count;
    count = count < TELEMETRY_GPUS_MOST ? count : TELEMETRY_GPUS_MOST;
    for (size_t i = 1; i < count; i++)
        telemetry->gpus[i] = telemetry->gpus[0];
    return (struct signals){
        .now_s = now_s, .gpus = telemetry->gpus, .gpu_count = count, .engine = &telemetry->scraped};
}
