/* A request trace: when each request to a language model came, and how long it was. */
#pragma once

#include "table/sheet.h"

#define REQUEST_MOST_TOKENS 2000000
#define REQUESTS_MOST 50000000

struct request {
    double arrival_s;                     /* since the first request */
    int32_t prompt_tokens, output_tokens; /* each at least 1 */
};

/* Starts as {0}. */
struct requests {
    struct request *items; /* in order of arrival, and never none */
    size_t count;
    struct strlist notes; /* a sentence for each thing assumed or passed over */
};
void drop_requests(struct requests *requests);

/* Reads any table that sheet_open() does; `options` may be NULL. The columns are found by name
 * (docs/load.md). Arrivals are dates with times, or numbers in the header's unit, else seconds.
 * Rows with a missing value or no tokens are left out, with a note. */
MUST_CHECK int requests_read(const char *path, const struct sheet_options *options,
                             struct requests *out, struct error *err);
/* From the first arrival to the last. */
double requests_span_s(const struct requests *requests);
