/* Limits on a plan as a whole. A short file can stand for very many names. */
#pragma once

#include "base/fields.h"

enum { PLAN_MOST_HOST_NAMES = 2000000, PLAN_MOST_LABELS = 100 };

/* Takes the fields of the whole file, before its labels and benchmarks are read. */
void plan_check_limits(struct fields *fields);
