/* Asking a Prometheus server for the samples of a stretch of time. */
#pragma once

#include "base/http.h"
#include "site/credentials.h"
#include "site/prometheus_query.h"

/* What it points to must outlive it. */
struct prometheus_api {
    const struct http_server *server;
    const struct credentials *credentials;
    const struct prometheus_query *query;
    struct http_client *http;
};

/* From just after `after_ms` to `to_ms`, both since 1970. An expression is evaluated at `to_ms`
 * and every `step_ms` before it. */
struct prometheus_span {
    int64_t after_ms, to_ms, step_ms;
};

/* Gives an array of series, each with its "metric" and its "values"; these may reach back to
 * `after_ms` itself. After a failure, `*too_much` says whether a shorter span may do. */
MUST_CHECK int prometheus_fetch(const struct prometheus_api *api, struct prometheus_span span,
                                int64_t timeout_ns, json_t **out, bool *too_much,
                                struct error *err);
