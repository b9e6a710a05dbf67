/* One streamed completion, read from its server-sent events. No I/O. */
#pragma once

#include "base/json.h"
#include "base/text.h"

/* Starts as {0}. A chunk is an event with text, which may hold several tokens. */
struct stream {
    size_t chunks;
    int64_t first_ns, last_ns; /* when chunks came */
    int64_t stop_ns;           /* when the server gave its reason to stop; else 0 */
    int64_t prompt_tokens, output_tokens, cached_tokens; /* as the server counts; else 0 */
    bool finished, reached_length;
    char *error; /* in the server's words, which may repeat a secret; or NULL */

    bool after_cr;
    struct text line, event;
    struct text before, after; /* what stood around the text of the last chunk that was parsed */
};
void drop_stream(struct stream *stream);

/* Takes the next bytes of the body, cut anywhere. False once `error` is set. */
bool stream_take(struct stream *stream, const char *bytes, size_t length, int64_t now_ns);
/* For a body that has ended in good order: takes a last event that lacks its blank line. */
void stream_end(struct stream *stream, int64_t now_ns);
/* When the last token came, if there was a chunk. Under ignore_eos, an answer can end in a long
 * run of special tokens, which are counted but have no text. */
int64_t stream_last_token_ns(const struct stream *stream);
/* The message in a server's JSON error, or NULL. */
const char *stream_error_message(const json_t *reply);
