/* What an engine's metrics say of its load and of its latency. */
#pragma once

#include "governor/policy.h"

/* The recent part of a histogram. */
struct tail_watch {
    double count, sum_s, above;        /* as last scraped */
    double recent_count, recent_above; /* fading */
};

/* What happened between two scrapes. */
struct engine_interval {
    double time_s, prompt_tokens, output_tokens, running;
    bool lags; /* the tokens are those of the requests that ended */
};

struct engine_watch {
    double scraped_at_s, prompt_tokens, output_tokens, waiting, running;
    double queued_since_s, watched_s;
    struct tail_watch ttft, token_gap;
    bool restarted; /* found by the last update */
    bool live;      /* the counters are there to plan by */
    bool lags;      /* they move only when a request ends */
    /* Prompt tokens a second, over a few seconds and over many. */
    double prompt_rate, lasting_prompt_rate;
    /* Averages over a minute or so, a second: prompt tokens, their variance, and first tokens. */
    double mean_rate, rate_variance, request_rate;
    double mean_running;
    double recent_request_rate, output_rate; /* over a few seconds */
};

struct engine_watch engine_start(void);
/* True, with `interval` filled, if `engine` is a new scrape that follows on from the last. */
bool engine_update(struct engine_watch *watch, const struct policy_config *config,
                   const struct engine_signals *engine, double now_s,
                   struct engine_interval *interval);
/* Whether requests end with their first token or so, as in scoring and classifying. */
bool engine_prompts_only(const struct engine_watch *watch);
/* Whether the counters show replies of some length. */
bool engine_decodes(const struct engine_watch *watch);
/* Whether latency is in danger. `planned` is for a caller that accounts for a short queue. */
bool engine_pressed(const struct engine_watch *watch, const struct policy_config *config,
                    const struct engine_signals *engine, bool planned);
