/* Sending a step's requests, each when it is due, and noting what becomes of them. */
#pragma once

#include "serving/latency.h"
#include "serving/load_energy.h"

/* Starts as {0}. */
struct load_traffic {
    struct exchange *exchanges; /* all that were due before the window's end */
    size_t count;
};
void drop_load_traffic(struct load_traffic *traffic);

/* Sets `window_s`, the client's percentages, `interrupted` and `failures` in `result`. `energy`,
 * which may be NULL, is told of the window. */
MUST_CHECK int load_traffic_send(struct load_client *client, const struct load_step *step,
                                 struct load_energy *energy, struct load_traffic *out,
                                 struct load_result *result, struct error *err);
