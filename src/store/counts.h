/* Tables keyed by 64-bit hashes, small enough for tens of millions of rows. */
#pragma once

#include "base/base.h"

/* Starts as {0}. Use one with counts_mark() or with counts_raise(), never both. */
struct counts {
    uint64_t *keys;
    uint32_t *values;
    size_t used, capacity;
};

void drop_counts(struct counts *counts);
/* Adds the key, and says whether it was new. */
bool counts_mark(struct counts *counts, uint64_t key);
/* Adds one to the key's count, and returns it. */
uint32_t counts_raise(struct counts *counts, uint64_t key);
