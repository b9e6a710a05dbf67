#include "probe/disk_data.h"

#include "base/hash.h"

/* Drawing a fresh number for every word would be slower than a fast disk. So each page is the same
 * noise under two keys of its own, which takes two vector instructions for 16 bytes. */
typedef uint64_t lanes __attribute__((vector_size(16), aligned(8), may_alias));

#define PAGE_LANES (DISK_PAGE_BYTES / sizeof(lanes))

struct keys {
    lanes add, flip;
};

static struct keys page_keys(const struct disk_data *data, uint64_t offset_bytes, uint32_t version)
{
    uint64_t state = data->seed ^ offset_bytes;
    state = random_next(&state) ^ version;
    uint64_t add = random_next(&state);
    uint64_t flip = random_next(&state);
    return (struct keys){{add, flip}, {flip, add}};
}

void disk_data_init(struct disk_data *data, uint64_t seed)
{
    for (size_t i = 0; i < COUNT_OF(data->noise); i++)
        data->noise[i] = random_next(&seed);
    data->seed = random_next(&seed);
}

void disk_data_fill(const struct disk_data *data, struct disk_extent extent, void *buffer)
{
    const lanes *noise = (const lanes *)data->noise;
    lanes *page = buffer;
    for (size_t at = 0; at < extent.length_bytes; at += DISK_PAGE_BYTES, page += PAGE_LANES) {
        struct keys keys = page_keys(data, extent.offset_bytes + at, extent.version);
#pragma GCC unroll 4
        for (size_t i = 0; i < PAGE_LANES; i++)
            page[i] = (noise[i] + keys.add) ^ keys.flip;
    }
}

bool disk_data_matches(const struct disk_data *data, struct disk_extent extent, const void *buffer)
{
    const lanes *noise = (const lanes *)data->noise;
    const lanes *page = buffer;
    lanes wrong = {0};
    for (size_t at = 0; at < extent.length_bytes; at += DISK_PAGE_BYTES, page += PAGE_LANES) {
        struct keys keys = page_keys(data, extent.offset_bytes + at, extent.version);
#pragma GCC unroll 4
        for (size_t i = 0; i < PAGE_LANES; i++)
            wrong |= page[i] ^ (noise[i] + keys.add) ^ keys.flip;
    }
    return !(wrong[0] | wrong[1]);
}
