/* What each column of a packing table holds, going by its header. */
#pragma once

#include "sweep/readout_table.h"

enum packing_role {
    ROLE_TARGET,
    ROLE_BOUNDARY,
    ROLE_ESTIMATED,
    ROLE_JOBS,
    ROLE_CORES,
    ROLE_THREADS,
    ROLE_PERF,
    ROLE_POWER,
    ROLE_ENERGY,
    ROLE_TIME,
    ROLE_JOB_ENERGY,
    ROLE_JOB_ACTIVE_ENERGY,
    ROLE_JOB_TIME,
    ROLE_IDLE_POWER,
    ROLE_HOUR_POWER,
    ROLE_HOUR_ENERGY,
    ROLE_SINGLE_COUNT, /* a table has at most one of each of those */
    ROLE_SETTING = ROLE_SINGLE_COUNT,
    ROLE_REMARK, /* it tells repeats apart, or comments on them */
    ROLE_UNKNOWN,
};

struct packing_header {
    enum packing_role role;
    char unit[UNIT_SIZE]; /* "" if the header names none */
    char key[64];         /* in the setting, for ROLE_SETTING */
};

/* A header with any word that is not understood is ROLE_UNKNOWN: "peak power" is not the power. */
struct packing_header packing_header_read(const struct sheet_column *column);
/* Fills one header for each column: as the request says, or else by packing_header_read(). */
MUST_CHECK int packing_headers_read(const struct sheet *sheet,
                                    const struct readout_request *request,
                                    struct packing_header *out, struct error *err);
