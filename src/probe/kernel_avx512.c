#include "probe/kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f")))

/* Two FMA units with a latency of up to six cycles need twelve independent chains. */
enum { LANES = 8, CHAINS = 16 };
_Static_assert(LANES *CHAINS <= FLOPS_MAX_WIDTH, "callers size their buffers by the maximum");

static bool supported(void)
{
    return __builtin_cpu_supports("avx512f");
}

TARGET static void triad(double *a, const double *b, const double *c, const double *d, size_t count)
{
    for (size_t block = 0; block < count; block += TRIAD_BLOCK) {
        UNROLLED
        for (size_t lane = 0; lane < TRIAD_BLOCK; lane += LANES) {
            size_t i = block + lane;
            _mm512_stream_pd(a + i, _mm512_fmadd_pd(_mm512_load_pd(c + i), _mm512_load_pd(d + i),
                                                    _mm512_load_pd(b + i)));
        }
    }
    _mm_sfence(); /* streaming stores are not done until they are fenced */
}

TARGET static void flops(double *values, double gain, size_t rounds)
{
    __m512d factor = _mm512_set1_pd(gain);
    __m512d x[CHAINS];
    UNROLLED
    for (size_t i = 0; i < CHAINS; i++)
        x[i] = _mm512_loadu_pd(values + i * LANES);
    for (size_t round = 0; round < rounds; round++) {
        UNROLLED
        for (size_t i = 0; i < CHAINS; i++)
            x[i] = _mm512_fmadd_pd(x[i], factor, x[i]);
    }
    UNROLLED
    for (size_t i = 0; i < CHAINS; i++)
        _mm512_storeu_pd(values + i * LANES, x[i]);
}

const struct kernels avx512_kernels = {
    .isa = "avx512",
    .supported = supported,
    .triad = triad,
    .streaming = true,
    .flops = flops,
    .flops_width = (size_t)LANES * CHAINS,
    .fused = true,
};
#endif
