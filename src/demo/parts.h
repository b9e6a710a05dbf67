/* The things that a demo's workspace is filled with, in the order in which they are made. */
#pragma once

#include "demo/cluster.h"

/* The demo's day: the cluster is kept free of jobs for a check, the sweeps, a rest and HPL. */
#define DAY_CHECK_NS (3 * NS_PER_H)
#define DAY_SWEEPS_NS (5 * NS_PER_H)
#define DAY_REST_NS (10 * NS_PER_H)
#define DAY_HPL_NS (11 * NS_PER_H)
#define DAY_REOPENING_NS (13 * NS_PER_H)

/* The core phase, and what HPL does before and after it. */
#define HPL_CORE_NS NS_PER_H
#define HPL_MARGIN_NS (5 * NS_PER_MIN)

/* For the simulated tables and files that the product's readers are given. */
#define INPUTS_FOLDER "inputs"

/* A check for each week. */
MUST_CHECK int demo_checks(struct demo *demo, struct error *err);
/* A clock sweep of one GPU, and one of two nodes' GPUs. */
MUST_CHECK int demo_sweeps(struct demo *demo, struct error *err);
/* A fit of how many jobs a CPU node should run at once. */
MUST_CHECK int demo_packing(const struct demo *demo, struct error *err);
/* Adds the spells of an HPL run on the GPU nodes, and gives its speed in GFLOP/s. */
double demo_hpl(struct demo *demo);
/* A week of readings of the racks' PDUs, which see all the spells so far. */
MUST_CHECK int demo_recording(const struct demo *demo, struct error *err);
/* Judges that HPL run by the recording. */
MUST_CHECK int demo_green500(const struct demo *demo, double rmax_gflops, struct error *err);
/* A governor trial on the serving simulator. */
MUST_CHECK int demo_trial(const struct demo *demo, struct error *err);
