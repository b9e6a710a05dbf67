/* govern simulate: what the governor would save on a request trace. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/govern_simulate_view.h"
#include "serving/calibrate.h"
#include "serving/sim_study.h"
#include "serving/sim_trace.h"

#define USUAL_LOADS "30,60,90"
enum { LOADS_MOST = 32, PREFILL_CONCURRENCY = 32 };

/* In the order of `enum sim_engine`. */
static const char *const engine_names[] = {"vllm", "sglang", "tgi", "llama.cpp", NULL};

struct simulate_args {
    const char *trace, *profile;
    struct strlist loads, modes;
    int part, traffic, engine;
    int64_t ttft_ns, tpot_ns, clock_change_ns, concurrency, requests, kv_tokens, seed;
    double power_limit_w;
    bool no_gpm, quick, every_clock, check;
    struct sheet_options sheet;
};

static const struct option_spec simulate_options[] = {
    {.name = "trace",
     .value_name = "FILE",
     .help = "Each request's arrival, prompt tokens and output tokens",
     OPT_TEXT(struct simulate_args, trace)},
    {.name = "load",
     .value_name = "PCT",
     .help = "Shares of the capacity at default clocks (else " USUAL_LOADS ")",
     OPT_LIST(struct simulate_args, loads)},
    {.name = "profile",
     .value_name = "NAME|FILE",
     .fallback = "h100-sxm",
     .help = "h100-sxm, h100-pcie, rtx3090, or a file from `govern characterise`",
     OPT_TEXT(struct simulate_args, profile)},
    {.name = "ttft",
     .value_name = "TIME",
     .fallback = "2s",
     .min = "1ms",
     .help = "The limit on the 99th percentile of the time to the first token",
     OPT_DURATION_NS(struct simulate_args, ttft_ns)},
    {.name = "tpot",
     .value_name = "TIME",
     .fallback = "100ms",
     .min = "1ms",
     .help = "The same for a request's mean gap between tokens",
     OPT_DURATION_NS(struct simulate_args, tpot_ns)},
    {.name = "mode",
     .value_name = "MODE",
     .help = "Only these of conservative, standard and predictive",
     OPT_LIST(struct simulate_args, modes)},
    {.name = "part",
     .value_name = "PART",
     .fallback = "all",
     .choices = trace_part_names,
     .help = "The part of the trace to use, by time",
     OPT_CHOICE(struct simulate_args, part)},
    {.name = "requests",
     .value_name = "N",
     .min = "1",
     .help = "Use only the first N requests of that part",
     OPT_INTEGER(struct simulate_args, requests)},
    {.name = "traffic",
     .value_name = "KIND",
     .fallback = "mixed",
     .choices = traffic_kind_names,
     .help = "The requests whole, their prompts alone, or their replies one at a time",
     OPT_CHOICE(struct simulate_args, traffic)},
    {.name = "concurrency",
     .value_name = "N",
     .min = "1",
     .max = "100000",
     .help = "Ignore the arrival times, and keep N requests in flight",
     OPT_INTEGER(struct simulate_args, concurrency)},
    {.name = "power-limit",
     .value_name = "WATTS",
     .min = "10",
     .max = "10000",
     .help = "Each GPU's power limit (else the profile's)",
     OPT_NUMBER(struct simulate_args, power_limit_w)},
    {.name = "kv-tokens",
     .value_name = "N",
     .min = "2",
     .help = "The tokens that the KV cache holds",
     OPT_INTEGER(struct simulate_args, kv_tokens)},
    {.name = "engine",
     .value_name = "NAME",
     .fallback = "vllm",
     .choices = engine_names,
     .help = "Whose metrics the predictive mode gets to see",
     OPT_CHOICE(struct simulate_args, engine)},
    {.name = "no-gpm",
     .help = "Hide the GPM counters from the governor",
     OPT_FLAG(struct simulate_args, no_gpm)},
    {.name = "clock-change",
     .value_name = "TIME",
     .min = "1ms",
     .max = "10s",
     .help = "How long a clock change takes (else 5 to 500 ms, drawn for each)",
     OPT_DURATION_NS(struct simulate_args, clock_change_ns)},
    {.name = "seed",
     .value_name = "N",
     .fallback = "1",
     .min = "0",
     .help = "The seed of those draws",
     OPT_INTEGER(struct simulate_args, seed)},
    {.name = "quick",
     .help = "Leave out the fixed clocks and the modes' capacities",
     OPT_FLAG(struct simulate_args, quick)},
    {.name = "every-clock",
     .help = "Try every fixed clock that the card offers, which takes longer",
     OPT_FLAG(struct simulate_args, every_clock)},
    {.name = "check",
     .help = "Simulate no trace, but say how well the profile's points are predicted",
     OPT_FLAG(struct simulate_args, check)},
    SHEET_OPTIONS(struct simulate_args),
    {0},
};

/* Each option may be repeated, or hold several values between commas. */
static void split_values(const struct strlist *given, struct strlist *out)
{
    for (size_t i = 0; i < given->count; i++) {
        AUTO(drop_memory) char *copy = xstrdup(given->items[i]);
        for (char *rest = copy; rest;)
            strlist_add(out, str_trim(strsep(&rest, ",")));
    }
}

static int read_loads(const struct simulate_args *args, double *loads_pct, size_t *count,
                      struct error *err)
{
    AUTO(drop_strlist) struct strlist words = {0};
    struct strlist usual = {.items = (char *[]){USUAL_LOADS}, .count = 1};
    split_values(args->loads.count ? &args->loads : &usual, &words);
    if (words.count > LOADS_MOST)
        return error_set(err, ERR_INPUT, "--load takes at most %d values", LOADS_MOST);
    for (size_t i = 0; i < words.count; i++) {
        char *word = words.items[i];
        if (str_ends(word, "%"))
            word[strlen(word) - 1] = '\0';
        if (parse_number(word, &loads_pct[i], err) < 0 || loads_pct[i] < 1 || loads_pct[i] > 1000) {
            error_set(err, ERR_INPUT, "--load: '%s' is not a percentage from 1 to 1000", word);
            return error_hint(err, "write it as --load 60 or --load " USUAL_LOADS);
        }
    }
    *count = words.count;
    return 0;
}

static int read_modes(const struct simulate_args *args, struct sim_study *study, struct error *err)
{
    AUTO(drop_strlist) struct strlist words = {0};
    split_values(&args->modes, &words);
    for (size_t mode = 0; mode < COUNT_OF(study->modes); mode++)
        study->modes[mode] = !words.count;
    for (size_t i = 0; i < words.count; i++) {
        size_t mode = 0;
        while (governor_mode_names[mode] && !str_equal(governor_mode_names[mode], words.items[i]))
            mode++;
        if (!governor_mode_names[mode]) {
            error_set(err, ERR_INPUT, "--mode: there is no mode '%s'", words.items[i]);
            return error_hint(err, "choose from conservative, standard and predictive");
        }
        study->modes[mode] = true;
    }
    return 0;
}

/* 0 if requests arrive at the trace's times. */
static int choose_concurrency(const struct simulate_args *args, size_t *out, struct error *err)
{
    bool single = args->traffic == TRAFFIC_SINGLE_STREAM;
    if (single && args->concurrency > 1) {
        error_set(err, ERR_INPUT, "--traffic single-stream has a concurrency of 1");
        return error_hint(err, "leave out --concurrency");
    }
    *out = single ? 1 : (size_t)args->concurrency;
    if (*out && args->loads.count) {
        error_set(err, ERR_INPUT, "--load paces the arrivals, which %s ignores",
                  single ? "--traffic single-stream" : "--concurrency");
        return error_hint(err, "leave out one of the two");
    }
    if (!*out && !args->loads.count && args->traffic == TRAFFIC_PREFILL_ONLY)
        *out = PREFILL_CONCURRENCY;
    return 0;
}

/* `profile` stays empty for a built-in card. */
static int read_card(const char *name, struct profile *profile, struct card *card,
                     struct error *err)
{
    if (card_builtin(name, card))
        return 0;
    if (access(name, F_OK) < 0) {
        error_set(err, ERR_INPUT, "--profile: '%s' is neither built in nor a file", name);
        return error_hint(
            err, "give h100-sxm, h100-pcie, rtx3090, or a file from `govern characterise`");
    }
    if (profile_load(name, profile, err) < 0)
        return -1;
    return calibrate(profile, card, err) < 0 ? error_wrap(err, "profile '%s'", name) : 0;
}

static int adjust_card(const struct simulate_args *args, struct card *card, struct error *err)
{
    if (!card->knows_prefill && args->traffic != TRAFFIC_SINGLE_STREAM) {
        error_set(err, ERR_INPUT, "profile '%s' has no measurement of prefill", args->profile);
        return error_hint(err,
                          "measure it with `govern characterise`, or give --traffic single-stream");
    }
    if (args->power_limit_w > 0)
        card->power_limit_w = args->power_limit_w;
    if (args->kv_tokens)
        card->kv_tokens = (double)args->kv_tokens;
    card->gpm &= !args->no_gpm;
    double idle_w = card_idle_w(card, card->boost_mhz);
    if (card->power_limit_w > idle_w)
        return 0;
    error_set(err, ERR_INPUT,
              "a power limit of %g W is less than the %.0f W that the card draws when idle",
              card->power_limit_w, idle_w);
    return error_hint(err, "raise --power-limit");
}

static json_t *begin_answer(const struct simulate_args *args, const struct card *card)
{
    json_t *answer = json_document();
    json_put_bool(answer, "simulated", true);
    json_put_text(answer, "profile", args->profile);
    json_put_text(answer, "card", card->name);
    return answer;
}

static void put_setup(json_t *answer, const struct simulate_args *args,
                      const struct sim_setup *setup)
{
    const struct card *card = setup->card;
    json_put_integer(answer, "gpu_count", (int64_t)card->gpu_count);
    json_put_number(answer, "power_limit_w",
                    isinf(card->power_limit_w) ? NAN : card->power_limit_w);
    json_put_number(answer, "kv_tokens", card->kv_tokens);
    json_put_bool(answer, "gpm", card->gpm);
    json_put_text(answer, "engine", engine_names[args->engine]);
    json_put_text(answer, "trace", args->trace);
    json_put_text(answer, "part", trace_part_names[args->part]);
    json_put_text(answer, "traffic", traffic_kind_names[args->traffic]);
    json_put_integer(answer, "requests", (int64_t)setup->traffic.count);
    json_object_set_new(answer, "concurrency",
                        setup->traffic.concurrency
                            ? json_integer((json_int_t)setup->traffic.concurrency)
                            : json_null());
    json_put_number(answer, "ttft_limit_s", setup->ttft_limit_s);
    json_put_number(answer, "tpot_limit_s", setup->tpot_limit_s);
    json_put_number(answer, "clock_change_s", args->clock_change_ns ? setup->clock_change_s : NAN);
    json_put_integer(answer, "seed", args->seed);
}

static int run_check(const struct invocation *call, struct error *err)
{
    const struct simulate_args *args = call->args;
    AUTO(drop_profile) struct profile profile = {0};
    struct card card;
    if (args->trace) {
        error_set(err, ERR_INPUT, "--check simulates no trace");
        return error_hint(err, "leave out --check or --trace");
    }
    if (read_card(args->profile, &profile, &card, err) < 0)
        return -1;
    if (!profile.point_count) {
        error_set(err, ERR_INPUT, "the built-in profile '%s' holds no measurements to check",
                  args->profile);
        return error_hint(err, "give --profile a file from `govern characterise`");
    }
    AUTO(drop_json) json_t *answer = begin_answer(args, &card);
    if (calibrate_check(&profile, answer, err) < 0)
        return error_wrap(err, "profile '%s'", args->profile);
    json_t *terms = json_object();
    for (size_t i = 0; i < TERM_COUNT; i++)
        json_put_number(terms, card_term_names[i], card.terms[i]);
    json_object_set_new(answer, "terms", terms);
    simulate_print_check(answer, call->format);
    return EXIT_FINE;
}

static int simulate_run(const struct invocation *call, struct error *err)
{
    const struct simulate_args *args = call->args;
    if (args->check)
        return run_check(call, err);
    if (!args->trace) {
        error_set(err, ERR_INPUT, "govern simulate needs --trace");
        return error_hint(
            err, "give a table with the columns arrival_s, prompt_tokens and output_tokens");
    }
    struct card card;
    double loads_pct[LOADS_MOST];
    struct sim_study study = {.setup = {.card = &card,
                                        .ttft_limit_s = (double)args->ttft_ns / NS_PER_S,
                                        .tpot_limit_s = (double)args->tpot_ns / NS_PER_S,
                                        .clock_change_s = (double)args->clock_change_ns / NS_PER_S,
                                        .engine = (enum sim_engine)args->engine,
                                        .seed = (uint64_t)args->seed},
                              .loads_pct = loads_pct,
                              .fixed = !args->quick || args->every_clock,
                              .every_clock = args->every_clock,
                              .capacities = !args->quick};
    struct trace_choice choice = {.part = (enum trace_part)args->part,
                                  .kind = (enum traffic_kind)args->traffic,
                                  .most = (size_t)args->requests};
    AUTO(drop_profile) struct profile profile = {0};
    AUTO(drop_requests) struct requests trace = {0};
    if (read_loads(args, loads_pct, &study.load_count, err) < 0 ||
        read_modes(args, &study, err) < 0 ||
        choose_concurrency(args, &choice.concurrency, err) < 0 ||
        read_card(args->profile, &profile, &card, err) < 0 || adjust_card(args, &card, err) < 0 ||
        requests_read(args->trace, &args->sheet, &trace, err) < 0)
        return -1;
    if (sim_trace_choose(&trace, &choice, card.kv_tokens, &study.setup.traffic, err) < 0)
        return error_wrap(err, "trace '%s'", args->trace);
    AUTO(drop_memory) struct clock_trait *traits = profile_traits(&profile, &study.trait_count);
    study.traits = traits;

    AUTO(drop_json) json_t *answer = begin_answer(args, &card);
    put_setup(answer, args, &study.setup);
    for (size_t i = 0; i < card.caveat_count; i++)
        strlist_add(&trace.notes, card.caveats[i]);
    if (profile.point_count && !args->kv_tokens)
        strlist_adopt(
            &trace.notes,
            xformat("The KV cache is taken to hold %.0f tokens; --kv-tokens changes that.",
                    card.kv_tokens));
    if (sim_study_run(&study, answer, &trace.notes, err) < 0)
        return -1;
    json_object_set_new(answer, "notes", json_from_strlist(&trace.notes));
    simulate_print_study(answer, call->format);
    return EXIT_FINE;
}

const struct command govern_simulate_command = {
    .name = "govern simulate",
    .summary = "Simulate what the clock governor would save on a request trace",
    .details = "It compares default clocks, the best fixed clock in hindsight and the governor's\n"
               "modes. It needs no GPU and sets nothing.\n",
    .example = "govern simulate --trace requests.csv --load 60 --ttft 500ms --tpot 30ms",
    .options = simulate_options,
    .args_size = sizeof(struct simulate_args),
    .csv = true,
    .run = simulate_run,
};
