/* One simulated run of a continuous-batching server on a card. The same setup gives the same
 * result. docs/govern-simulate.md states the assumptions. */
#pragma once

#include "governor/signals.h"
#include "serving/card.h"
#include "serving/requests.h"

/* At least one request, and each must fit into the card's KV cache. */
struct sim_traffic {
    const struct request *requests;
    size_t count;
    double speed;       /* the gaps between arrivals are divided by this */
    size_t concurrency; /* if not 0, arrival times are ignored and so many are kept in flight */
};

/* Whose metrics the server shows. It schedules alike under every name. */
enum sim_engine { SIM_VLLM, SIM_SGLANG, SIM_TGI, SIM_LLAMA_CPP };

struct sim_controller {
    /* Called every control period. Gives the clock to lock, or NaN for none. */
    double (*decide)(void *context, const struct signals *signals);
    void *context;
    bool watches_engine;
};

struct sim_setup {
    const struct card *card;
    struct sim_traffic traffic;
    double ttft_limit_s, tpot_limit_s;
    enum sim_engine engine;
    double locked_mhz;                /* at the start; NaN for no lock */
    struct sim_controller controller; /* optional */
    double clock_change_s;            /* 0 draws each from 5 to 500 ms */
    uint64_t seed;                    /* of those draws */
};

/* From the first arrival to the last token. TPOT is NaN if no reply has two tokens. */
struct sim_result {
    double elapsed_s, energy_j; /* of all the card's GPUs */
    double prompt_tokens, output_tokens;
    double late_pct; /* requests over either limit */
    double ttft_p50_s, ttft_p99_s, tpot_p50_s, tpot_p99_s;
    double mean_clock_mhz, capped_pct; /* over time */
    size_t clock_changes;
    bool within_limits; /* at both 99th percentiles */
};

struct sim_result sim_run(const struct sim_setup *setup);
