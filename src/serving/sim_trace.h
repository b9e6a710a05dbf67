/* From a request trace to the traffic of a simulation. */
#pragma once

#include "serving/sim.h"

enum trace_part { PART_ALL, PART_FIRST_HALF, PART_SECOND_HALF };
enum traffic_kind { TRAFFIC_MIXED, TRAFFIC_PREFILL_ONLY, TRAFFIC_SINGLE_STREAM };
/* Each ends with NULL. */
extern const char *const trace_part_names[], *const traffic_kind_names[];

struct trace_choice {
    enum trace_part part;
    enum traffic_kind kind;
    size_t most; /* requests; 0 for all, or for a sample if they go one at a time */
    size_t concurrency;
};

/* Cuts `trace` down in place, and adds to its notes. `out` points into it. Fails with ERR_INPUT if
 * a request is too long for the KV cache, or if the arrivals are wanted and have no rate. */
MUST_CHECK int sim_trace_choose(struct requests *trace, const struct trace_choice *choice,
                                double kv_tokens, struct sim_traffic *out, struct error *err);
