#include <math.h>

#include "base/hash.h"
#include "demo/parts.h"
#include "governor/policy.h"
#include "serving/sim.h"
#include "serving/trial_record.h"

#define CARD "h100-sxm"
#define FIXED_MHZ 1410.0
#define MODE MODE_STANDARD
enum { ROUNDS = 6, DURATION_S = 60, PROMPT_TOKENS = 512, OUTPUT_TOKENS = 128 };

static const double rates_per_s[] = {3, 8, 16};
static const struct trial_margins margins = {
    .min_saving_pct = 2, .max_slowdown_pct = 1.5, .max_late_points = 0.5};

static struct load_step step_at(size_t place)
{
    return (struct load_step){.kind = LOAD_RATE,
                              .level = rates_per_s[place],
                              .duration_ns = DURATION_S * NS_PER_S,
                              .ttft_limit_s = 2,
                              .tpot_limit_s = 0.1};
}

static json_t *describe(void)
{
    json_t *settings =
        json_pack("{ss s[s] ss sf sf sf sf}", "card", "simulated " CARD, "gpus", "simulated",
                  "mode", governor_mode_names[MODE], "fixed_clock_mhz", FIXED_MHZ, "min_saving_pct",
                  margins.min_saving_pct, "max_slowdown_pct", margins.max_slowdown_pct,
                  "max_late_points", margins.max_late_points);
    json_put_number(settings, "ttft_limit_s", step_at(0).ttft_limit_s);
    json_put_number(settings, "tpot_limit_s", step_at(0).tpot_limit_s);
    json_t *steps = json_put_array(settings, "steps");
    for (size_t i = 0; i < COUNT_OF(rates_per_s); i++)
        json_array_append_new(
            steps, json_pack("{ss sf si si}", "kind", load_pattern_names[LOAD_RATE], "level",
                             rates_per_s[i], "warm_up_s", 0, "duration_s", DURATION_S));
    return settings;
}

/* The same number of requests in each round, at random times. */
static struct requests draw_requests(const struct load_step *step, uint64_t random)
{
    struct requests requests = {.count = (size_t)(step->level * DURATION_S)};
    requests.items = xcalloc(requests.count, sizeof *requests.items);
    double time = 0;
    for (size_t i = 0; i < requests.count; i++) {
        time -= i ? log((double)((random_next(&random) >> 11) + 1) / 0x1p53) : 0;
        requests.items[i] = (struct request){time, PROMPT_TOKENS, OUTPUT_TOKENS};
    }
    for (size_t i = 0; i < requests.count; i++)
        requests.items[i].arrival_s *= DURATION_S / time;
    return requests;
}

static double ask_policy(void *policy, const struct signals *signals)
{
    return policy_decide(policy, signals).clock_mhz;
}

static struct load_result serve(const struct card *card, const struct load_step *step,
                                enum trial_arm arm, uint64_t seed)
{
    AUTO(drop_requests) struct requests requests = draw_requests(step, seed);
    struct policy_config config = {MODE, card->clocks_mhz, card->clock_count, step->ttft_limit_s,
                                   .tpot_limit_s = step->tpot_limit_s};
    AUTO(drop_policy) struct policy *policy = policy_new(&config);
    struct sim_result served = sim_run(&(struct sim_setup){
        .card = card,
        .traffic = {requests.items, requests.count, .speed = 1},
        .ttft_limit_s = step->ttft_limit_s,
        .tpot_limit_s = step->tpot_limit_s,
        .locked_mhz = arm == ARM_FIXED ? FIXED_MHZ : NAN,
        .controller = {arm == ARM_GOVERNOR ? ask_policy : NULL, .context = policy},
        .seed = seed,
    });
    double count = (double)requests.count;
    return (struct load_result){
        .requests = requests.count,
        .late = (size_t)lround(served.late_pct / 100 * count),
        .ttft = {served.ttft_p50_s, NAN, served.ttft_p99_s},
        .tpot = {served.tpot_p50_s, NAN, served.tpot_p99_s},
        .mean_prompt_tokens = served.prompt_tokens / count,
        .mean_output_tokens = served.output_tokens / count,
        .window_s = served.elapsed_s,
        .offered_per_s = step->level,
        .requests_per_s = count / served.elapsed_s,
        .prompt_tokens_per_s = served.prompt_tokens / served.elapsed_s,
        .output_tokens_per_s = served.output_tokens / served.elapsed_s,
        .energy_j = served.energy_j,
        .mean_power_w = served.energy_j / served.elapsed_s,
        .output_tokens_per_j = served.output_tokens / served.energy_j,
        .client_cpu_pct = NAN,
        .client_lag_p99_s = NAN,
        .client_busy_pct = NAN,
        .verdict = served.within_limits ? LOAD_WITHIN : LOAD_BEYOND,
    };
}

int demo_trial(const struct demo *demo, struct error *err)
{
    struct card card;
    AUTO(drop_json) json_t *settings = describe();
    AUTO(drop_trial_record) struct trial_record record = {0};
    if (!card_builtin(CARD, &card))
        return error_set(err, ERR_SYSTEM, "the simulator has no card " CARD);
    if (trial_record_open(demo->workspace->root, settings, false, &record, err) < 0)
        return -1;
    for (size_t round = 0; round < ROUNDS; round++)
        for (size_t place = 0; place < ARM_COUNT; place++) {
            enum trial_arm arm = trial_order(round, place);
            json_t *run =
                trial_record_add_run(&record, round + 1, arm, arm == ARM_FIXED ? FIXED_MHZ : NAN);
            for (size_t i = 0; i < COUNT_OF(rates_per_s); i++) {
                struct load_step step = step_at(i);
                struct load_result result =
                    serve(&card, &step, arm, demo_sequence(demo, "trial") + round);
                trial_record_add_step(run, &step, &result);
            }
            json_put_text(run, "status", "ok");
        }
    json_put_text(record.document, "status", "finished");
    json_put_integer(record.document, "rounds_planned", ROUNDS);
    return trial_record_save(&record, &margins, err);
}
