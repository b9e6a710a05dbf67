/* The order of one target's runs in a sweep. It follows from what has been measured and from
 * nothing else, which is how a sweep resumes. No I/O.
 *
 * Each repeat goes once through all the settings, in an order of its own. The first starts with the
 * default setting, against which the others' effects are told. In a search, it goes on with the
 * search itself. */
#pragma once

#include "job/sweep_spec.h"

struct course {
    const struct sweep_spec *spec;
    json_t *values; /* for each axis, an array */
    json_t *done;
};

/* Takes over `values`. */
struct course course_new(const struct sweep_spec *spec, json_t *values);
void drop_course(struct course *course);

struct step {
    json_t *setting; /* NULL if the course is at its end */
    int repeat;      /* from 1 */
    size_t left;     /* runs, with this one; in a search, the most that there can be */
};

void drop_step(struct step *step);
struct step course_next(const struct course *course);
/* Records a run. `power_w` is at the user's boundary. */
void course_note(struct course *course, const struct step *step, double perf, double power_w);
