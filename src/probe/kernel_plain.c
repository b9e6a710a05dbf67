#include "probe/kernel.h"

#include <math.h>

/* Where the target has an FMA, a compiler may or may not fuse x * y + z. Asking for it leaves no
 * doubt about the rounding, which the check of the results must match. */
#if defined(FP_FAST_FMA) || defined(__FMA__)
#define FUSED true
#define MULTIPLY_ADD(x, y, z) fma(x, y, z)
#else
#define FUSED false
#define MULTIPLY_ADD(x, y, z) ((x) * (y) + (z))
#endif

/* Few enough for the sixteen registers of the smallest target. */
enum { CHAINS = 12 };

static bool supported(void)
{
    return true;
}

static void triad(double *restrict a, const double *b, const double *c, const double *d,
                  size_t count)
{
    for (size_t block = 0; block < count; block += TRIAD_BLOCK)
        for (size_t i = 0; i < TRIAD_BLOCK; i++)
            a[block + i] = b[block + i] + c[block + i] * d[block + i];
}

static void flops(double *values, double gain, size_t rounds)
{
    double x[CHAINS];
    UNROLLED
    for (size_t i = 0; i < CHAINS; i++)
        x[i] = values[i];
    for (size_t round = 0; round < rounds; round++) {
        UNROLLED
        for (size_t i = 0; i < CHAINS; i++)
            x[i] = MULTIPLY_ADD(x[i], gain, x[i]);
    }
    UNROLLED
    for (size_t i = 0; i < CHAINS; i++)
        values[i] = x[i];
}

const struct kernels plain_kernels = {
    .isa = "plain",
    .supported = supported,
    .triad = triad,
    .flops = flops,
    .flops_width = CHAINS,
    .fused = FUSED,
};
