#include "serving/latency.h"

#include <math.h>

#include "analysis/stats.h"
#include "base/clock.h"
#include "base/quantity.h"

#define BUSY_CLIENT_PCT 90
#define LASTING_S 1 /* a shorter window can be busy for a passing reason */
#define MOST_LAG_OF_LIMIT 0.1
#define MOST_LENGTH_ERROR 0.1
#define MOST_RAMP_OF_WINDOW 0.1
/* No model is this fast: it is the pace at which we read events that came together. */
#define LEAST_TPOT_S 50e-6

struct values {
    double *items;
    size_t count;
};

static void drop_values(struct values *values)
{
    free(values->items);
}

static void add(struct values *values, double value)
{
    if (!isnan(value))
        *APPEND(values->items, values->count) = value;
}

/* By the nearest rank, so that it agrees with the count of those over a limit. */
static double percentile(struct values *values, size_t pct)
{
    if (!values->count)
        return NAN;
    double value = stats_select(values->items, values->count, (values->count * pct + 99) / 100 - 1);
    return isinf(value) ? NAN : value;
}

static struct percentiles percentiles_of(struct values *values)
{
    return (struct percentiles){percentile(values, 50),
                                values->count >= 10 ? percentile(values, 90) : NAN,
                                values->count >= LOAD_ENOUGH ? percentile(values, 99) : NAN};
}

bool exchange_counts(const struct exchange *exchange, enum load_pattern kind, double window_s)
{
    if (exchange->due_s >= 0 || kind != LOAD_CONCURRENCY)
        return exchange->due_s >= 0 && exchange->due_s < window_s;
    /* One that has been stuck since the warm-up keeps others from being sent in its place. */
    return window_s > 0 &&
           (exchange->fate == EXCHANGE_ANSWERED ? exchange->first_s >= 0 : exchange->ended_s >= 0);
}

static double output_of(const struct exchange *exchange)
{
    return isnan(exchange->output_tokens) ? (double)exchange->chunks : exchange->output_tokens;
}

struct tally {
    struct values ttft, tpot, lag;
    size_t slow_starts, slow_streams, answered, uncounted, unstreamed;
    double prompt, output, cached, asked_prompt, asked_output, streaming_s;
};

static void drop_tally(struct tally *tally)
{
    drop_values(&tally->ttft);
    drop_values(&tally->tpot);
    drop_values(&tally->lag);
}

static void add_answer(struct tally *tally, const struct exchange *exchange)
{
    tally->answered++;
    tally->streaming_s += exchange->last_s - exchange->first_s;
    tally->uncounted += isnan(exchange->output_tokens) != 0;
    tally->prompt += exchange->prompt_tokens;
    tally->output += output_of(exchange);
    tally->cached += isnan(exchange->cached_tokens) ? 0 : exchange->cached_tokens;
    tally->asked_prompt += exchange->asked_prompt_tokens;
    tally->asked_output += exchange->asked_output_tokens;
}

static void judge(const struct exchange *exchange, const struct load_step *step,
                  struct tally *tally, struct load_result *result)
{
    double ttft_s = exchange->first_s - exchange->due_s;
    double tpot_s = NAN;
    add(&tally->lag, exchange->sent_s - exchange->due_s);
    if (exchange->fate == EXCHANGE_FAILED) {
        result->failed++;
        ttft_s = tpot_s = INFINITY;
    } else if (exchange->fate == EXCHANGE_CUT_OFF) {
        if (fmin(exchange->first_s, exchange->ended_s) - exchange->due_s <= step->ttft_limit_s) {
            result->unfinished++;
            return;
        }
        ttft_s = isnan(ttft_s) ? INFINITY : ttft_s;
    } else {
        add_answer(tally, exchange);
        double gaps = output_of(exchange) - 1;
        if (gaps > 0 && exchange->last_s - exchange->first_s >= gaps * LEAST_TPOT_S)
            tpot_s = (exchange->last_s - exchange->first_s) / gaps;
        else
            tally->unstreamed += gaps > 0;
    }
    add(&tally->ttft, ttft_s);
    add(&tally->tpot, tpot_s);
    result->requests++;
    tally->slow_starts += ttft_s > step->ttft_limit_s;
    tally->slow_streams += tpot_s > step->tpot_limit_s;
    result->late += ttft_s > step->ttft_limit_s || tpot_s > step->tpot_limit_s;
}

static void sum_window(const struct exchange *exchanges, size_t count, struct load_result *result)
{
    double window_s = result->window_s > 0 ? result->window_s : NAN;
    double offered = 0;
    double answered = 0;
    double prompt = 0;
    double output = 0;
    double all_tokens = 0;
    double all_chunks = 0;
    double cut_chunks = 0;
    for (const struct exchange *one = exchanges; one < exchanges + count; one++) {
        offered += one->due_s >= 0 && one->due_s < window_s;
        bool starts_inside = one->first_s >= 0 && one->first_s < window_s;
        if (one->fate == EXCHANGE_CUT_OFF) {
            cut_chunks += (double)one->chunks_in_window;
            prompt += starts_inside ? one->asked_prompt_tokens : 0;
        } else if (one->fate == EXCHANGE_ANSWERED) {
            answered += one->ended_s >= 0 && one->ended_s < window_s;
            prompt += starts_inside ? one->prompt_tokens : 0;
            output +=
                output_of(one) *
                (one->chunks ? (double)one->chunks_in_window / (double)one->chunks : starts_inside);
            all_tokens += output_of(one);
            all_chunks += (double)one->chunks;
        }
    }
    /* The server counts tokens only when a request ends. */
    if (cut_chunks > 0)
        output += all_chunks > 0 ? cut_chunks * all_tokens / all_chunks : NAN;
    result->offered_per_s = offered / window_s;
    result->requests_per_s = answered / window_s;
    result->prompt_tokens_per_s = prompt / window_s;
    result->output_tokens_per_s = output / window_s;
}

/* Whether the window's last third waited so much longer than its first that the limit is near. */
static bool queue_grows(const struct exchange *exchanges, size_t count,
                        const struct load_step *step, double window_s)
{
    AUTO(drop_values) struct values early = {0};
    AUTO(drop_values) struct values later = {0};
    for (const struct exchange *one = exchanges; one < exchanges + count; one++)
        if (one->due_s >= 0 && fabs(one->due_s / window_s - 0.5) > 1.0 / 6)
            add(one->due_s < window_s / 2 ? &early : &later, one->first_s - one->due_s);
    return percentile(&later, 50) - percentile(&early, 50) > step->ttft_limit_s / 4;
}

#define WARN(result, ...) strlist_adopt(&(result)->warnings, xformat(__VA_ARGS__))

static void add_doubts(const struct tally *tally, struct load_result *result)
{
    if (result->client_bound)
        WARN(result,
             "the client fell behind (busy %s %% of the time, P99 lag %s ms), so the figures "
             "are not the server's; give it a core of its own, or allow it more open files",
             format_number(result->client_busy_pct).text,
             format_number(1000 * result->client_lag_p99_s).text);
    if (tally->uncounted)
        WARN(result,
             "the server did not count the tokens of %zu answer%s; each chunk is taken for one, "
             "so TPOT and throughput are estimates",
             tally->uncounted, plural(tally->uncounted));
    if (tally->unstreamed)
        WARN(result, "%zu answer%s came in one piece, with no TPOT; does a proxy buffer them?",
             tally->unstreamed, plural(tally->unstreamed));
    if (tally->output < (1 - MOST_LENGTH_ERROR) * tally->asked_output)
        WARN(result,
             "answers had only %.0f %% of the tokens asked for: the server does not obey "
             "ignore_eos, or its context is full",
             100 * tally->output / tally->asked_output);
    if (fabs(tally->prompt - tally->asked_prompt) > MOST_LENGTH_ERROR * tally->asked_prompt)
        WARN(result, "prompts had %.0f %% of the tokens asked for",
             100 * tally->prompt / tally->asked_prompt);
    if (tally->cached > MOST_LENGTH_ERROR * tally->prompt)
        WARN(result,
             "the server had %.0f %% of the prompts' tokens in its cache, such as its chat "
             "template; use longer prompts, or --api completions",
             100 * tally->cached / tally->prompt);
}

/* A server is not in its stride until answers end as fast as they begin. Before that its batches
 * are smaller, which flatters latency and understates throughput. */
static void doubt_warm_up(const struct tally *tally, const struct load_step *step,
                          struct load_result *result)
{
    double answer_s = tally->answered ? tally->streaming_s / (double)tally->answered : 0;
    double ramp_s = answer_s - ns_to_s(step->warm_up_ns);
    if (ramp_s > fmax(MOST_RAMP_OF_WINDOW * result->window_s, LASTING_S))
        WARN(result,
             "an answer took %s s on average, so the load was still building up in the window; "
             "make --warm-up at least that long",
             format_number(answer_s).text);
}

static enum load_verdict decide(const struct tally *tally, struct load_result *result)
{
    size_t sent = result->requests + result->unfinished;
    if (result->client_bound)
        return LOAD_UNKNOWN;
    if (100 * tally->slow_starts > sent || 100 * tally->slow_streams > sent)
        return LOAD_BEYOND;
    if (result->interrupted || 100 * (tally->slow_streams + tally->unstreamed) > sent)
        return LOAD_UNKNOWN;
    if (sent >= LOAD_ENOUGH)
        return LOAD_WITHIN;
    WARN(result, "a 99th percentile needs %d requests, and there were %zu; lengthen --duration",
         LOAD_ENOUGH, sent);
    return LOAD_UNKNOWN;
}

void latency_sum_up(const struct exchange *exchanges, size_t count, const struct load_step *step,
                    struct load_result *result)
{
    AUTO(drop_tally) struct tally tally = {0};
    for (size_t i = 0; i < count; i++)
        if (exchange_counts(&exchanges[i], step->kind, result->window_s))
            judge(&exchanges[i], step, &tally, result);
    result->ttft = percentiles_of(&tally.ttft);
    result->tpot = percentiles_of(&tally.tpot);
    result->mean_prompt_tokens = tally.answered ? tally.prompt / (double)tally.answered : NAN;
    result->mean_output_tokens = tally.answered ? tally.output / (double)tally.answered : NAN;
    result->client_lag_p99_s = percentile(&tally.lag, 99);
    result->client_bound =
        (result->client_busy_pct > BUSY_CLIENT_PCT && result->window_s >= LASTING_S) ||
        result->client_lag_p99_s > MOST_LAG_OF_LIMIT * step->ttft_limit_s;
    sum_window(exchanges, count, result);
    add_doubts(&tally, result);
    doubt_warm_up(&tally, step, result);
    result->verdict = decide(&tally, result);
    if (result->verdict == LOAD_WITHIN && step->kind == LOAD_RATE &&
        queue_grows(exchanges, count, step, result->window_s))
        WARN(result, "the wait for a first token was still growing, so a longer step may miss "
                     "the limit; lengthen --duration");
}
