/* The committed runs of a campaign, read from their folders or its archive. */
#pragma once

#include <math.h>

#include "base/metric.h"
#include "job/result.h"
#include "store/device_draw.h"
#include "store/workspace.h"

/* NaN where nothing was measured. */
struct telemetry {
    double energy_j, power_w, coverage, clock_mhz, temp_c;
    double steady_power_w, memory_power_w;
};

#define TELEMETRY_UNKNOWN ((struct telemetry){NAN, NAN, NAN, NAN, NAN, NAN, NAN})

/* What result.json says; docs/store.md explains the fields. Text that it lacks is NULL. */
struct run {
    char *id, *campaign, *benchmark, *target, *setting;
    int round, repeat, attempt;
    bool superseded; /* another attempt at the same run counts instead */
    bool burn_in;    /* it is one of the repeats for a time */

    char *cluster, *definition, *origin, *per, *nodes;
    char *hardware_class, *cpu_model, *gpu_model, *part_uuid;
    double memory_bytes;

    enum run_status status;
    bool unavailable; /* untested as foreseen: its node was out of service, or it is optional */
    char *fault;      /* something was wrong with the node, whatever came of the run */
    char *reason, *output_tail, *job_id;
    int64_t time_utc_ns;
    double elapsed_s, exit_status;
    struct metrics metrics;
    struct strlist warnings;

    struct telemetry telemetry;
    char *boundary, *scopes, *throttle_reasons, *energy_reason;
    char *errors; /* the error counters that rose, as a JSON object; NULL if none did */
    bool estimated;
    size_t metered_gpus; /* those that were read, in the total or not, */
    double gpu_power_w;  /* and what they drew */
    struct device_draw draw;
};

/* Starts as {0}. */
struct runs {
    struct run *items; /* by benchmark, target, setting, round, repeat and attempt */
    size_t count;
    struct strlist damaged; /* a sentence for each result that could not be read */
};

/* Adds the path of each of the campaign's result files; in an archive, the path that it had. */
MUST_CHECK int runs_find(const struct workspace *workspace, const char *campaign,
                         struct strlist *paths, struct error *err);
/* Loads one run by its id. ERR_UNAVAILABLE if it has no result. */
MUST_CHECK int runs_load_one(const struct workspace *workspace, const char *id, struct runs *out,
                             struct error *err);
/* Loads what runs_find() finds. A damaged file is no error, but one of a newer format is. */
MUST_CHECK int runs_load(const struct workspace *workspace, const char *campaign, struct runs *out,
                         struct error *err);
/* How many of `planned` runs have no result, not even a damaged one. */
size_t runs_lacking(const struct runs *runs, size_t planned);
void drop_runs(struct runs *runs);
