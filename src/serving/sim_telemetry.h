/* What the driver and a scrape would show of the simulation: late and coarse. */
#pragma once

#include "serving/sim.h"

enum { TELEMETRY_HISTORY_TICKS = 32, TELEMETRY_GPUS_MOST = 16 };

/* Totals since the start. */
struct sim_activity {
    double energy_j, busy_s, memory_s, sm_s, tensor_s;
};

struct sim_telemetry {
    const struct card *card;
    enum sim_engine kind;
    double memory_s_per_pass, memory_s_per_prompt_token;
    size_t ticks;
    struct sim_activity activity, history[TELEMETRY_HISTORY_TICKS];
    struct gpu_signals gpus[TELEMETRY_GPUS_MOST];
    double last_clock_mhz;
    bool last_capped;
    /* The server keeps `engine` true. Its buckets are not cumulative until they are scraped. */
    struct engine_signals engine, in_transit, scraped;
    double scraped_at_s;
    /* Of the requests that have ended. */
    double ended_prompt_tokens, ended_output_tokens;
    struct latency_histogram ended_tpot;
};

void sim_telemetry_start(struct sim_telemetry *telemetry, const struct card *card,
                         enum sim_engine kind);
/* So much time was spent on `step`, or idle if that is NULL. */
void sim_telemetry_add(struct sim_telemetry *telemetry, const struct step *step,
                       struct step_cost cost, double span_s);
/* For a histogram of `engine`. */
void sim_telemetry_observe(struct latency_histogram *histogram, double value_s, double count);
/* A request has ended. `tpot_s` is NaN for a reply of one token. */
void sim_telemetry_end(struct sim_telemetry *telemetry, const struct request *request,
                       double tpot_s);
/* To be called every control period. The answer points into `telemetry`. */
struct signals sim_telemetry_tick(struct sim_telemetry *telemetry, double now_s, double clock_mhz,
                                  bool capped);
