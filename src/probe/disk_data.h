/* What the disk probe writes: noise that differs with every page and every rewrite, so that storage
 * can neither compress nor deduplicate it, and that can be worked out again to check a read. */
#pragma once

#include "base/base.h"

/* Offsets, lengths and buffers are multiples of this, which suits direct I/O on any disk. */
#define DISK_PAGE_BYTES ((size_t)4096)

struct disk_data {
    uint64_t noise[DISK_PAGE_BYTES / sizeof(uint64_t)];
    uint64_t seed;
};

/* A piece of the file, as it is after being rewritten `version` times. */
struct disk_extent {
    uint64_t offset_bytes;
    size_t length_bytes;
    uint32_t version;
};

void disk_data_init(struct disk_data *data, uint64_t seed);
void disk_data_fill(const struct disk_data *data, struct disk_extent extent, void *buffer);
/* True if `buffer` holds exactly what disk_data_fill() gives. */
bool disk_data_matches(const struct disk_data *data, struct disk_extent extent, const void *buffer);
