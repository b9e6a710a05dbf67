/* As much of PromQL as it takes to keep old samples from passing for new ones. */
#pragma once

#include "base/error.h"

/* Starts as {0}. */
struct prometheus_query {
    /* A bare selector, whose stored samples can be asked for, each with its own time. */
    bool is_selector;
    /* That selector, or an expression that has a value only while all that it uses is fresh. */
    char *text;
};

/* At each moment, Prometheus evaluates an expression on samples up to five minutes old. The one
 * made here has no value if a sample older than `max_age_ns` bears on it. Fails with ERR_INPUT on
 * what would misplace readings in time; other mistakes are left for the server to find. */
MUST_CHECK int prometheus_query_prepare(const char *written, int64_t max_age_ns,
                                        struct prometheus_query *out, struct error *err);
