/* What all sources of site readings have in common. */
#pragma once

#include "base/base.h"

#define J_PER_WH 3600.0
#define J_PER_KWH 3.6e6

/* A channel can have readings of both kinds. */
enum reading_kind { READING_POWER_W, READING_ENERGY_J };

/* Both ends are included. */
struct period {
    int64_t from_utc_ns, to_utc_ns;
};
#define ALL_TIME ((struct period){INT64_MIN, INT64_MAX})

struct site_reading {
    int64_t utc_ns;
    enum reading_kind kind;
    double value;      /* a counter as the meter shows it, in J */
    double resolution; /* its smallest step; 0 if unknown */
    double wrap_j;     /* where a counter returns to zero; 0 if unknown */
    bool reset;        /* the meter says that the counter was reset since the reading before */
};
