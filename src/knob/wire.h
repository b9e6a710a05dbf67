/* How rackdyno-knob talks: it reads a line of words, and answers with a line of JSON. It speaks
 * first, and uses only its standard streams, since sudo closes the rest. */
#pragma once

#include "base/json.h"
#include "base/text.h"

/* Takes the next line, without its end, for the caller to free. `pending` keeps what came after it.
 * Gives 1, or 0 at the deadline, or -1 if the stream ends or the line exceeds `limit_bytes`. */
MUST_CHECK int wire_read(int fd, struct text *pending, size_t limit_bytes, int64_t deadline_mono_ns,
                         char **line);
/* Writes `answer` to standard output, with `failure` unless that is NULL. It never blocks for long,
 * and gives false if nobody is reading. */
bool wire_answer(json_t *answer, const struct error *failure);
/* Fails with the error that wire_answer() put in, if it did. */
MUST_CHECK int wire_failure(const json_t *answer, struct error *err);
