#include "governor/policy_engine.h"

#include "governor/policy_math.h"

#define SAME_SCRAPE_S 0.01
#define INTERVAL_MOST_S 3.0
#define RATE_S 4.0
#define LASTING_S 12.0
#define ANSWERS_S 2.0
#define MEAN_S 60.0
#define TAIL_S 1.0
/* The shares above the limit that are pressure. Single gaps are long whenever a prompt is served,
 * and the limit is on a request's mean gap, so it takes many more of them. */
#define REQUEST_TAIL_MOST 0.02
#define GAP_TAIL_MOST 0.6
#define PROMPTS_ONLY_TOKENS 2.0
#define DECODES_FROM 0.04 /* output tokens for each prompt token */
/* An engine preempts requests once its cache is full, and slow requests hold it for longer. */
#define KV_USAGE_MOST 0.85
#define QUEUE_MOST 6
#define QUEUED_SHARE_OF_LIMIT 0.25

struct engine_watch engine_start(void)
{
    struct tail_watch tail = {.count = NAN, .above = NAN};
    return (struct engine_watch){
        .scraped_at_s = NAN,
        .queued_since_s = NAN,
        .ttft = tail,
        .token_gap = tail,
        .prompt_rate = NAN,
        .lasting_prompt_rate = NAN,
        .mean_running = NAN,
    };
}

/* Gives how many were added. */
static double tail_update(struct tail_watch *tail, const struct latency_histogram *histogram,
                          double limit_s, double step_s)
{
    double above = histogram_count_above(histogram, limit_s);
    double added = fmax(0, histogram->count - tail->count);
    double kept = isnan(step_s) ? 0 : exp(-step_s / TAIL_S);
    double added_above = clamped(above - tail->above, 0, added);
    /* Where no bucket reaches the limit, the mean is all that tells. */
    if (isnan(above) && histogram->sum_s - tail->sum_s > added * limit_s)
        added_above = added;
    tail->recent_count = kept * tail->recent_count + added;
    tail->recent_above = kept * tail->recent_above + added_above;
    tail->count = isfinite(histogram->count) ? histogram->count : NAN;
    tail->sum_s = histogram->sum_s;
    tail->above = above;
    return isfinite(added) ? added : 0;
}

static bool tail_exceeds(const struct tail_watch *tail, double share)
{
    return tail->recent_above > fmax(0.5, share * tail->recent_count);
}

static void update_rates(struct engine_watch *watch, const struct engine_interval *interval,
                         double requests)
{
    double step_s = interval->time_s, rate = interval->prompt_tokens / step_s;
    smooth(&watch->prompt_rate, rate, step_s, fmin(RATE_S, watch->watched_s));
    smooth(&watch->lasting_prompt_rate, rate, step_s, fmin(LASTING_S, watch->watched_s));
    smooth(&watch->mean_running, interval->running, step_s, RATE_S);
    smooth(&watch->recent_request_rate, requests / step_s, step_s, ANSWERS_S);
    smooth(&watch->output_rate, interval->output_tokens / step_s, step_s, ANSWERS_S);
    double memory_s = fmin(MEAN_S, watch->watched_s), off = rate - watch->lasting_prompt_rate;
    smooth(&watch->mean_rate, rate, step_s, memory_s);
    smooth(&watch->rate_variance, off * off * step_s, step_s, memory_s);
    smooth(&watch->request_rate, requests / step_s, step_s, memory_s);
    watch->watched_s += step_s;
}

bool engine_update(struct engine_watch *watch, const struct policy_config *config,
                   const struct engine_signals *engine, double now_s,
                   struct engine_interval *interval)
{
    double scraped_at_s = now_s - engine->age_s;
    watch->restarted = false;
    if (scraped_at_s - watch->scraped_at_s < SAME_SCRAPE_S)
        return false;
    *interval = (struct engine_interval){
        .time_s = scraped_at_s - watch->scraped_at_s,
        .prompt_tokens = engine->prompt_tokens - watch->prompt_tokens,
        .output_tokens = engine->output_tokens - watch->output_tokens,
        .running = (engine->running + watch->running) / 2,
    };
    if (interval->prompt_tokens < 0 || interval->output_tokens < 0) {
        *watch = engine_start();
        watch->restarted = true;
        interval->time_s = NAN;
    }
    double requests =
        tail_update(&watch->ttft, &engine->ttft, config->ttft_limit_s, interval->time_s);
    tail_update(&watch->token_gap, &engine->token_gap, config->tpot_limit_s, interval->time_s);
    watch->scraped_at_s = scraped_at_s;
    watch->prompt_tokens = engine->prompt_tokens;
    watch->output_tokens = engine->output_tokens;
    watch->waiting = engine->waiting;
    watch->running = engine->running;
    watch->queued_since_s = engine->waiting > 0 ? fmin(watch->queued_since_s, scraped_at_s) : NAN;
    watch->lags = interval->lags = engine->tokens_lag;
    watch->live = (watch->lags || isfinite(engine->ttft.count + engine->token_gap.count)) &&
                  interval->time_s <= INTERVAL_MOST_S &&
                  isfinite(interval->prompt_tokens + interval->output_tokens + interval->running) &&
                  interval->running >= 0;
    if (watch->live)
        update_rates(watch, interval, requests);
    return watch->live;
}

bool engine_prompts_only(const struct engine_watch *watch)
{
    return watch->live && !watch->lags &&
           watch->output_rate < PROMPTS_ONLY_TOKENS * watch->recent_request_rate;
}

bool engine_decodes(const struct engine_watch *watch)
{
    return watch->live && watch->output_rate > DECODES_FROM * watch->prompt_rate;
}

bool engine_pressed(const struct engine_watch *watch, const struct policy_config *config,
                    const struct engine_signals *engine, bool planned)
{
    if (engine->kv_usage > KV_USAGE_MOST || tail_exceeds(&watch->ttft, REQUEST_TAIL_MOST) ||
        tail_exceeds(&watch->token_gap, engine->gaps_are_means ? REQUEST_TAIL_MOST : GAP_TAIL_MOST))
        return true;
    if (!planned)
        return engine->waiting > 0;
    return engine->waiting >= QUEUE_MOST || watch->scraped_at_s - watch->queued_since_s >
                                                QUEUED_SHARE_OF_LIMIT * config->ttft_limit_s;
}
