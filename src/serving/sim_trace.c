#include "serving/sim_trace.h"

/* One stream is steady, and slow: more requests would add time and nothing else. */
enum { SINGLE_STREAM_REQUESTS = 200 };
/* With fewer, the 99th percentile hangs on a handful of requests. */
enum { REQUESTS_FEW = 1000 };
/* From about here on, attention adds over a quarter to a prompt's cost in an 8B model. */
enum { PROMPT_LONG_TOKENS = 16384 };

const char *const trace_part_names[] = {"all", "first-half", "second-half", NULL};
const char *const traffic_kind_names[] = {"mixed", "prefill-only", "single-stream", NULL};

static void keep_part(struct requests *trace, const struct trace_choice *choice)
{
    double middle_s = trace->items[0].arrival_s + requests_span_s(trace) / 2;
    size_t kept = 0;
    for (size_t i = 0; i < trace->count; i++) {
        enum trace_part half =
            trace->items[i].arrival_s < middle_s ? PART_FIRST_HALF : PART_SECOND_HALF;
        if (choice->part == PART_ALL || choice->part == half)
            trace->items[kept++] = trace->items[i];
    }
    trace->count = choice->most && choice->most < kept ? choice->most : kept;
    if (!choice->most && choice->kind == TRAFFIC_SINGLE_STREAM && kept > SINGLE_STREAM_REQUESTS) {
        trace->count = SINGLE_STREAM_REQUESTS;
        strlist_adopt(
            &trace->notes,
            xformat("The first %d of %zu requests stand for all; --requests changes that.",
                    SINGLE_STREAM_REQUESTS, kept));
    }
}

int sim_trace_choose(struct requests *trace, const struct trace_choice *choice, double kv_tokens,
                     struct sim_traffic *out, struct error *err)
{
    keep_part(trace, choice);
    if (!trace->count || (!choice->concurrency && !(requests_span_s(trace) > 0))) {
        error_set(err, ERR_INPUT, "the requests to simulate all arrive at the same moment");
        return error_hint(err, "use more of the trace, or ignore its times with --concurrency N");
    }
    double longest = 0;
    size_t long_prompts = 0;
    for (size_t i = 0; i < trace->count; i++) {
        struct request *request = &trace->items[i];
        if (choice->kind == TRAFFIC_PREFILL_ONLY)
            request->output_tokens = 1;
        if (choice->kind == TRAFFIC_SINGLE_STREAM)
            request->prompt_tokens = 1;
        long_prompts += request->prompt_tokens > PROMPT_LONG_TOKENS;
        double tokens = (double)request->prompt_tokens + request->output_tokens;
        longest = tokens > longest ? tokens : longest;
    }
    if (longest > kv_tokens) {
        error_set(err, ERR_INPUT, "a request of %.0f tokens does not fit into a KV cache of %.0f",
                  longest, kv_tokens);
        return error_hint(err, "give your engine's cache size as --kv-tokens");
    }
    if (!choice->concurrency && trace->count < REQUESTS_FEW)
        strlist_adopt(
            &trace->notes,
            xformat("%zu requests are few for a 99th percentile, so the capacity is rough.",
                    trace->count));
    if (long_prompts)
        strlist_adopt(&trace->notes, xformat("Prompts of over %d tokens (%zu here) take longer "
                                             "than simulated: every prompt token costs the same.",
                                             PROMPT_LONG_TOKENS, long_prompts));
    *out = (struct sim_traffic){.requests = trace->items,
                                .count = trace->count,
                                .speed = 1,
                                .concurrency = choice->concurrency};
    return 0;
}
