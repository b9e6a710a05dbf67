/* How large the triad's arrays should be: well past the caches, and inside the memory. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

struct triad_limits {
    uint64_t asked_bytes;    /* for all arrays of all threads; 0 to have it chosen */
    uint64_t cache_bytes;    /* 0 if unknown */
    uint64_t headroom_bytes; /* UINT64_MAX if unknown */
    size_t threads;
};

/* Gives the number of elements in each array of each thread, a multiple of TRIAD_BLOCK, and adds
 * a warning for each way in which the size could mislead. Fails with ERR_DENIED if the size
 * asked for does not fit, or if none was asked for and what fits would measure the caches. */
MUST_CHECK int triad_size(const struct triad_limits *limits, size_t *count,
                          struct strlist *warnings, struct error *err);
