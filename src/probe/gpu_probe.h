/* What the GPU probes share: the choice of GPU, and the loop that loads, times and checks it. */
#pragma once

#include "device/cuda.h"
#include "probe/probe.h"

/* The entry for an option table whose struct `args` has a `const char *gpu`. */
#define GPU_OPTION(args)                                                                           \
    {                                                                                              \
        .name = "gpu", .value_name = "UUID|INDEX",                                                 \
        .help = "The GPU; an index counts in PCI order (default the first visible one)",           \
        OPT_TEXT(args, gpu)                                                                        \
    }

/* Opens the GPU that `word` names, or for NULL the first visible one, and says in `result` which
 * that is. */
MUST_CHECK int gpu_probe_open(const struct host *host, const char *word, struct cuda *out,
                              struct probe_result *result, struct error *err);

/* A stretch of an array on the GPU, in host memory. It starts and ends on whole elements. */
struct gpu_piece {
    void *data;
    size_t offset_bytes, size_bytes;
};

/* Allocates an array on the GPU, and uploads what `fill` writes into each piece of it. */
MUST_CHECK int gpu_probe_upload(const struct cuda *cuda, size_t size_bytes,
                                void (*fill)(const void *source, const struct gpu_piece *piece),
                                const void *source, cu_address *out, struct error *err);

struct gpu_workload {
    const char *metric, *unit; /* the unit is 1e9 of `work_per_pass`'s units a second */
    double work_per_pass;
    const void *state;
    /* After N passes the output is at outputs[N % 2]. */
    cu_address outputs[2];
    size_t output_bytes;
    bool output_is_input; /* a pass reads what the one before it wrote */
    /* Queues one more pass, after `passes` earlier ones. */
    int (*enqueue)(const void *state, uint64_t passes, struct error *err);
    /* NULL, or a sentence for the caller to free on what is wrong with this piece of the output. */
    char *(*check)(const void *state, uint64_t passes, const struct gpu_piece *piece);
};

/* Warms up, repeats passes for the duration and fills in `result`. It checks a piece of the output
 * after each batch of passes and all of it at the end, and stops at the first wrong value. */
MUST_CHECK int gpu_probe_measure(const struct cuda *cuda, const struct gpu_workload *workload,
                                 int64_t duration_ns, struct probe_result *result,
                                 struct error *err);

/* 64 random bits, always the same for one `index`. The constants are SplitMix64's. */
static inline uint64_t gpu_random_bits(uint64_t index)
{
    uint64_t bits = (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}
