#include "store/counts.h"

#include "base/hash.h"

void drop_counts(struct counts *counts)
{
    free(counts->keys);
    free(counts->values);
    *counts = (struct counts){0};
}

static size_t find_slot(const struct counts *counts, uint64_t key)
{
    uint64_t state = key;
    size_t slot = random_next(&state) & (counts->capacity - 1);
    while (counts->keys[slot] && counts->keys[slot] != key)
        slot = (slot + 1) & (counts->capacity - 1);
    return slot;
}

static void grow(struct counts *counts, bool with_values)
{
    struct counts old = *counts;
    counts->capacity = old.capacity ? 2 * old.capacity : 64;
    counts->keys = xcalloc(counts->capacity, sizeof *counts->keys);
    counts->values = with_values ? xcalloc(counts->capacity, sizeof *counts->values) : NULL;
    for (size_t i = 0; i < old.capacity; i++) {
        if (!old.keys[i])
            continue;
        size_t slot = find_slot(counts, old.keys[i]);
        counts->keys[slot] = old.keys[i];
        if (with_values)
            counts->values[slot] = old.values[i];
    }
    drop_counts(&old);
}

static size_t claim(struct counts *counts, uint64_t key, bool with_values)
{
    if (counts->used >= counts->capacity / 4 * 3)
        grow(counts, with_values);
    key = key ? key : 1; /* 0 marks a free slot */
    size_t slot = find_slot(counts, key);
    counts->used += !counts->keys[slot];
    counts->keys[slot] = key;
    return slot;
}

bool counts_mark(struct counts *counts, uint64_t key)
{
    size_t before = counts->used;
    claim(counts, key, false);
    return counts->used > before;
}

uint32_t counts_raise(struct counts *counts, uint64_t key)
{
    size_t slot = claim(counts, key, true);
    return ++counts->values[slot];
}
