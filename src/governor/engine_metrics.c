#include "governor/engine_metrics.h"

#include <math.h>
#include <string.h>

#include "parser/exposition_reader.h"

/* The histograms come last. An old name counts only where the new one is absent. */
enum field { WAITING, RUNNING, PROMPT, OUTPUT, KV, OLD_KV, TTFT, GAP, OLD_GAP, FIELD_COUNT };

static const struct dialect {
    const char *kind, *prefix; /* ':' or '_' follows the prefix, since some proxies rewrite it */
    bool tokens_lag, gaps_are_means;
    const char *names[FIELD_COUNT];
} dialects[] = {
    {"vllm",
     "vllm",
     false,
     false,
     {"num_requests_waiting", "num_requests_running", "prompt_tokens_total",
      "generation_tokens_total", "kv_cache_usage_perc", "gpu_cache_usage_perc",
      "time_to_first_token_seconds", "inter_token_latency_seconds",
      "time_per_output_token_seconds"}},
    {"sglang",
     "sglang",
     true,
     false,
     {"num_queue_reqs", "num_running_reqs", "prompt_tokens_total", "generation_tokens_total",
      "token_usage", NULL, "time_to_first_token_seconds", "inter_token_latency_seconds",
      "time_per_output_token_seconds"}},
    {"tgi",
     "tgi",
     true,
     true,
     {"queue_size", "batch_current_size", "request_input_length_sum",
      "request_generated_tokens_sum", [GAP] = "request_mean_time_per_token_duration"}},
    {"llama.cpp",
     "llamacpp",
     true,
     false,
     {"requests_deferred", "requests_processing", "prompt_tokens_total", "tokens_predicted_total",
      "kv_cache_usage_ratio"}},
};

enum part { PART_WHOLE, PART_BUCKET, PART_SUM, PART_COUNT };
static const char *const part_endings[] = {"", "_bucket", "_sum", "_count"};

struct total {
    double value;
    bool seen;
};

struct tally {
    const struct dialect *dialect;
    struct total totals[FIELD_COUNT][COUNT_OF(part_endings)];
    struct latency_histogram buckets[FIELD_COUNT - TTFT];
    uint64_t *ranked; /* the series that one rank of a model has already given */
    size_t ranked_count;
};

struct meaning {
    const struct dialect *dialect;
    enum field field;
    enum part part;
};

static void drop_tally(struct tally *tally)
{
    free(tally->ranked);
}

static bool cut_start(struct excerpt *name, const char *start)
{
    if (!start || !name->length || name->start[0] != start[0])
        return false;
    size_t length = strlen(start);
    if (length > name->length || memcmp(name->start, start, length) != 0)
        return false;
    *name = (struct excerpt){name->start + length, name->length - length};
    return true;
}

static bool find_field(struct excerpt name, struct meaning *out)
{
    for (out->field = 0; out->field < FIELD_COUNT; out->field++) {
        struct excerpt rest = name;
        if (!cut_start(&rest, out->dialect->names[out->field]))
            continue;
        for (out->part = 0; out->part <= PART_COUNT; out->part++)
            if ((out->part == PART_WHOLE) == (out->field < TTFT) &&
                excerpt_is(rest, part_endings[out->part]))
                return true;
    }
    return false;
}

static bool find_meaning(struct excerpt name, struct meaning *out)
{
    for (out->dialect = dialects; out->dialect < dialects + COUNT_OF(dialects); out->dialect++)
        if (cut_start(&name, out->dialect->prefix))
            return (cut_start(&name, ":") || cut_start(&name, "_")) && find_field(name, out);
    return false;
}

/* FNV-1a. */
static uint64_t mix(uint64_t hash, struct excerpt excerpt)
{
    for (size_t i = 0; i < excerpt.length; i++)
        hash = (hash ^ (unsigned char)excerpt.start[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static bool names_rank(struct excerpt label)
{
    return excerpt_is(label, "tp_rank") || excerpt_is(label, "pp_rank") ||
           excerpt_is(label, "moe_ep_rank");
}

/* The ranks that share one copy of a model each report the same requests. */
static bool is_repeat(struct tally *tally, struct excerpt name,
                      const struct exposition_values *values)
{
    bool ranked = false;
    for (size_t i = 0; i < values->label_count; i++)
        ranked = ranked || names_rank(values->labels[i].name);
    if (!ranked)
        return false;
    uint64_t series = mix(1, name);
    for (size_t i = 0; i < values->label_count; i++)
        if (!names_rank(values->labels[i].name))
            series += mix(mix(1, values->labels[i].name), values->labels[i].value);
    for (size_t i = 0; i < tally->ranked_count; i++)
        if (tally->ranked[i] == series)
            return true;
    *APPEND(tally->ranked, tally->ranked_count) = series;
    return false;
}

/* SGLang gives its queue and its batch whole under an empty priority, and again by priority. */
static bool is_breakdown(enum field field, const struct exposition_values *values)
{
    for (size_t i = 0; (field == WAITING || field == RUNNING) && i < values->label_count; i++)
        if (excerpt_is(values->labels[i].name, "priority") && values->labels[i].value.length)
            return true;
    return false;
}

static double upper_bound_s(const struct exposition_values *values)
{
    for (size_t i = 0; i < values->label_count; i++) {
        struct excerpt text = values->labels[i].value;
        char *end;
        if (!excerpt_is(values->labels[i].name, "le"))
            continue;
        double bound_s = strtod(text.start, &end);
        return text.length && end == text.start + text.length ? bound_s : NAN;
    }
    return NAN;
}

/* Of too many buckets the lowest are kept. They are cumulative, so each stays true. */
static void add_bucket(struct latency_histogram *histogram, double upper_s, double count)
{
    size_t at = 0;
    while (at < histogram->bucket_count && histogram->upper_s[at] < upper_s)
        at++;
    if (at == LATENCY_BUCKETS_MOST || isinf(upper_s))
        return;
    if (at == histogram->bucket_count || histogram->upper_s[at] != upper_s) {
        histogram->bucket_count += histogram->bucket_count < LATENCY_BUCKETS_MOST;
        for (size_t i = histogram->bucket_count - 1; i > at; i--) {
            histogram->upper_s[i] = histogram->upper_s[i - 1];
            histogram->cumulative[i] = histogram->cumulative[i - 1];
        }
        histogram->upper_s[at] = upper_s;
        histogram->cumulative[at] = 0;
    }
    histogram->cumulative[at] += count;
}

static int add_sample(struct tally *tally, const struct exposition_reader *reader,
                      struct meaning meaning, struct error *err)
{
    struct exposition_values values;
    if (tally->dialect && tally->dialect != meaning.dialect) {
        error_set(err, ERR_INPUT, "it has the metrics of both %s and %s", tally->dialect->kind,
                  meaning.dialect->kind);
        return error_hint(err, "name the page of the one engine that runs on these GPUs");
    }
    tally->dialect = meaning.dialect;
    if (exposition_read(reader, &values, err) < 0)
        return -1;
    if (is_breakdown(meaning.field, &values) || is_repeat(tally, reader->name, &values))
        return 0;
    double value = isfinite(values.value) && values.value >= 0 ? values.value : NAN;
    struct total *total = &tally->totals[meaning.field][meaning.part];
    if (meaning.field != KV && meaning.field != OLD_KV)
        total->value += value;
    else if (isnan(value) || value > total->value)
        total->value = value;
    total->seen = true;
    if (meaning.part != PART_BUCKET)
        return 0;
    double upper_s = upper_bound_s(&values);
    if (isnan(upper_s))
        return error_set(err, ERR_INPUT, "line %zu: a bucket needs a number in its label 'le'",
                         reader->line_number);
    add_bucket(&tally->buckets[meaning.field - TTFT], upper_s, value);
    return 0;
}

static double total_of(const struct tally *tally, enum field field, enum part part)
{
    return tally->totals[field][part].seen ? tally->totals[field][part].value : NAN;
}

static struct latency_histogram histogram_of(const struct tally *tally, enum field field)
{
    struct latency_histogram histogram = tally->buckets[field - TTFT];
    histogram.count = total_of(tally, field, PART_COUNT);
    histogram.sum_s = total_of(tally, field, PART_SUM);
    if (isnan(histogram.count) || isnan(total_of(tally, field, PART_BUCKET)))
        histogram.bucket_count = 0;
    return histogram;
}

static struct engine_signals signals_of(const struct tally *tally)
{
    return (struct engine_signals){
        .age_s = NAN,
        .waiting = total_of(tally, WAITING, PART_WHOLE),
        .running = total_of(tally, RUNNING, PART_WHOLE),
        .prompt_tokens = total_of(tally, PROMPT, PART_WHOLE),
        .output_tokens = total_of(tally, OUTPUT, PART_WHOLE),
        .tokens_lag = tally->dialect && tally->dialect->tokens_lag,
        .kv_usage = total_of(tally, tally->totals[KV][PART_WHOLE].seen ? KV : OLD_KV, PART_WHOLE),
        .ttft = histogram_of(tally, TTFT),
        .token_gap = histogram_of(tally, tally->totals[GAP][PART_COUNT].seen ? GAP : OLD_GAP),
        .gaps_are_means = tally->dialect && tally->dialect->gaps_are_means,
    };
}

struct engine_signals engine_signals_unknown(void)
{
    return signals_of(&(struct tally){0});
}

int engine_metrics_parse(const char *page, struct engine_signals *out, const char **kind,
                         struct error *err)
{
    AUTO(drop_tally) struct tally tally = {0};
    struct exposition_reader reader = {.next = page};
    struct meaning meaning;
    while (exposition_next(&reader)) {
        if (!find_meaning(reader.name, &meaning))
            exposition_skip_alike(&reader);
        else if (add_sample(&tally, &reader, meaning, err) < 0)
            return -1;
    }
    if (!tally.dialect) {
        error_set(err, ERR_INPUT, "it has no metrics of vLLM, SGLang, TGI or llama.cpp");
        return error_hint(err, "name the engine's own /metrics page; some engines fill it only "
                               "after their first request");
    }
    *out = signals_of(&tally);
    *kind = tally.dialect->kind;
    return 0;
}
