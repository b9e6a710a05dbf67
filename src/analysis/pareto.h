/* The choices that no other beats in both of two aims. */
#pragma once

#include "base/base.h"

/* More is better in both. A choice with a NaN is neither on the front nor beats another. */
void pareto_mark(const double *first, const double *second, size_t count, bool *on_front);
