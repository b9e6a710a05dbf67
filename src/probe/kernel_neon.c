#include "probe/kernel.h"

#if defined(__aarch64__)
#include <arm_neon.h>

/* Four FMA units with a latency of four cycles need 16 independent chains; two with nine, 18. */
enum { LANES = 2, CHAINS = 24 };
_Static_assert(LANES *CHAINS <= FLOPS_MAX_WIDTH, "callers size their buffers by the maximum");

/* NEON is part of every AArch64 Linux system. */
static bool supported(void)
{
    return true;
}

/* The non-temporal store takes a pair of registers, and GCC has no intrinsic for it. */
static inline void stream_pair(double *to, float64x2_t low, float64x2_t high)
{
    __asm__("stnp %q1, %q2, %0" : "=Q"(*(double(*)[2 * LANES]) to) : "w"(low), "w"(high));
}

static inline float64x2_t triad_vector(const double *b, const double *c, const double *d, size_t i)
{
    return vfmaq_f64(vld1q_f64(b + i), vld1q_f64(c + i), vld1q_f64(d + i));
}

static void triad(double *a, const double *b, const double *c, const double *d, size_t count)
{
    for (size_t block = 0; block < count; block += TRIAD_BLOCK) {
        UNROLLED
        for (size_t lane = 0; lane < TRIAD_BLOCK; lane += 2 * LANES) {
            size_t i = block + lane;
            stream_pair(a + i, triad_vector(b, c, d, i), triad_vector(b, c, d, i + LANES));
        }
    }
}

static void flops(double *values, double gain, size_t rounds)
{
    float64x2_t factor = vdupq_n_f64(gain);
    float64x2_t x[CHAINS];
    UNROLLED
    for (size_t i = 0; i < CHAINS; i++)
        x[i] = vld1q_f64(values + i * LANES);
    for (size_t round = 0; round < rounds; round++) {
        UNROLLED
        for (size_t i = 0; i < CHAINS; i++)
            x[i] = vfmaq_f64(x[i], x[i], factor);
    }
    UNROLLED
    for (size_t i = 0; i < CHAINS; i++)
        vst1q_f64(values + i * LANES, x[i]);
}

const struct kernels neon_kernels = {
    .isa = "neon",
    .supported = supported,
    .triad = triad,
    .streaming = true,
    .flops = flops,
    .flops_width = (size_t)LANES * CHAINS,
    .fused = true,
};
#endif
