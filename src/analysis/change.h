/* Steps and drifts in the histories of a group of like parts. docs/changes.md has the method. */
#pragma once

#include "base/base.h"

/* One part's results, in order of time. The repeats of one campaign follow each other closely. */
struct history {
    const int64_t *times_ns;
    const double *values;
    size_t count;
};

enum change_kind { CHANGE_STEP, CHANGE_DRIFT };

#define CHANGE_WHOLE_GROUP SIZE_MAX

struct change {
    size_t history; /* its place among the histories, or CHANGE_WHOLE_GROUP */
    enum change_kind kind;
    size_t first;         /* the first affected result; 0 for a whole group */
    size_t before_first;  /* the earlier level is that of the results from here up to `first` */
    int64_t time_ns;      /* of the first affected result */
    double before, after; /* the level that it left, and where it is now, in the values' unit */
    double noise_pct;     /* the standard deviation of one result about its level */
    size_t affected;      /* for a whole group: how many span it, less those that plainly stayed */
};

/* Starts as {0}. */
struct changes {
    /* What still holds, for better or worse: at most one for the group and one for each history. A
     * part's change is what it did beyond the group's. One that has been undone is not here. */
    struct change *items;
    size_t count;
    /* For each history, where its present level starts: after its last step or the group's,
     * even one that was a recovery, or in the last part of a drift. Less than its count. */
    size_t *level_starts;
};

/* Each history is held against its own past and its own noise. Neither a single stray result nor a
 * shift of less than `least_pct` is a change. No history may be empty, and every value must
 * be finite. */
struct changes changes_find(const struct history *histories, size_t count, double least_pct,
                            bool lower_is_better);
void drop_changes(struct changes *changes);
