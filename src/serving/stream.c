#include "serving/stream.h"

#include <string.h>

#include "base/file.h"

#define LONGEST_EVENT_BYTES (4 * MIB)

void drop_stream(struct stream *stream)
{
    free(stream->error);
    drop_text(&stream->line);
    drop_text(&stream->event);
    drop_text(&stream->before);
    drop_text(&stream->after);
    *stream = (struct stream){0};
}

const char *stream_error_message(const json_t *reply)
{
    const char *nested = json_get_text(json_object_get(reply, "error"), "message");
    static const char *const keys[] = {"message", "error", "detail"};
    for (size_t i = 0; !nested && i < COUNT_OF(keys); i++)
        nested = json_get_text(reply, keys[i]);
    return nested;
}

static void fail(struct stream *stream, const char *words)
{
    if (!stream->error)
        stream->error = xstrdup(words);
}

static bool has_text(const json_t *choice)
{
    static const char *const keys[] = {"content", "reasoning_content", "reasoning"};
    const json_t *delta = json_object_get(choice, "delta");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_string_length(json_object_get(delta, keys[i])))
            return true;
    return json_string_length(json_object_get(choice, "text")) ||
           json_array_size(json_object_get(delta, "tool_calls"));
}

static void add_chunk(struct stream *stream, int64_t now_ns)
{
    if (!stream->chunks++)
        stream->first_ns = now_ns;
    stream->last_ns = now_ns;
}

static void take_count(const json_t *object, const char *key, int64_t *count)
{
    int64_t value = json_get_integer(object, key);
    if (value > 0)
        *count = value;
}

static void take_json(struct stream *stream, const json_t *event, int64_t now_ns)
{
    const json_t *error = json_object_get(event, "error");
    if ((error && !json_is_null(error)) || str_equal(json_get_text(event, "object"), "error")) {
        const char *message = stream_error_message(event);
        fail(stream, message ? message : "an error with no message");
        return;
    }
    const json_t *choice = json_array_get(json_object_get(event, "choices"), 0);
    if (has_text(choice))
        add_chunk(stream, now_ns);
    const char *reason = json_get_text(choice, "finish_reason");
    if (str_equal(reason, "abort") || str_equal(reason, "error"))
        fail(stream, "the server gave up on the request");
    if (reason && reason[0] && !stream->finished) {
        stream->finished = true;
        stream->stop_ns = now_ns;
    }
    stream->reached_length |= str_equal(reason, "length");
    const json_t *usage = json_object_get(event, "usage");
    take_count(usage, "prompt_tokens", &stream->prompt_tokens);
    take_count(usage, "completion_tokens", &stream->output_tokens);
    take_count(json_object_get(usage, "prompt_tokens_details"), "cached_tokens",
               &stream->cached_tokens);
}

/* The closing quote of the JSON string whose inside starts at `inside`, or the NUL before it. */
static const char *string_end(const char *inside)
{
    while (*inside && *inside != '"')
        inside += inside[0] == '\\' && inside[1] ? 2 : 1;
    return inside;
}

/* Parsing is most of the cost of a stream, and nearly every event differs from the one before it
 * only in its text. This notes the rest of an event, so that the next can be known by it. */
static void learn_frame(struct stream *stream, const json_t *event, const char *data)
{
    const json_t *choice = json_array_get(json_object_get(event, "choices"), 0);
    const char *key = NULL;
    if (json_string_length(json_object_get(choice, "text")))
        key = "\"text\":";
    else if (json_string_length(json_object_get(json_object_get(choice, "delta"), "content")))
        key = "\"content\":";
    const char *found = key ? strstr(data, key) : NULL;
    stream->before.length = stream->after.length = 0;
    if (!found || strstr(found + 1, key))
        return;
    const char *quote = found + strlen(key) + strspn(found + strlen(key), " ");
    if (*quote != '"')
        return;
    text_add_bytes(&stream->before, data, (size_t)(quote + 1 - data));
    text_add(&stream->after, string_end(quote + 1));
}

static bool fits_frame(const struct stream *stream, const char *data)
{
    size_t length = stream->before.length;
    return length && strncmp(data, stream->before.data, length) == 0 && data[length] != '"' &&
           str_equal(string_end(data + length), stream->after.data);
}

static void take_event(struct stream *stream, int64_t now_ns)
{
    if (!stream->event.length)
        return;
    stream->event.length = 0;
    const char *data = str_trim(stream->event.data);
    if (str_equal(data, "[DONE]")) {
        stream->finished = true;
    } else if (fits_frame(stream, data)) {
        add_chunk(stream, now_ns);
    } else if (data[0]) {
        AUTO(drop_json) json_t *event = json_loads(data, JSON_ALLOW_NUL, NULL);
        if (json_is_object(event))
            take_json(stream, event, now_ns);
        else
            fail(stream, "an event is not a JSON object");
        learn_frame(stream, event, data);
    }
}

static void take_line(struct stream *stream, int64_t now_ns)
{
    const char *line = stream->line.data;
    size_t length = stream->line.length;
    stream->line.length = 0;
    if (!length) {
        take_event(stream, now_ns);
    } else if (str_starts(line, "data:")) {
        text_add_bytes(&stream->event, line + strlen("data:"), length - strlen("data:"));
        text_add(&stream->event, "\n");
    } else if (str_starts(line, "error:")) {
        /* Older llama.cpp. */
        fail(stream, line + strlen("error:"));
    }
}

bool stream_take(struct stream *stream, const char *bytes, size_t length, int64_t now_ns)
{
    for (const char *end = bytes + length; bytes < end && !stream->error;) {
        bool second_half = stream->after_cr && *bytes == '\n';
        stream->after_cr = false;
        if (second_half) {
            bytes++;
            continue;
        }
        const char *stop = memchr(bytes, '\n', (size_t)(end - bytes));
        stop = stop ? stop : end;
        const char *cr = memchr(bytes, '\r', (size_t)(stop - bytes));
        stop = cr ? cr : stop;
        text_add_bytes(&stream->line, bytes, (size_t)(stop - bytes));
        if (stream->line.length + stream->event.length > LONGEST_EVENT_BYTES)
            fail(stream, "an event is larger than 4 MiB");
        if (stop == end)
            break;
        stream->after_cr = cr != NULL;
        take_line(stream, now_ns);
        bytes = stop + 1;
    }
    return !stream->error;
}

void stream_end(struct stream *stream, int64_t now_ns)
{
    stream_take(stream, "\n\n\n", 3, now_ns);
}

int64_t stream_last_token_ns(const struct stream *stream)
{
    /* A lone chunk may as well be a whole answer that was held back. */
    bool textless = stream->chunks > 1 && stream->output_tokens > (int64_t)stream->chunks;
    return textless && stream->stop_ns > stream->last_ns ? stream->stop_ns : stream->last_ns;
}
