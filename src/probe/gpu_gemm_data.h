/* Random square matrices A and B whose product the host can check element by element.
 *
 * A repeats GEMM_ROWS random rows and B repeats GEMM_COLUMNS random columns, so the product has
 * few distinct elements. The GPU does the full work all the same, on operands that change at every
 * step. Both periods are prime, so a mix-up of tiles or addresses shows. */
#pragma once

#include "probe/gpu_probe.h"

enum { GEMM_ROWS = 61, GEMM_COLUMNS = 67 };

/* Starts as {0}. */
struct gemm_data {
    unsigned type; /* BLAS_FP64, BLAS_FP32 or BLAS_BF16 */
    size_t order, element_bytes;
    /* All three are column-major. The factors lie in [-1, 1] and are exact in `type`. */
    double *rows;     /* of A: GEMM_ROWS by `order` */
    double *columns;  /* of B: `order` by GEMM_COLUMNS */
    double *products; /* GEMM_ROWS by GEMM_COLUMNS */
    double absolute_tolerance, relative_tolerance;
};

void gemm_data_make(unsigned type, size_t order, struct gemm_data *out);
void drop_gemm_data(struct gemm_data *data);

/* These write a piece of the column-major matrix. `source` is a struct gemm_data. */
void gemm_data_fill_a(const void *source, const struct gpu_piece *piece);
void gemm_data_fill_b(const void *source, const struct gpu_piece *piece);
/* NULL if this piece of A * B is right, else a sentence that the caller frees. */
char *gemm_data_check(const struct gemm_data *data, const struct gpu_piece *piece);
