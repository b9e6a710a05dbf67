/* A stand-in for libcublas.so, for $RACKDYNO_CUBLAS beside fake_cuda.c. It multiplies on the CPU,
 * in the precision that it is asked for. Each variable starts with FAKE_CUBLAS_:
 *
 *   FAULT=NAME    nan or off: the last element is NaN, or too large by 0.25
 *                 idle: nothing is written
 *                 tf32: FP32 factors lose all but 10 bits, as NVIDIA_TF32_OVERRIDE=1 also makes
 * them FROM=1        the first product that has the fault, counting from 1 UNTIL=N       the last
 * one; by default there is none GEMM_MS=0     a product takes this much longer FAIL_CALL=N   the
 * Nth call since cublasCreate fails, counting that as 1
 */
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device/cuda_api.h"

#define DECLARE(member, symbol, ...) unsigned symbol(__VA_ARGS__);
BLAS_CALLS(DECLARE)

struct cublasContext {
    long calls, products;
};

static long setting(const char *name, long fallback)
{
    char variable[64];
    snprintf(variable, sizeof variable, "FAKE_CUBLAS_%s", name);
    const char *text = getenv(variable);
    return text && text[0] ? strtol(text, NULL, 10) : fallback;
}

static bool variable_is(const char *name, const char *value)
{
    const char *text = getenv(name);
    return text && strcmp(text, value) == 0;
}

static bool struck(blas_handle handle, const char *fault)
{
    return variable_is("FAKE_CUBLAS_FAULT", fault) && handle->products >= setting("FROM", 1) &&
           handle->products <= setting("UNTIL", LONG_MAX);
}

static unsigned enter(blas_handle handle)
{
    return ++handle->calls == setting("FAIL_CALL", 0) ? BLAS_EXECUTION_FAILED : BLAS_OK;
}

unsigned cublasCreate_v2(blas_handle *out)
{
    if (setting("FAIL_CALL", 0) == 1)
        return BLAS_NOT_INITIALIZED;
    *out = malloc(sizeof **out);
    if (!*out)
        return BLAS_OUT_OF_MEMORY;
    **out = (struct cublasContext){.calls = 1};
    return BLAS_OK;
}

unsigned cublasDestroy_v2(blas_handle handle)
{
    free(handle);
    return BLAS_OK;
}

unsigned cublasGetVersion_v2(blas_handle handle, int *out)
{
    *out = 130100;
    return enter(handle);
}

unsigned cublasSetMathMode(blas_handle handle, unsigned mode)
{
    return mode == BLAS_FULL_REDUCTIONS ? enter(handle) : BLAS_INVALID_VALUE;
}

union single {
    float value;
    uint32_t bits;
};

static float shorten(float value, unsigned dropped_bits)
{
    union single single = {value};
    single.bits = (single.bits + (1U << (dropped_bits - 1))) >> dropped_bits << dropped_bits;
    return single.value;
}

static double get(const void *matrix, unsigned type, int index)
{
    if (type == BLAS_BF16)
        return (union single){.bits = (uint32_t)((const uint16_t *)matrix)[index] << 16}.value;
    return type == BLAS_FP32 ? ((const float *)matrix)[index] : ((const double *)matrix)[index];
}

static void put(void *matrix, unsigned type, int index, double value)
{
    union single rounded = {shorten((float)value, 16)};
    if (type == BLAS_BF16)
        ((uint16_t *)matrix)[index] = (uint16_t)(rounded.bits >> 16);
    else if (type == BLAS_FP32)
        ((float *)matrix)[index] = (float)value;
    else
        ((double *)matrix)[index] = value;
}

unsigned cublasGemmEx(blas_handle handle, unsigned a_form, unsigned b_form, int m, int n, int k,
                      const void *alpha, const void *a, unsigned a_type, int a_stride,
                      const void *b, unsigned b_type, int b_stride, const void *beta, void *c,
                      unsigned c_type, int c_stride, unsigned compute_type, int algorithm)
{
    if (enter(handle) != BLAS_OK)
        return BLAS_EXECUTION_FAILED;
    bool wide = a_type == BLAS_FP64;
    unsigned sum_type = wide ? BLAS_FP64 : BLAS_FP32;
    if (a_form != BLAS_AS_STORED || b_form != BLAS_AS_STORED || b_type != a_type ||
        c_type != a_type || compute_type != (wide ? BLAS_COMPUTE_FP64 : BLAS_COMPUTE_FP32) ||
        algorithm != BLAS_ANY_ALGORITHM || get(beta, sum_type, 0) != 0)
        return BLAS_NOT_SUPPORTED;
    handle->products++;
    if (setting("GEMM_MS", 0))
        usleep((unsigned)setting("GEMM_MS", 0) * 1000);
    if (struck(handle, "idle"))
        return BLAS_OK;

    bool tf32 = !wide && (struck(handle, "tf32") || variable_is("NVIDIA_TF32_OVERRIDE", "1"));
    for (int column = 0; column < n; column++) {
        for (int row = 0; row < m; row++) {
            double sum = 0;
            for (int i = 0; i < k; i++) {
                double left = get(a, a_type, i * a_stride + row);
                double right = get(b, b_type, column * b_stride + i);
                sum += tf32 ? shorten((float)left, 13) * shorten((float)right, 13) : left * right;
                sum = wide ? sum : (float)sum;
            }
            put(c, c_type, column * c_stride + row, get(alpha, sum_type, 0) * sum);
        }
    }
    int last = (n - 1) * c_stride + m - 1;
    if (struck(handle, "nan") || struck(handle, "off"))
        put(c, c_type, last, struck(handle, "nan") ? NAN : get(c, c_type, last) + 0.25);
    return BLAS_OK;
}
