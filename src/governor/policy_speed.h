/* Learns how long the engine's work takes at each clock, from the tokens that it gets through in
 * its busy time. */
#pragma once

#include "governor/policy_engine.h"
#include "governor/policy_regime.h"

/* A pass through the model, a decoding request in it and a prompt token each take a fixed time and
 * a time that goes with the clock's period. */
enum { SPEED_TERMS = 6 };

struct speed_model {
    double top_mhz;
    double terms_s[SPEED_TERMS], covariance[SPEED_TERMS][SPEED_TERMS];
    double lessons;
    /* Since the last scrape. */
    double ticks_s, busy_s, compute_s, slowness_s, prompt_slowness_s;
    /* Since the last lesson. */
    double window_s, window_busy_s, window_compute_s, work[SPEED_TERMS];
    struct engine_interval gathered; /* of an engine whose counters lag */
    size_t endings;                  /* the intervals in it that brought tokens */
};

struct speed {
    double pass_s, stream_s, prompt_token_s;
};

struct speed_model speed_start(double top_mhz);
/* To be called every control period. */
void speed_tick(struct speed_model *model, const struct gpu_view *view,
                const struct regime_watch *regime, double step_s);
void speed_learn(struct speed_model *model, const struct engine_interval *interval);
bool speed_known(const struct speed_model *model);
/* Only once it is known. Each time is positive, and none falls as the clock does. */
struct speed speed_at(const struct speed_model *model, double clock_mhz);
