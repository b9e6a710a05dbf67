/* Fetching an engine's metrics in a thread of its own, so that a slow engine delays no decision. */
#pragma once

#include "base/error.h"
#include "governor/signals.h"

struct scrape {
    struct engine_signals signals; /* all unknown while the endpoint is lost */
    const char *kind;              /* "vllm"; NULL until it has been read */
    int64_t attempts, failures;
    bool lost; /* the last attempt failed, and `failure` says why */
    struct error failure;
};

struct scraper;

/* Checks the URL, to which "/metrics" is added if it has no path. It touches no network. `api_key`
 * may be NULL, and is sent only over https or to this host. */
MUST_CHECK int scraper_open(const char *url, const char *api_key, int64_t interval_ns,
                            struct scraper **out, struct error *err);
MUST_CHECK int scraper_start(struct scraper *scraper, struct error *err);
/* Never waits for the engine. */
void scraper_latest(struct scraper *scraper, struct scrape *out);
/* Without its query, which may hold a secret. */
NEVER_NULL const char *scraper_url(const struct scraper *scraper);
void drop_scraper(struct scraper **scraper);
