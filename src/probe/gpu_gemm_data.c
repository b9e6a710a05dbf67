#include "probe/gpu_gemm_data.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* BF16 is the upper half of an FP32. */
static void store(unsigned type, void *array, size_t index, double value)
{
    float single = (float)value;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    if (type == BLAS_FP64)
        ((double *)array)[index] = value;
    else if (type == BLAS_FP32)
        ((float *)array)[index] = single;
    else
        ((uint16_t *)array)[index] = (uint16_t)(bits >> 16);
}

static double load(unsigned type, const void *array, size_t index)
{
    if (type == BLAS_FP64)
        return ((const double *)array)[index];
    if (type == BLAS_FP32)
        return ((const float *)array)[index];
    uint32_t bits = (uint32_t)((const uint16_t *)array)[index] << 16;
    float single;
    memcpy(&single, &bits, sizeof single);
    return single;
}

static double *random_values(unsigned type, uint64_t first_index, size_t count)
{
    double *values = xcalloc(count, sizeof *values);
    AUTO(drop_memory) void *cell = xcalloc(1, sizeof(double));
    for (size_t i = 0; i < count; i++) {
        store(type, cell, 0, (double)gpu_random_bits(first_index + i) * 0x1p-63 - 1);
        values[i] = load(type, cell, 0);
    }
    return values;
}

/* Each of the n steps of a sum errs by at most u times the partial sum, and with our random signs
 * the partial sums stay under 2 sqrt(n).
 *
 * Rounding to nearest errs both ways. In any order of summation the total then has a deviation of
 * about n u / 8, and we allow 8 n u, for the GPU and for the host. That still catches TF32, which
 * the worst-case bound would not. Tensor cores may truncate, which errs one way and by 2 u, so BF16
 * gets the whole 4 n sqrt(n) u, and one unit in the last place for storing the result. */
static void set_tolerance(struct gemm_data *data)
{
    double steps = (double)data->order;
    double roundoff = data->type == BLAS_FP64 ? DBL_EPSILON / 2 : FLT_EPSILON / 2;
    bool truncates = data->type == BLAS_BF16;
    data->absolute_tolerance =
        (truncates ? 4 * sqrt(steps) : 8) * steps * (roundoff + DBL_EPSILON / 2);
    data->relative_tolerance = truncates ? 0x1p-7 : 0;
}

void gemm_data_make(unsigned type, size_t order, struct gemm_data *out)
{
    *out = (struct gemm_data){
        .type = type,
        .order = order,
        .element_bytes = type == BLAS_FP64   ? sizeof(double)
                         : type == BLAS_FP32 ? sizeof(float)
                                             : sizeof(uint16_t),
        .rows = random_values(type, 0, GEMM_ROWS * order),
        .columns = random_values(type, GEMM_ROWS * order, GEMM_COLUMNS * order),
        .products = xcalloc(GEMM_COLUMNS * GEMM_ROWS, sizeof(double)),
    };
    for (size_t column = 0; column < GEMM_COLUMNS; column++) {
        double *sums = &out->products[column * GEMM_ROWS];
        for (size_t k = 0; k < order; k++)
            for (size_t row = 0; row < GEMM_ROWS; row++)
                sums[row] += out->rows[k * GEMM_ROWS + row] * out->columns[column * order + k];
    }
    set_tolerance(out);
}

void drop_gemm_data(struct gemm_data *data)
{
    free(data->rows);
    free(data->columns);
    free(data->products);
    *data = (struct gemm_data){0};
}

/* Walks over the elements of a piece. */
struct cursor {
    size_t index, count; /* within the piece */
    size_t row, column, order;
};

static struct cursor cursor_at(const struct gemm_data *data, const struct gpu_piece *piece)
{
    size_t first = piece->offset_bytes / data->element_bytes;
    return (struct cursor){.count = piece->size_bytes / data->element_bytes,
                           .row = first % data->order,
                           .column = first / data->order,
                           .order = data->order};
}

static void advance(struct cursor *at)
{
    at->index++;
    if (++at->row == at->order) {
        at->row = 0;
        at->column++;
    }
}

void gemm_data_fill_a(const void *source, const struct gpu_piece *piece)
{
    const struct gemm_data *data = source;
    for (struct cursor at = cursor_at(data, piece); at.index < at.count; advance(&at))
        store(data->type, piece->data, at.index,
              data->rows[at.column * GEMM_ROWS + at.row % GEMM_ROWS]);
}

void gemm_data_fill_b(const void *source, const struct gpu_piece *piece)
{
    const struct gemm_data *data = source;
    for (struct cursor at = cursor_at(data, piece); at.index < at.count; advance(&at))
        store(data->type, piece->data, at.index,
              data->columns[at.column % GEMM_COLUMNS * data->order + at.row]);
}

char *gemm_data_check(const struct gemm_data *data, const struct gpu_piece *piece)
{
    for (struct cursor at = cursor_at(data, piece); at.index < at.count; advance(&at)) {
        double expected = data->products[at.column % GEMM_COLUMNS * GEMM_ROWS + at.row % GEMM_ROWS];
        double tolerance = data->absolute_tolerance + data->relative_tolerance * fabs(expected);
        double value = load(data->type, piece->data, at.index);
        if (isnan(value) || fabs(value - expected) > tolerance)
            return xformat("row %zu of column %zu is %.17g, not within %.2g of %.17g", at.row,
                           at.column, value, tolerance, expected);
    }
    return NULL;
}
