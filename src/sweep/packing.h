/* From measurements across packings to the answer of `sweep` and `fit`. It does no I/O.
 *
 * A sweep is about packing if pack_in_setting() holds for any of its settings. Pass every run to
 * packing_add_result() and every idle measurement to packing_add_idle(); then call packing_make()
 * in the place of advice_make(), and print with packing_print(). */
#pragma once

#include "base/text.h"
#include "sweep/advice.h"

enum packing_boundary { PACKING_UNSTATED, PACKING_DEVICE, PACKING_NODE };

/* One run, or one row of a table. What is unknown is NaN. */
struct packing_row {
    char *target;    /* NULL if the source names none */
    json_t *setting; /* any keys; {} for the default setting */
    double jobs;
    double cores, threads; /* of each job */
    double threads_per_core, sockets;
    double elapsed_s;       /* from the first start to the last end */
    double job_time_s;      /* the mean of the jobs' own times */
    double energy_j;        /* of all jobs, with the baseline */
    double active_energy_j; /* the same without it, if the source states that itself */
    double rate;            /* the jobs' mean headline metric, if more of it is better */
    double achieved_mhz;
    enum packing_boundary boundary;
    char *scopes; /* what the energy is the sum of; may be NULL */
};

struct packing_idle {
    char *target; /* NULL stands for every target that has none of its own */
    double power_w;
};

/* Starts as {0}, and owns all that it points to. */
struct packing_data {
    struct packing_row *rows;
    size_t row_count;
    struct packing_idle *idles;
    size_t idle_count;
    double window_s; /* the fixed window; 0 for each target's longest run */
    char *rate_unit; /* may be NULL */
    char *no_energy; /* why a run has no energy; may be NULL */
    bool estimated;
    struct strlist notes;    /* sentences about what was left out or assumed */
    struct strlist warnings; /* sentences about figures that are in doubt */
};

void drop_packing_data(struct packing_data *data);
/* Adds a row of one job with all else unknown, which takes over `setting`, and lends it. */
NEVER_NULL struct packing_row *packing_add_row(struct packing_data *data, const char *target,
                                               json_t *setting);
/* Takes a run's result.json: its `target`, `setting`, `status`, `reason`, `elapsed_s`, `metrics`,
 * `telemetry` (over the whole run, not its steady part) and `packing`, without which it is one job.
 * A run that is not ok becomes a note. Do not pass warm-up runs or idle runs. */
void packing_add_result(struct packing_data *data, const json_t *result);
/* The target's mean power with no job, by the same meters. Several are averaged; NaN is ignored. */
void packing_add_idle(struct packing_data *data, const char *target, double power_w);

/* Gives the JSON answer that docs/packing.md describes, without `format_version`, for the caller to
 * release. Fails with ERR_INPUT if there is no row, or the request is out of range. */
MUST_CHECK int packing_make(const struct packing_data *data, const struct advice_request *request,
                            json_t **out, struct error *err);
