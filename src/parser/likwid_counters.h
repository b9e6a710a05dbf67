/* What likwid-perfctr measured for one group: as a table, as CSV (-O) or as a timeline (-t). */
#pragma once

#include "parser/lines.h"

enum { LIKWID_MOST_PACKAGES = 64 };

/* Over all the measured threads and the whole time. NaN where the group has no such metric. */
struct likwid_counters {
    double runtime_s;
    double energy_j, power_w; /* of the packages, and of DRAM if `with_dram` */
    bool with_dram;
    double clock_mhz; /* the mean of the threads that ran */
    double gflops, memory_gb_s;
    double package_w[LIKWID_MOST_PACKAGES]; /* in the order of the columns */
    size_t package_count;
};

bool likwid_counters_present(const struct lines *lines);
/* Fails with ERR_INPUT on several groups or regions, and on energy counters that stood still. */
MUST_CHECK int likwid_counters_read(const struct lines *lines, struct likwid_counters *out,
                                    struct error *err);
