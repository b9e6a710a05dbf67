/* The server. Each step gives every decoding request a token, and fills up with prompt tokens in
 * order of arrival. */
#include "serving/sim.h"

#include <math.h>

#include "analysis/stats.h"
#include "serving/sim_gpu.h"

enum { SGLANG_LOG_STEPS = 40 };

struct stream {
    size_t request, last_step;
    double first_token_s;
};

struct server {
    const struct sim_setup *setup;
    const struct request *requests;
    struct sim_gpu gpu;
    double *arrivals_s, *ttfts_s, *tpots_s;
    /* Requests pass these stages in order, so each count is also the place of the next. */
    size_t issued, queued, admitted, prefilled;
    size_t finished, tpot_count, late, steps;
    double chunked_tokens; /* of the next prompt, done in earlier steps */
    double reserved_tokens, context_tokens;
    struct stream streams[STEP_STREAMS_MOST]; /* the one that ends soonest is last */
    size_t stream_count;
};

static double whole_tokens(const struct request *request)
{
    return (double)request->prompt_tokens + request->output_tokens;
}

/* When the next request reaches the scheduler. */
static double next_queued_s(const struct server *server)
{
    if (server->queued == server->issued)
        return INFINITY;
    return server->arrivals_s[server->queued] + server->setup->card->terms[TERM_ADMISSION_S];
}

/* Room for the whole reply is set aside, so that no request is ever evicted. */
static bool admit(struct server *server)
{
    if (server->admitted == server->queued ||
        server->admitted - server->finished == STEP_STREAMS_MOST)
        return false;
    double reserved = server->reserved_tokens + whole_tokens(&server->requests[server->admitted]);
    if (reserved > server->setup->card->kv_tokens && server->admitted > server->finished)
        return false;
    server->reserved_tokens = reserved;
    server->admitted++;
    return true;
}

static struct step plan_step(struct server *server)
{
    while (next_queued_s(server) <= server->gpu.now_s)
        server->queued++;
    struct step step = {.streams = (double)server->stream_count,
                        .context_tokens = server->context_tokens};
    double room = STEP_TOKENS_MOST - step.streams, wanted = -server->chunked_tokens;
    for (size_t i = server->prefilled; wanted < room && (i < server->admitted || admit(server));
         i++)
        wanted += server->requests[i].prompt_tokens;
    step.prompt_tokens = wanted < room ? wanted : room;
    return step;
}

static void finish(struct server *server, size_t place, double first_token_s)
{
    const struct request *request = &server->requests[place];
    bool late = server->ttfts_s[place] > server->setup->ttft_limit_s;
    double tpot_s = NAN;
    if (request->output_tokens > 1) {
        tpot_s = (server->gpu.now_s - first_token_s) / (request->output_tokens - 1);
        server->tpots_s[server->tpot_count++] = tpot_s;
        late |= tpot_s > server->setup->tpot_limit_s;
    }
    sim_telemetry_end(&server->gpu.telemetry, request, tpot_s);
    server->late += late;
    server->finished++;
    server->reserved_tokens -= whole_tokens(request);
    server->context_tokens -= whole_tokens(request);
    if (server->issued < server->setup->traffic.count)
        server->arrivals_s[server->issued++] = server->gpu.now_s;
}

static void give_first_token(struct server *server)
{
    size_t place = server->prefilled++;
    const struct request *request = &server->requests[place];
    struct engine_signals *engine = &server->gpu.telemetry.engine;
    double now_s = server->gpu.now_s;
    server->ttfts_s[place] = now_s - server->arrivals_s[place];
    sim_telemetry_observe(&engine->ttft, server->ttfts_s[place], 1);
    engine->prompt_tokens += request->prompt_tokens;
    engine->output_tokens++;
    server->chunked_tokens -= request->prompt_tokens;
    server->context_tokens += request->prompt_tokens + 1.0;

    struct stream stream = {place, server->steps + (size_t)request->output_tokens - 1, now_s};
    size_t at = server->stream_count++;
    for (; at && server->streams[at - 1].last_step < stream.last_step; at--)
        server->streams[at] = server->streams[at - 1];
    server->streams[at] = stream;
}

static void end_step(struct server *server, const struct step *step, double took_s)
{
    struct engine_signals *engine = &server->gpu.telemetry.engine;
    server->steps++;
    server->context_tokens += step->streams;
    server->chunked_tokens += step->prompt_tokens;
    engine->output_tokens += step->streams;
    sim_telemetry_observe(&engine->token_gap, took_s, step->streams);
    while (server->prefilled < server->admitted &&
           server->requests[server->prefilled].prompt_tokens <= server->chunked_tokens)
        give_first_token(server);
    while (server->stream_count &&
           server->streams[server->stream_count - 1].last_step == server->steps) {
        const struct stream *stream = &server->streams[--server->stream_count];
        finish(server, stream->request, stream->first_token_s);
    }
    /* The gauges move only when a step ends, and SGLang's seldom in decode. */
    if (server->setup->engine == SIM_SGLANG && step->prompt_tokens == 0 &&
        server->steps % SGLANG_LOG_STEPS)
        return;
    engine->waiting = (double)(server->queued - server->admitted);
    engine->running = (double)(server->admitted - server->finished);
    engine->kv_usage =
        (server->context_tokens + server->chunked_tokens) / server->setup->card->kv_tokens;
}

/* By nearest rank. Reorders the values. */
static double percentile(double *values, size_t count, size_t percent)
{
    return count ? stats_select(values, count, (count * percent + 99) / 100 - 1) : NAN;
}

static struct sim_result summarise(struct server *server)
{
    const struct sim_setup *setup = server->setup;
    const struct sim_gpu *gpu = &server->gpu;
    size_t count = setup->traffic.count;
    struct sim_result result = {.elapsed_s = gpu->now_s,
                                .energy_j = gpu->energy_j * (double)setup->card->gpu_count,
                                .prompt_tokens = gpu->telemetry.engine.prompt_tokens,
                                .output_tokens = gpu->telemetry.engine.output_tokens,
                                .late_pct = 100.0 * (double)server->late / (double)count,
                                .mean_clock_mhz = gpu->megacycles / gpu->now_s,
                                .capped_pct = 100 * gpu->capped_s / gpu->now_s,
                                .clock_changes = gpu->clock_changes};
    result.ttft_p50_s = percentile(server->ttfts_s, count, 50);
    result.ttft_p99_s = percentile(server->ttfts_s, count, 99);
    result.tpot_p50_s = percentile(server->tpots_s, server->tpot_count, 50);
    result.tpot_p99_s = percentile(server->tpots_s, server->tpot_count, 99);
    result.within_limits =
        result.ttft_p99_s <= setup->ttft_limit_s && !(result.tpot_p99_s > setup->tpot_limit_s);
    return result;
}

struct sim_result sim_run(const struct sim_setup *setup)
{
    const struct sim_traffic *traffic = &setup->traffic;
    size_t count = traffic->count;
    AUTO(drop_memory) double *times_s = xcalloc(3 * count, sizeof(double));
    struct server server = {.setup = setup,
                            .requests = traffic->requests,
                            .arrivals_s = times_s,
                            .ttfts_s = times_s + count,
                            .tpots_s = times_s + 2 * count,
                            .issued = count};
    if (traffic->concurrency && traffic->concurrency < count)
        server.issued = traffic->concurrency;
    for (size_t i = 0; i < count && !traffic->concurrency; i++)
        times_s[i] =
            (traffic->requests[i].arrival_s - traffic->requests[0].arrival_s) / traffic->speed;
    sim_gpu_start(&server.gpu, setup);
    while (server.finished < count) {
        struct step step = plan_step(&server);
        if (step.streams + step.prompt_tokens == 0) {
            sim_gpu_idle(&server.gpu, next_queued_s(&server));
            continue;
        }
        double began_s = server.gpu.now_s;
        sim_gpu_work(&server.gpu, &step);
        end_step(&server, &step, server.gpu.now_s - began_s);
    }
    return summarise(&server);
}
