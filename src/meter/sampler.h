/* Reading every meter of this node in the background while something runs. */
#pragma once

#include "base/json.h"
#include "device/gpu.h"

struct sampler_config {
    int64_t interval_ns;
    const struct strlist *meters; /* as given to --meter; NULL or empty for all that are here */
    const struct gpus *gpus;      /* the GPUs that count; NULL for those of gpus_list() */
    bool gpus_only;               /* the run is about those GPUs: leave the rest of the node out */
    const char *trace_path;       /* a CSV file that grows while we sample; NULL for none */
};

struct sampler;

/* Finds and opens the meters, which can take a second with GPUs. A node with no meter is no error,
 * but a meter that was asked for by name and cannot be read is. `host` and what `config` points to
 * must outlive the sampler. */
MUST_CHECK int sampler_open(const struct host *host, const struct sampler_config *config,
                            struct sampler **out, struct error *err);
/* Takes the first reading and starts the window. Call it once. */
void sampler_start(struct sampler *sampler);
/* Takes the last reading and sums up the window, for the caller to release. It never waits long
 * for a meter. Whatever is unknown is null. The keys:
 *   elapsed_s, started (the UTC anchor of the trace)
 *   energy_j, mean_power_w, edp_js: of the meters that do not overlap; null below 99 % coverage
 *   coverage (0 to 1), boundary ("device" or "node"), estimated
 *   scopes[]: what the total is made of, such as "package", "dram" and "gpu"
 *   reason: why energy is null, with the remedy
 *   clock_mhz, temp_c: means over the window, of the GPUs if `gpus_only`, else of the CPUs
 *   meters[]: id, energy_j, in_total, coverage and more; see docs/measure.md
 *   warnings[]: sentences */
NEVER_NULL json_t *sampler_stop(struct sampler *sampler);
/* Works on a sampler in any state. */
void drop_sampler(struct sampler **sampler);
