#include "governor/policy_predictive.h"

#include "governor/policy_math.h"

/* A trajectory holds one clock for the near stage and one for the far. The near stage expects the
 * last seconds' load to go on, and the far stage that of the last many. */
#define NEAR_S 2.0
#define FAR_S 2.0
#define LOWEST_SHARE 0.33
enum { RUNGS = 17 };

/* Costs are in seconds at the card's power limit. */
#define SWITCH_COST 0.015
#define LATE_COST 20.0 /* for each second in which every request is late */
/* The limits allow 1 % to be late. As that is used up, risk grows dearer. */
#define RISK_BUDGET 0.0018
#define RISK_MEMORY_S 130.0
#define RISK_COUNTED_MOST 0.035 /* so that one burst does not use it all */
/* With more than this even at the top clock, there is nothing to plan. */
#define RISK_MOST 0.06

/* The risks have the forms that queueing theory suggests. These weights, like the costs, were
 * fitted on the first half of the trace that bench/govern uses. */
#define TTFT_TAIL_SLOPE 2.7
#define OWN_LUMPS 2.3 /* the length of a prompt that is among the longest */
#define BACKLOG_WEIGHT 2.0
#define PROMPTS_PER_WAITING 2.8 /* the gauge misses those that have been begun */
#define SURGE_WEIGHT 0.25       /* how much of a recent rise is expected to last */
#define SURGE_MOST 4.0
#define PILE_UP_POWER 0.7 /* how much of a pile-up comes within a stage */
/* Short answers are those that miss the TPOT limit, since one burst of prompts is all they see. */
#define SHORT_ANSWER_TOKENS 38.0
#define SHORT_ANSWER_SHARE 0.055
/* Counters that lag teach the speed less exactly. */
#define LAGGING_GAP_MARGIN 1.1

#define STEP_TOKENS 2048.0 /* of prompts, in one pass; vLLM's setting */
#define LUMP_TOKENS_LEAST 512.0

/* A clock that the plan may use. */
struct rung {
    double clock_mhz;
    struct speed speed;
    double idle_power, decode_power, prefill_power; /* as shares of the power limit */
};

struct load {
    double prompt_rate;    /* tokens a second */
    double backlog_tokens; /* of prompts that wait */
    double lump_tokens;    /* the mean length of the prompt to which a token belongs */
    double running;
    double late_cost;
    struct speed held; /* at which so many run */
};

struct outcome {
    double cost, risk, backlog_tokens;
};

/* Power rises slowly until the voltage has to. The shapes are those of an H100. */
static void usual_power(struct rung *rung, double share)
{
    double high = fmax(0, share - 0.5);
    rung->idle_power = 0.1 + 0.3 * high * high;
    rung->decode_power = 0.25 + 0.18 * share + 0.32 * share * share;
    rung->prefill_power = 0.16 + 0.7 * share + 4 * high * high;
}

static void profiled_power(struct rung *rung, const struct policy_config *config)
{
    const struct clock_trait *low = config->traits, *last = low + config->trait_count - 1;
    while (low + 1 < last && low[1].clock_mhz < rung->clock_mhz)
        low++;
    double part =
        clamped((rung->clock_mhz - low->clock_mhz) / (low[1].clock_mhz - low->clock_mhz), 0, 1);
    double decode_w = low->decode_power_w + part * (low[1].decode_power_w - low->decode_power_w);
    double prefill_w =
        low->prefill_power_w + part * (low[1].prefill_power_w - low->prefill_power_w);
    if (!(decode_w > 0 && prefill_w > 0 && last->prefill_power_w > 0))
        return;
    rung->decode_power = decode_w / last->prefill_power_w;
    rung->prefill_power = prefill_w / last->prefill_power_w;
}

static struct rung uncapped_rung(const struct plan_input *input, double clock_mhz)
{
    struct rung rung = {.clock_mhz = clock_mhz, .speed = speed_at(input->speed, clock_mhz)};
    usual_power(&rung, clock_mhz / input->speed->top_mhz);
    if (input->config->trait_count > 1)
        profiled_power(&rung, input->config);
    return rung;
}

static struct rung rung_at(const struct plan_input *input, double clock_mhz)
{
    struct rung rung = uncapped_rung(input, clock_mhz);
    if (clock_mhz > input->regime->capped_mhz) {
        struct rung capped = uncapped_rung(input, input->regime->capped_mhz);
        rung.speed.prompt_token_s = capped.speed.prompt_token_s;
        rung.prefill_power = capped.prefill_power;
    }
    return rung;
}

/* The share of requests that wait too long for their first token. Prompts queue for the time that
 * decode leaves, and the tail of such a queue is exponential. */
static double ttft_risk(const struct plan_input *input, const struct rung *rung,
                        const struct load *load, double gap_s)
{
    double token_s = rung->speed.prompt_token_s + gap_s / STEP_TOKENS;
    double share = load->prompt_rate * token_s, lump_s = load->lump_tokens * token_s;
    double spare_s =
        input->config->ttft_limit_s - gap_s - OWN_LUMPS * lump_s - load->backlog_tokens * token_s;
    if (share >= 1 || spare_s <= 0)
        return 1;
    return share * exp(-TTFT_TAIL_SLOPE * (1 - share) * spare_s / lump_s);
}

/* The share whose mean gap is too long: prompts take more of a short answer's time than it can
 * spare. */
static double tpot_risk(const struct plan_input *input, const struct rung *rung,
                        const struct load *load, double gap_s)
{
    double token_s = rung->speed.prompt_token_s, limit_s = input->config->tpot_limit_s;
    if (input->engine->lags)
        gap_s *= LAGGING_GAP_MARGIN;
    double answer_s = SHORT_ANSWER_TOKENS * limit_s, share = load->prompt_rate * token_s;
    double spare =
        1 - share - gap_s / limit_s - BACKLOG_WEIGHT * load->backlog_tokens * token_s / answer_s;
    if (spare <= 0)
        return 1;
    double variance = share * load->lump_tokens * token_s / answer_s;
    return SHORT_ANSWER_SHARE * exp(-spare * spare / (2 * variance));
}

static struct outcome stage(const struct plan_input *input, const struct rung *rung,
                            const struct load *load, double time_s)
{
    const struct speed *speed = &rung->speed;
    /* By Little's law, requests pile up as their tokens slow down. */
    struct speed held = load->held;
    double share = fmin(0.95, load->prompt_rate * speed->prompt_token_s);
    double held_share = fmin(0.95, load->prompt_rate * held.prompt_token_s);
    double growth = speed->pass_s / held.pass_s * (1 - held_share) / (1 - share);
    double running = load->running * pow(growth, PILE_UP_POWER);
    double gap_s = speed->pass_s + running * speed->stream_s;

    double busy = fmax(share, 1 - exp(-load->running * growth));
    double power = share * rung->prefill_power + (busy - share) * rung->decode_power +
                   (1 - busy) * rung->idle_power;
    double risk = ttft_risk(input, rung, load, gap_s) + tpot_risk(input, rung, load, gap_s);
    double cleared_tokens = time_s * (1 / speed->prompt_token_s - load->prompt_rate);
    return (struct outcome){
        .cost = time_s * (power + load->late_cost * risk),
        .risk = risk,
        .backlog_tokens = fmax(0, load->backlog_tokens - cleared_tokens),
    };
}

static double switch_cost(double from_mhz, double to_mhz)
{
    return fabs(to_mhz / from_mhz - 1) > 0.02 ? SWITCH_COST : 0;
}

/* The least that the far stage costs after a near stage at `from_mhz`. */
static double far_cost(const struct rung *rungs, const double *costs, double from_mhz)
{
    double least = INFINITY;
    for (size_t i = 0; i < RUNGS; i++)
        least = fmin(least, costs[i] + switch_cost(from_mhz, rungs[i].clock_mhz));
    return least;
}

static void cost_far_stage(const struct plan_input *input, const struct rung *rungs,
                           const struct load *load, double *costs)
{
    for (size_t i = 0; i < RUNGS; i++)
        costs[i] = stage(input, &rungs[i], load, FAR_S).cost;
}

static double cheapest_mhz(const struct plan_input *input, const struct rung *rungs,
                           struct load near, struct load far)
{
    double clear_costs[RUNGS], backlog_costs[RUNGS], least = INFINITY, best_mhz = INFINITY;
    cost_far_stage(input, rungs, &far, clear_costs);
    for (size_t i = 0; i < RUNGS; i++) {
        struct outcome first = stage(input, &rungs[i], &near, NEAR_S);
        if (first.cost >= least)
            continue;
        const double *far_costs = clear_costs;
        if (first.backlog_tokens > 0) {
            far.backlog_tokens = first.backlog_tokens;
            cost_far_stage(input, rungs, &far, backlog_costs);
            far_costs = backlog_costs;
        }
        double cost = switch_cost(input->held_mhz, rungs[i].clock_mhz) + first.cost +
                      far_cost(rungs, far_costs, rungs[i].clock_mhz);
        if (cost < least) {
            least = cost;
            best_mhz = rungs[i].clock_mhz;
        }
    }
    return best_mhz;
}

/* Where prompts are counted only as their replies end, the GPUs show a surge sooner. */
static double recent_prompt_rate(const struct plan_input *input)
{
    if (!input->engine->lags)
        return input->engine->prompt_rate;
    double surge = input->regime->demand_mhz / fmax(input->regime->lasting_demand_mhz, 1);
    return input->engine->lasting_prompt_rate * clamped(surge, 1, SURGE_MOST);
}

void plan_update(struct plan *plan, double step_s, const struct plan_input *input)
{
    const struct engine_watch *engine = input->engine;
    double lump_tokens =
        fmax(LUMP_TOKENS_LEAST, engine->rate_variance / fmax(engine->mean_rate, 1));
    double prompt_tokens =
        engine->request_rate > 0 ? engine->mean_rate / engine->request_rate : lump_tokens;
    struct load far = {
        .prompt_rate = engine->lasting_prompt_rate,
        .lump_tokens = lump_tokens,
        .running = engine->mean_running,
        .late_cost = LATE_COST * (1 + plan->risk_run / RISK_BUDGET),
        .held = rung_at(input, input->held_mhz).speed,
    };
    struct load near = far;
    near.prompt_rate += SURGE_WEIGHT * fmax(0, recent_prompt_rate(input) - far.prompt_rate);
    near.backlog_tokens = PROMPTS_PER_WAITING * engine->waiting * prompt_tokens;
    near.running = fmax(engine->running, far.running);

    struct rung rungs[RUNGS];
    for (size_t i = 0; i < RUNGS; i++)
        rungs[i] = rung_at(input, input->speed->top_mhz *
                                      (1 - (1 - LOWEST_SHARE) * (double)i / (RUNGS - 1)));
    struct rung held = rung_at(input, input->held_mhz);
    smooth(&plan->risk_run, fmin(RISK_COUNTED_MOST, stage(input, &held, &near, NEAR_S).risk),
           step_s, RISK_MEMORY_S);
    bool safe = stage(input, &rungs[0], &near, NEAR_S).risk <= RISK_MOST;
    plan->clock_mhz = safe ? cheapest_mhz(input, rungs, near, far) : INFINITY;
}
