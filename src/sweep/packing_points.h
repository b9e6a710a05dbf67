/* One target's rows as points, a point being the repeats of one setting. */
#pragma once

#include "analysis/packing.h"
#include "sweep/packing.h"

/* How the rows of one target are to be read. */
struct packing_basis {
    double idle_w, idle_ci95_w; /* as measured */
    double window_s;
    double add_w, scale; /* to the boundary: (measured + add_w) * scale */
    bool fixed_time;     /* the jobs' work is their rate times their time */
};

struct packing_point {
    const struct packing_row *row; /* the first of them */
    size_t repeats;
    double achieved_mhz;
    /* Over the repeats that have the figure. The intervals include that of the baseline. */
    double mean[PACKING_FIGURE_COUNT], ci95[PACKING_FIGURE_COUNT];
};

/* Starts as {0}. */
struct packing_points {
    struct packing_point *items;
    size_t count;
};

void drop_packing_points(struct packing_points *points);
/* Rows of one setting must be neighbours, and must outlive the points. */
struct packing_points packing_points_make(const struct packing_row *rows, size_t count,
                                          const struct packing_basis *basis);
/* Adds an entry to the array `effects` for each change of one key, other than jobs and cores,
 * that was measured with all else equal. */
void packing_points_effects(const struct packing_points *points, json_t *effects);
