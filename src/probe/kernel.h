/* The inner loops of the CPU probes, one set for each instruction set. */
#pragma once

#include "base/error.h"

enum {
    TRIAD_BLOCK = 32,      /* elements: a triad kernel takes a multiple of this */
    FLOPS_MAX_WIDTH = 128, /* values that a flops kernel may keep in registers */
};

struct kernels {
    const char *isa;
    bool (*supported)(void); /* by this CPU and operating system */

    /* a[i] = b[i] + c[i] * d[i]. The arrays start on 64-byte boundaries and do not overlap. */
    void (*triad)(double *a, const double *b, const double *c, const double *d, size_t count);
    bool streaming; /* its stores bypass the caches */

    /* Does x += x * gain, `rounds` times, to each of `flops_width` values. */
    void (*flops)(double *values, double gain, size_t rounds);
    size_t flops_width;
    bool fused; /* it rounds once, as fma() does, not after the product too */
};

/* Each exists only on its own architecture. */
extern const struct kernels avx512_kernels, avx2_kernels, neon_kernels, plain_kernels;

/* Those of this architecture, the fastest first. Ends with NULL. */
extern const struct kernels *const kernel_sets[];

/* "auto", then the instruction sets of every architecture, then NULL. */
extern const char *const isa_names[];

/* The set for one of `isa_names`. NULL, with ERR_UNAVAILABLE, if this CPU cannot run it. */
const struct kernels *kernels_choose(const char *isa, struct error *err);

/* Unrolling a loop over an array of vectors in full lets each live in a register. */
#define UNROLLED _Pragma("GCC unroll 32")
