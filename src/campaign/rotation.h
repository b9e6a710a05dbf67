/* A round-robin schedule, in which any two of a number of nodes meet once. */
#pragma once

#include "base/base.h"

struct meeting {
    size_t first, second; /* numbers from 0; equal for the node that an odd count leaves over */
};

/* The steps after which the schedule repeats. `count` must not be 0. */
size_t rotation_length(size_t count);
/* The meetings of each step. */
size_t rotation_width(size_t count);
/* Step 0 has 0 with 1, 2 with 3 and so on. `place` is below rotation_width(). */
struct meeting rotation_meeting(size_t count, size_t step, size_t place);
