/* cuBLAS, loaded at run time. */
#pragma once

#include "device/cuda.h"

/* Starts as {0}. Drop it before its `struct cuda`. */
struct blas {
    struct blas_calls call;
    blas_handle handle;
    int version; /* 120405 for 12.4.5 */
    char *path;  /* as it was given to the loader */
};

/* Opens $RACKDYNO_CUBLAS and nothing else. Without that, it takes the first of releases 13, 12 and
 * 11 that suits the driver and the GPU and starts: on the loader's path, then under $CUDA_HOME,
 * then under /usr/local/cuda. ERR_UNAVAILABLE if there is none. Sets this process's environment so
 * that cuBLAS puts neither TF32 nor an emulation in the place of FP32 or FP64. */
MUST_CHECK int blas_open(const struct cuda *cuda, struct blas *out, struct error *err);
void drop_blas(struct blas *blas);

/* Queues c = a * b on square column-major matrices of BLAS_FP64, BLAS_FP32 or BLAS_BF16.
 * The last are summed in FP32. */
MUST_CHECK int blas_multiply(const struct blas *blas, unsigned type, int order, cu_address a,
                             cu_address b, cu_address c, struct error *err);
