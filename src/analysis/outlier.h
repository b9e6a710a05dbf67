/* Which of a group of like parts fall behind the rest. docs/verdict.md gives the reasoning. */
#pragma once

#include "base/base.h"

enum { OUTLIER_FEWEST_PEERS = 3 };
/* Healthy parts differ by this much, so nothing closer to the median is ever an outlier. */
#define OUTLIER_FLOOR_PCT 5.0

/* A loss that needs no statistics if the other parts agree with each other. */
#define OUTLIER_GROSS_PCT 15.0

enum standing {
    STANDING_NORMAL,
    STANDING_OUTLIER,
    STANDING_UNCLEAR,   /* it is behind, but its peers are too few to rule out chance */
    STANDING_TOO_FEW,   /* the group is smaller than OUTLIER_FEWEST_PEERS */
    STANDING_SCATTERED, /* the group is so spread out that a sick part would not stand out */
};

/* Why a part of this standing is unjudged, or NULL if it is not. */
const char *standing_doubt(enum standing standing);

/* How far `value` is from `reference`, in percent of it; negative for worse. */
double deviation_pct(double value, double reference, bool lower_is_better);

/* Fills `standings[i]` for each part's `values[i]`, and returns the median. */
double outliers_find(const double *values, size_t count, bool lower_is_better,
                     enum standing *standings);
