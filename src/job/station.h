/* One node's part in watching a run: its hardware, and its meters. */
#pragma once

#include "job/result.h"
#include "meter/sampler.h"

/* Starts as {0}, and must not be moved once open. */
struct station {
    struct host *host;
    struct gpus gpus; /* for a GPU's run, that GPU alone */
    json_t *hardware;
    struct strlist warnings;
    struct sampler *sampler;
    struct sampler_config config;
    char *trace_path;
};

/* Gets ready to sample into `trace_name` in the attempt's folder. For a GPU's run, it fails if that
 * GPU cannot be told for certain: with ERR_UNAVAILABLE if there is nothing wrong with the node. */
MUST_CHECK int station_open(const struct attempt *attempt, const char *trace_name,
                            struct station *out, struct error *err);
void drop_station(struct station *station);
