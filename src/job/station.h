/* One node's part in watching a run: its hardware and state, its meters and error counters. */
#pragma once

#include "device/state.h"
#include "job/result.h"
#include "meter/sampler.h"

/* Starts as {0}, and must not be moved once open. */
struct station {
    struct host *host;
    struct gpus gpus; /* for a GPU's run, that GPU alone */
    json_t *hardware;
    struct strlist warnings;
    char *fault; /* NULL, or which GPU is missing, hung or lost, or which grave error came */
    struct pcie_link link; /* of a GPU's run: the fastest that it was seen at */
    struct sampler *sampler;
    struct sampler_config config;
    char *trace_path, *state_path;
    json_t *errors_before;
};

/* Gets ready to sample. `suffix` goes into the names of its files in the attempt's folder. For a
 * GPU's run, it fails if that GPU cannot be told for certain: with ERR_UNAVAILABLE if there is
 * nothing wrong with the node. A named meter that is there but unusable gives ERR_DENIED. */
MUST_CHECK int station_open(const struct attempt *attempt, const char *suffix, struct station *out,
                            struct error *err);
/* Saves the node's state, with the keys of `more` (which may be NULL), and reads the error
 * counters. Call it once the set-up is over; sampler_start() then starts the window. */
void station_take_stock(struct station *station, json_t *more);
/* For a GPU's run: looks at its PCIe link. False if there is no need to look again. */
bool station_watch_link(struct station *station);
/* The sampler's summary, with "errors": how much each counter rose. */
NEVER_NULL json_t *station_stop(struct station *station);
void drop_station(struct station *station);
