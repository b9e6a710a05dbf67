/* Reading every meter of this node in the background while something runs. */
#pragma once

#include "base/json.h"
#include "device/gpu.h"

#define STEADY_UTIL_PCT 85

struct sampler_config {
    int64_t interval_ns;
    const struct strlist *meters; /* as given to --meter; NULL or empty for all that are here */
    const struct gpus *gpus;      /* the GPUs that count; NULL for those of gpus_list() */
    bool gpus_only;               /* the run is about those GPUs: leave the rest of the node out */
    const char *trace_path;       /* a CSV file that grows while we sample; NULL for none */
    double steady_util_pct;       /* from which a moment is steady; 0 for STEADY_UTIL_PCT */
};

struct sampler;

/* Fails with ERR_INPUT unless `spec` is a well-formed --meter value. Touches no device. */
MUST_CHECK int meter_spec_check(const char *spec, struct error *err);

/* Tries each back end that takes no argument, waiting a few seconds at most for each meter. Gives
 * an array, for the caller to release, of {name, available, gives_energy, channels[], problem,
 * remedy}. `channels` has the ids of those that really gave a reading, and `available` says that
 * there is one. `problem` is null if all did. `remedy` is null if there is nothing to do, or
 * nothing is known. */
NEVER_NULL json_t *meters_survey(const struct host *host);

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
 *   energy_j, mean_power_w, edp_js, ed2p_js2: of the meters that do not overlap; null below 99 %
 *     coverage
 *   peak_power_w, steady_power_w, steady_s, steady_basis ("gpu" or "cpu"): of the same total
 *   coverage (0 to 1), boundary ("device" or "node"), estimated
 *   scopes[]: what the total is made of, such as "package", "dram" and "gpu"
 *   reason: why energy is null, with the remedy
 *   clock_mhz, temp_c: means over the window, of the GPUs if `gpus_only`, else of the CPUs
 *   util_pct (mean), memory_power_w (sum), throttle_reasons[]: of the GPUs; cpu_util_pct
 *   meters[]: id, energy_j, in_total, coverage and more; see docs/measure.md
 *   warnings[]: sentences */
NEVER_NULL json_t *sampler_stop(struct sampler *sampler);
/* Works on a sampler in any state. */
void drop_sampler(struct sampler **sampler);
