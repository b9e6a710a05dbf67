/* All that a governor gets to see. The daemon reads it from the driver and the engine, and the
 * simulator makes it up, as late and as coarse. What is unknown is NaN. */
#pragma once

#include "base/base.h"

struct gpu_signals {
    double age_s; /* since the driver last answered */
    double clock_mhz;
    double power_w, power_limit_w;
    /* The shares of time with a kernel running, and with memory being accessed. */
    double util_pct, memory_util_pct;
    /* GPM counters, which only Hopper and later have. */
    double sm_active_pct, tensor_active_pct, dram_bandwidth_pct;
    bool power_capped; /* the power limit holds the clock down */
    bool distressed;   /* heat or the hardware's brake does */
};

enum { LATENCY_BUCKETS_MOST = 40 };

/* A Prometheus histogram, counted since the engine started. */
struct latency_histogram {
    double count, sum_s; /* NaN if the engine has none */
    size_t bucket_count; /* without +Inf */
    double upper_s[LATENCY_BUCKETS_MOST], cumulative[LATENCY_BUCKETS_MOST];
};

struct engine_signals {
    double age_s; /* since the last good scrape; NaN if there has been none */
    double waiting, running;
    double prompt_tokens, output_tokens; /* counters; a fall means a restart */
    bool tokens_lag;                     /* they move only when a request ends */
    double kv_usage;                     /* 0 to 1 */
    struct latency_histogram ttft, token_gap;
    bool gaps_are_means; /* token_gap counts each request's mean, and not each gap */
};

/* Of the GPUs that serve one model. */
struct signals {
    double now_s; /* monotonic */
    const struct gpu_signals *gpus;
    size_t gpu_count;
    const struct engine_signals *engine; /* NULL if the engine is not watched */
};

/* GPUs that serve one model, taken as one: that which holds the others up speaks for all. */
struct gpu_view {
    double clock_mhz;    /* the lowest */
    double busy;         /* the highest, 0 to 1 */
    double memory_ratio; /* the lowest share of its busy time that a GPU accessed memory */
    double tensor_ratio; /* the highest likewise of the tensor cores; NaN unless all have GPM */
    bool power_capped;
};

/* NULL, or the reason not to act on the GPUs' signals, in which case `out` is of no use. The
 * ratios are NaN if no GPU is busy enough to have one. */
const char *signals_view(const struct signals *signals, struct gpu_view *out);
/* NULL, or the reason not to act on an engine's signals. */
const char *signals_engine_fault(const struct engine_signals *engine);
/* How many are known to have taken longer than `limit_s`: those in the bucket that straddles it
 * are left out. NaN if the histogram cannot say. */
double histogram_count_above(const struct latency_histogram *histogram, double limit_s);
