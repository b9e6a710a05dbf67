#include "probe/gpu_gemm.h"

#include "device/cuda_blas.h"
#include "probe/gpu_gemm_data.h"

enum precision { PRECISION_AUTO, PRECISION_FP64, PRECISION_FP32, PRECISION_BF16 };
static const char *const precision_names[] = {"auto", "fp64", "fp32", "bf16", NULL};
static const unsigned precision_types[] = {
    [PRECISION_FP64] = BLAS_FP64, [PRECISION_FP32] = BLAS_FP32, [PRECISION_BF16] = BLAS_BF16};

/* Cards built for FP64 run it at a half or a third of their FP32 rate, the rest at 1/24 or less. */
enum { FP64_RATIO_LIMIT = 4, BF16_CAPABILITY = 80, LEAST_LOADING_ORDER = 2048 };

struct gemm_args {
    const char *gpu;
    int precision;
    int64_t order;
};

static const struct option_spec gemm_options[] = {
    GPU_OPTION(struct gemm_args),
    {.name = "precision",
     .value_name = "NAME",
     .fallback = "auto",
     .choices = precision_names,
     .help = "The number format; auto is fp64 on cards built for it, else fp32",
     OPT_CHOICE(struct gemm_args, precision)},
    {.name = "size",
     .value_name = "N",
     .fallback = "8192",
     .min = "16",
     .max = "32768",
     .help = "Rows and columns of each matrix",
     OPT_INTEGER(struct gemm_args, order)},
    {0},
};

struct gemm {
    const struct blas *blas;
    const struct gemm_data *data;
    cu_address a, b, c;
};

static int enqueue_product(const void *state, uint64_t passes, struct error *err)
{
    (void)passes;
    const struct gemm *gemm = state;
    return blas_multiply(gemm->blas, gemm->data->type, (int)gemm->data->order, gemm->a, gemm->b,
                         gemm->c, err);
}

static char *check_product(const void *state, uint64_t passes, const struct gpu_piece *piece)
{
    (void)passes;
    return gemm_data_check(((const struct gemm *)state)->data, piece);
}

static int settle_precision(const struct cuda *cuda, int *precision, struct error *err)
{
    bool built_for_fp64 = cuda->fp32_per_fp64 > 0 && cuda->fp32_per_fp64 <= FP64_RATIO_LIMIT;
    if (*precision == PRECISION_AUTO)
        *precision = built_for_fp64 ? PRECISION_FP64 : PRECISION_FP32;
    if (*precision != PRECISION_BF16 || cuda->capability >= BF16_CAPABILITY)
        return 0;
    error_set(err, ERR_UNAVAILABLE, "bf16 needs compute capability 8.0, but this GPU has %d.%d",
              cuda->capability / 10, cuda->capability % 10);
    return error_hint(err, "set precision to fp32 or fp64");
}

static int gemm_run(const struct probe_request *request, struct probe_result *result,
                    struct error *err)
{
    const struct gemm_args *args = request->args;
    int precision = args->precision;
    AUTO(drop_cuda) struct cuda cuda = {0};
    AUTO(drop_blas) struct blas blas = {0};
    if (gpu_probe_open(request->host, args->gpu, &cuda, result, err) < 0 ||
        settle_precision(&cuda, &precision, err) < 0 || blas_open(&cuda, &blas, err) < 0)
        return -1;

    AUTO(drop_gemm_data) struct gemm_data data = {0};
    gemm_data_make(precision_types[precision], (size_t)args->order, &data);
    size_t matrix_bytes = data.order * data.order * data.element_bytes;
    struct gemm gemm = {.blas = &blas, .data = &data};
    if (cuda_allocate(&cuda, matrix_bytes, &gemm.c, err) < 0 ||
        gpu_probe_upload(&cuda, matrix_bytes, gemm_data_fill_a, &data, &gemm.a, err) < 0 ||
        gpu_probe_upload(&cuda, matrix_bytes, gemm_data_fill_b, &data, &gemm.b, err) < 0)
        return -1;

    json_put_text(result->details, "precision", precision_names[precision]);
    json_put_integer(result->details, "size", args->order);
    json_put_text(result->details, "cublas", blas.path);
    json_put_integer(result->details, "cublas_version", blas.version);
    if (args->order < LEAST_LOADING_ORDER)
        strlist_adopt(&result->warnings,
                      xformat("a size under %d is too small to load a GPU", LEAST_LOADING_ORDER));
    double order = (double)args->order;
    struct gpu_workload workload = {
        .metric = "flops",
        .unit = "GFLOP/s",
        .work_per_pass = 2 * order * order * order,
        .state = &gemm,
        .outputs = {gemm.c, gemm.c},
        .output_bytes = matrix_bytes,
        .enqueue = enqueue_product,
        .check = check_product,
    };
    return gpu_probe_measure(&cuda, &workload, request->duration_ns, result, err);
}

const struct probe_ops gpu_gemm_probe = {
    .name = "gpu-gemm",
    .summary = "A GPU's rate of matrix multiplication through cuBLAS, in GFLOP/s",
    .per = PER_GPU,
    .options = gemm_options,
    .args_size = sizeof(struct gemm_args),
    .run = gemm_run,
};
