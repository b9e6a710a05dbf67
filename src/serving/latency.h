/* From what happened to each request to the figures of a step. No I/O. */
#pragma once

#include "serving/load.h"

/* Times are in seconds from the start of the window, and NaN for what did not happen. */
struct exchange {
    double due_s, sent_s, first_s, last_s, ended_s;
    enum { EXCHANGE_ANSWERED, EXCHANGE_FAILED, EXCHANGE_CUT_OFF } fate;
    size_t chunks, chunks_in_window;
    int32_t asked_prompt_tokens, asked_output_tokens;
    double prompt_tokens, output_tokens, cached_tokens; /* NaN unless the server told */
};

/* Whether it is among the `requests` of a step with this window. */
bool exchange_counts(const struct exchange *exchange, enum load_pattern kind, double window_s);

/* Fills in all but the energy, and adds warnings. `window_s`, `client_busy_pct` and `interrupted`
 * must be set. `exchanges` has every request that was due before the window's end. */
void latency_sum_up(const struct exchange *exchanges, size_t count, const struct load_step *step,
                    struct load_result *result);
