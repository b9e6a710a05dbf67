/* What the histories of a group have done together. See docs/changes.md. */
#pragma once

#include "analysis/change.h"
#include "analysis/levels.h"

/* A round is a stretch of time in which each part has at most one observation: as a rule, one
 * campaign. Without a common shift there are no rounds. */
struct group_course {
    size_t rounds;
    int64_t *starts_ns;   /* each lies midway between two rounds; the first is INT64_MIN */
    double *curve;        /* the typical part's level in each round, in the values' unit; never 0 */
    struct levels levels; /* of the rounds */
    double noise_pct;     /* of the typical part */
};

struct group_course group_course_find(const struct history *histories, size_t count,
                                      double least_pct, bool lower_is_better,
                                      double false_alarm_rate);
void drop_group_course(struct group_course *course);
