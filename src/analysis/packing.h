/* The Baseline-Active model of a server that runs several like jobs (Ding et al., Eqs. 3 to 7):
 * P = P_baseline + P_unit * cores * jobs, where cores are logical ones. NaN in gives NaN out. */
#pragma once

#include "base/base.h"

/* "Active" is without the baseline. "Per core" is for each job and each of its logical cores. */
enum packing_figure {
    PACKING_PERF,
    PACKING_ELAPSED_S,
    PACKING_JOB_TIME_S,
    PACKING_TIME_PER_JOB_S,
    PACKING_TIME_PER_CORE_S,
    PACKING_POWER_W,
    PACKING_POWER_PER_CORE_W,
    PACKING_ENERGY_J,
    PACKING_ENERGY_PER_JOB_J,
    PACKING_ENERGY_PER_CORE_J, /* E*_unit */
    PACKING_ACTIVE_POWER_W,
    PACKING_ACTIVE_POWER_PER_CORE_W, /* P_unit */
    PACKING_ACTIVE_ENERGY_PER_JOB_J,
    PACKING_ACTIVE_ENERGY_PER_CORE_J, /* E_unit */
    PACKING_WINDOW_POWER_W,
    PACKING_WINDOW_POWER_PER_CORE_W,
    PACKING_WINDOW_ACTIVE_POWER_PER_CORE_W,
    PACKING_WINDOW_ENERGY_PER_JOB_J,
    PACKING_WINDOW_ENERGY_PER_CORE_J,
    PACKING_NAMED_COUNT,
    PACKING_COST = PACKING_NAMED_COUNT, /* power over perf: the energy of a unit of work */
    PACKING_JOB_SPEED,                  /* how fast each job gets on, in any unit */
    PACKING_FIGURE_COUNT,
};

/* As JSON and CSV spell them. */
extern const char *const packing_figure_names[PACKING_NAMED_COUNT];

struct packing_run {
    double jobs, threads;
    double elapsed_s, job_time_s;
    double energy_j;
    double active_energy_j; /* NaN to take the baseline from `energy_j` */
    double rate;            /* of each job, if jobs run for a fixed time; NaN for fixed work */
};

/* `perf` is jobs per hour, or the jobs' rates together. The window is the run and then idling, so
 * its figures are NaN for a longer run. */
void packing_figures(const struct packing_run *run, double idle_w, double window_s,
                     double out[PACKING_FIGURE_COUNT]);

/* All NaN if the points settle no line. */
struct baseline_active {
    double baseline_w, unit_w;
    double rmse_w, rmse_pct; /* NaN if there are no more points than unknowns */
};

/* Least squares of power on busy logical cores, through `idle_w` unless that is NaN. */
struct baseline_active baseline_active_fit(const double *busy, const double *power_w, size_t count,
                                           double idle_w);
