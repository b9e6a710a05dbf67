/* Streaming requests against an OpenAI-compatible server: what `load` does, for others to drive.
 * A load is a list of steps. Each has a warm-up, then a window in which it is measured. */
#pragma once

#include "base/json.h"
#include "device/gpu.h"
#include "serving/requests.h"

enum load_api { LOAD_COMPLETIONS, LOAD_CHAT };
extern const char *const load_api_names[];

struct load_options {
    const char *model, *api_key_file, *ca_file;
    bool key_over_http;
    int api;
    const char *concurrency, *rate, *speed; /* lists such as "1,2,4": at most one of them */
    const char *trace;
    int64_t prompt_tokens, output_tokens, seed;
    int64_t duration_ns, warm_up_ns, timeout_ns;
    int64_t ttft_ns, tpot_ns;
    struct sheet_options sheet;
};

/* Entries for the option table of a command whose `args` has a `struct load_options load`. The
 * first set says how to talk to the server, and LOAD_OPTIONS adds what to send. */
// clang-format off
#define LOAD_SERVER_OPTIONS(args)                                                                  \
    {.name = "model", .value_name = "NAME", OPT_TEXT(args, load.model),                            \
     .help = "The model to ask for (else the only one that the server lists)"},                    \
    {.name = "api", .value_name = "API", .fallback = "completions", .choices = load_api_names,     \
     .help = "The endpoint to use", OPT_CHOICE(args, load.api)},                                   \
    {.name = "api-key-file", .value_name = "FILE", OPT_TEXT(args, load.api_key_file),              \
     .help = "A file that holds the server's API key"},                                            \
    {.name = "key-over-http", OPT_FLAG(args, load.key_over_http),                                  \
     .help = "Allow the key to go unencrypted to another machine"},                                \
    {.name = "ca-file", .value_name = "FILE", OPT_TEXT(args, load.ca_file),                        \
     .help = "Certificates to trust in place of the system's"},                                    \
    {.name = "request-timeout", .value_name = "TIME", .fallback = "5m", .min = "10ms",             \
     .help = "When a request has failed", OPT_DURATION_NS(args, load.timeout_ns)}
#define LOAD_OPTIONS(args)                                                                         \
    LOAD_SERVER_OPTIONS(args),                                                                     \
    {.name = "concurrency", .value_name = "N,...", OPT_TEXT(args, load.concurrency),               \
     .help = "Keep this many requests open; a step for each"},                                     \
    {.name = "rate", .value_name = "PER_S,...", OPT_TEXT(args, load.rate),                         \
     .help = "Send at random, this many a second; a step for each"},                               \
    {.name = "trace", .value_name = "FILE", OPT_TEXT(args, load.trace),                            \
     .help = "Replay these requests; with --concurrency or --rate, take their lengths"},           \
    {.name = "speed", .value_name = "FACTOR,...", OPT_TEXT(args, load.speed),                      \
     .help = "Replay the trace this many times as fast; a step for each"},                         \
    {.name = "prompt-tokens", .value_name = "N", .fallback = "512", .min = "1", .max = "2000000",  \
     .help = "Length of a prompt, without a trace", OPT_INTEGER(args, load.prompt_tokens)},        \
    {.name = "output-tokens", .value_name = "N", .fallback = "128", .min = "1", .max = "2000000",  \
     .help = "Length of an answer, without a trace", OPT_INTEGER(args, load.output_tokens)},       \
    {.name = "duration", .value_name = "TIME", .fallback = "60s", .min = "10ms",                   \
     .help = "How long each step is measured", OPT_DURATION_NS(args, load.duration_ns)},           \
    {.name = "warm-up", .value_name = "TIME", .fallback = "10s", .min = "0s",                      \
     .help = "How long each step runs before that", OPT_DURATION_NS(args, load.warm_up_ns)},       \
    {.name = "ttft", .value_name = "TIME", .fallback = "2s", .min = "1ms",                         \
     .help = "Limit on the time to the first token", OPT_DURATION_NS(args, load.ttft_ns)},         \
    {.name = "tpot", .value_name = "TIME", .fallback = "100ms", .min = "1ms",                      \
     .help = "Limit on a request's mean time per token", OPT_DURATION_NS(args, load.tpot_ns)},     \
    {.name = "seed", .value_name = "N", .fallback = "1", OPT_INTEGER(args, load.seed),             \
     .help = "Picks the random arrivals; prompts are always new"},                                 \
    SHEET_OPTIONS_AT(args, load.sheet)
#define SHEET_OPTIONS_AT(args, member)                                                             \
    {.name = "timezone", .value_name = "ZONE", OPT_TEXT(args, member.timezone),                    \
     .help = "Zone of the trace's times, if they name none (else UTC)"},                           \
    {.name = "date-order", .value_name = "ORDER", .fallback = "auto", .choices = date_order_names, \
     .help = "How to read 01/02/2024, or a spreadsheet's day numbers",                             \
     OPT_CHOICE(args, member.date_order)},                                                         \
    SHEET_NUMBER_OPTIONS(args, member)
// clang-format on

enum load_pattern { LOAD_CONCURRENCY, LOAD_RATE, LOAD_REPLAY };
extern const char *const load_pattern_names[];

/* Equal steps send the same lengths at the same times. A caller may make its own. */
struct load_step {
    enum load_pattern kind;
    double level;                 /* open requests, requests a second, or the replay's speed */
    const struct requests *trace; /* gives the lengths unless NULL; LOAD_REPLAY needs one */
    int32_t prompt_tokens, output_tokens;
    int64_t warm_up_ns, duration_ns;
    double ttft_limit_s, tpot_limit_s;
    uint64_t seed;
};

/* Starts as {0}. */
struct load_plan {
    struct load_step *steps; /* by rising level */
    size_t count;
    struct requests *trace; /* or NULL; see its `notes` */
};
/* Checks the options and reads the trace. With no pattern given, it is a ladder from 1 to 64. */
MUST_CHECK int load_plan_make(const struct load_options *options, struct load_plan *out,
                              struct error *err);
void drop_load_plan(struct load_plan *plan);

/* The requests that a 99th percentile needs, and so the verdict LOAD_WITHIN. */
#define LOAD_ENOUGH 100
extern const char *const load_verdict_names[];

/* NaN where there are too few requests, and where the rank falls on one that failed. */
struct percentiles {
    double p50_s, p90_s, p99_s;
};

/* Starts as {0}. What is unknown is NaN. */
struct load_result {
    /* Of the requests that were due in the window. `late` includes `failed`. */
    size_t requests, failed, late;
    size_t unfinished; /* cut off by an interrupt while within the limits; not in `requests` */
    json_t *failures;  /* [{cause, requests}] */
    struct percentiles ttft, tpot;
    double mean_prompt_tokens, mean_output_tokens;

    /* Of all that the server did in the window, less the requests that failed. */
    double window_s;
    double offered_per_s, requests_per_s, prompt_tokens_per_s, output_tokens_per_s;
    double energy_j, mean_power_w, output_tokens_per_j;
    char *energy_reason; /* why there is no energy, or NULL */
    json_t *meters;      /* as sampler_stop() gives it, or NULL */

    double client_cpu_pct, client_lag_p99_s;
    double client_busy_pct; /* of the time, with work to do, whether or not it had a core */
    /* At most 1 % missed each limit. Unknown if the client fell behind, or too few were sent. */
    enum load_verdict { LOAD_UNKNOWN, LOAD_WITHIN, LOAD_BEYOND } verdict;
    bool client_bound; /* the figures say more about this program than about the server */
    bool interrupted;  /* interrupt_signal() ended it early */
    struct strlist warnings;
};
void drop_load_result(struct load_result *result);
/* The step and its result as one object, for the caller to release. See docs/load.md. */
NEVER_NULL json_t *load_result_json(const struct load_step *step, const struct load_result *result);

/* Each points into the results, or is NULL. */
struct load_capacity {
    const struct load_result *within; /* the highest step within the limits, below `beyond` */
    const struct load_result *beyond; /* the lowest step beyond them */
};
/* `results` are by rising level. */
struct load_capacity load_capacity(const struct load_result *results, size_t count);

/* Whose energy to count. */
struct load_meters {
    const struct host *host;
    const struct gpus *gpus; /* these alone; NULL for all that the node's meters see */
};

struct load_client;
/* Checks the URL and reads the key; touches no network. `options` must outlive the client. */
MUST_CHECK int load_open(const char *url, const struct load_options *options,
                         struct load_client **out, struct error *err);
void drop_load_client(struct load_client **variable);
/* Finds the model, and learns how long its prompts are from a few small requests. Call it before
 * load_run(), and again after a restart of the server. ERR_UNAVAILABLE means that nothing listens
 * or the model is still loading, so it can serve to wait for a server. */
MUST_CHECK int load_prepare(struct load_client *client, struct error *err);
/* What load_prepare() settled on. */
const char *load_model(const struct load_client *client);
/* Runs one step, until all that was due in its window has ended. `meters` is NULL for no energy,
 * and is not used for a server on another machine. Requests that fail are a result, not an error.
 * After interrupt_watch(), a signal ends it within a moment, with what was measured. */
MUST_CHECK int load_run(struct load_client *client, const struct load_step *step,
                        const struct load_meters *meters, struct load_result *out,
                        struct error *err);
