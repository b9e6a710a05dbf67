/* One request: what is sent, and whether the reply is an answer. */
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/quantity.h"
#include "serving/load_client.h"

enum { WORD_BYTES = 5, LONGEST_QUOTE = 240 };

/* Common enough to be one token each, and equally long for a model that reads letters. */
static const char vocabulary[] =
    " time year work life hand part case week home room area book word side kind head"
    " hour game line city name team idea body back face door girl food foot plan road"
    " town tree wall rock fire fish bird land star wind rain snow ship song bank park"
    " make take come look want give find tell call keep help talk turn show play move";

void drop_load_call(struct load_call *call)
{
    free(call->json);
    drop_stream(&call->stream);
    drop_text(&call->body);
}

static bool take_body(struct http_call *http, const char *bytes, size_t length)
{
    struct load_call *call = (struct load_call *)http;
    text_add_bytes(&call->body, bytes, length);
    return call->body.length <= 4 * MIB;
}

bool load_call_take(struct http_call *http, const char *bytes, size_t length)
{
    if (http->status != 200)
        return take_body(http, bytes, length);
    return stream_take(&((struct load_call *)http)->stream, bytes, length, clock_mono_ns());
}

void load_call_models(const struct load_client *client, struct load_call *out)
{
    *out = (struct load_call){.http = {.path = client->models_path,
                                       .timeout_ns = client->options->timeout_ns,
                                       .take = take_body}};
}

void load_call_completion(struct load_client *client, size_t words, int32_t output_tokens,
                          struct load_call *out)
{
    AUTO(drop_text) struct text prompt = {0};
    for (size_t i = 0; i < words; i++) {
        size_t pick = random_next(&client->random) % (sizeof vocabulary / WORD_BYTES);
        text_add_bytes(&prompt, &vocabulary[pick * WORD_BYTES], WORD_BYTES);
    }
    AUTO(drop_json) json_t *body = json_object();
    json_put_text(body, "model", client->model);
    json_t *text = json_string_nocheck(text_str(&prompt) + 1);
    if (client->options->api == LOAD_CHAT)
        json_object_set_new(body, "messages",
                            json_pack("[{s:s,s:o}]", "role", "user", "content", text));
    else
        json_object_set_new(body, "prompt", text);
    json_put_integer(body, "max_tokens", output_tokens);
    json_put_bool(body, "stream", true);
    if (client->ask < ASK_NO_USAGE)
        json_object_set_new(body, "stream_options", json_pack("{s:b}", "include_usage", 1));
    if (client->ask < ASK_NO_IGNORE_EOS)
        json_put_bool(body, "ignore_eos", true);
    *out = (struct load_call){.json = json_canonical(body)};
    out->http = (struct http_call){.path = client->completions_path,
                                   .json = out->json,
                                   .timeout_ns = client->options->timeout_ns,
                                   .take = load_call_take};
}

/* How much of `words` is a piece of the key. Servers repeat it whole, cut short or masked. */
static size_t key_piece(const char *key, const char *words)
{
    size_t longest = 0;
    for (const char *from = key; *from; from++) {
        size_t length = 0;
        while (from[length] && from[length] == words[length])
            length++;
        longest = length > longest ? length : longest;
    }
    return longest >= 6 || longest == strlen(key) ? longest : 0;
}

void load_quote(const struct load_client *client, const char *words, struct text *out)
{
    AUTO(drop_text) struct text kept = {0};
    while (*words && kept.length < LONGEST_QUOTE) {
        size_t secret = client->key ? key_piece(client->key, words) : 0;
        if (secret)
            text_add(&kept, "[key]");
        else
            text_add_bytes(&kept, strchr("\r\n\t", *words) ? " " : words, 1);
        words += secret ? secret : 1;
    }
    text_add_printable(out, text_str(&kept), kept.length);
    text_add(out, *words ? "..." : "");
}

static char *describe_status(const struct load_client *client, const struct load_call *call)
{
    struct text failure = {0};
    text_format(&failure, "HTTP %ld", call->http.status);
    if (call->body.length && call->http.status != 401 && call->http.status != 403) {
        AUTO(drop_json) json_t *reply = json_loadb(call->body.data, call->body.length, 0, NULL);
        const char *message = stream_error_message(reply);
        text_add(&failure, ": ");
        load_quote(client, message ? message : call->body.data, &failure);
    }
    return text_take(&failure);
}

char *load_call_failure(const struct load_client *client, struct load_call *call)
{
    const struct http_call *http = &call->http;
    struct stream *stream = &call->stream;
    if (http->status && http->status != 200)
        return describe_status(client, call);
    if (http->ending == HTTP_WHOLE)
        stream_end(stream, clock_mono_ns());
    if (stream->error) {
        struct text failure = {0};
        text_add(&failure, "error in the stream: ");
        load_quote(client, stream->error, &failure);
        return text_take(&failure);
    }
    if (stream->finished)
        return stream->chunks || stream->output_tokens || stream->reached_length
                   ? NULL
                   : xstrdup("the answer was empty");
    if (http->ending == HTTP_TIMED_OUT)
        return xformat("timed out after %s", format_duration(client->options->timeout_ns).text);
    if (http->ending != HTTP_WHOLE)
        return xformat("%s: %s", http->status ? "the connection broke" : "no reply", http->detail);
    if (!call->json)
        return NULL;
    return xstrdup(stream->chunks ? "the stream ended before the answer did"
                                  : "the reply held no streamed answer");
}
