/* Keeping a queue of reads and writes going on one file, with Linux's asynchronous I/O. */
#pragma once

#include "base/error.h"
#include "probe/disk_data.h"
#include "probe/histogram.h"

struct disk_load {
    int fd;
    struct disk_data data;
    size_t block_bytes; /* whole pages */
    size_t block_count; /* at least twice `depth` */
    size_t depth;
    unsigned read_pct;
    bool sequential;
    uint64_t write_limit_bytes; /* for disk_load_run() alone */
};

/* Starts as {0}. */
struct disk_tally {
    uint64_t reads, writes;
    int64_t elapsed_ns; /* from the first request to the last answer */
    int64_t busy_ns;    /* of our own CPU time */
    struct histogram latency;
    bool capped; /* the write limit ended it */
    bool wrong;  /* a read gave other data than was written, which ended it */
    uint64_t wrong_offset_bytes;
};

/* Writes every block once and flushes, so that no read meets a hole, which no disk would serve. */
MUST_CHECK int disk_load_lay_out(const struct disk_load *load, struct error *err);
/* Once for each disk_load_lay_out(). Fails if a request does, or if none ends for a minute. */
MUST_CHECK int disk_load_run(const struct disk_load *load, int64_t duration_ns,
                             struct disk_tally *tally, struct error *err);
