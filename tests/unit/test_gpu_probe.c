/* The GPU probes' check, their choice of kernel, and their answer to each failing call. */
#include "support.h"

#include "probe/gpu_gemm.h"
#include "probe/gpu_gemm_data.h"
#include "probe/gpu_triad.h"

static void use_fakes(void)
{
    setenv("RACKDYNO_NVML", FAKES_FOLDER "/libfake_nvml.so", 1);
    setenv("RACKDYNO_CUDA", FAKES_FOLDER "/libfake_cuda.so", 1);
    setenv("RACKDYNO_CUBLAS", FAKES_FOLDER "/libfake_cublas.so", 1);
    setenv("CUDA_VISIBLE_DEVICES", "0", 1);
}

static float as_tf32(double value)
{
    int exponent;
    double fraction = frexp(value, &exponent);
    return (float)ldexp(rint(ldexp(fraction, 11)), exponent - 11);
}

/* The head of one column of the product, summed one term after another, which rounds the most. */
static char *check_fp32_column(const struct gemm_data *data, size_t column, bool tf32)
{
    float sums[GEMM_ROWS] = {0};
    for (size_t k = 0; k < data->order; k++) {
        double right = data->columns[column * data->order + k];
        for (size_t row = 0; row < GEMM_ROWS; row++) {
            double left = data->rows[k * GEMM_ROWS + row];
            sums[row] += tf32 ? as_tf32(left) * as_tf32(right) : (float)left * (float)right;
        }
    }
    struct gpu_piece piece = {sums, column * data->order * sizeof(float), sizeof sums};
    return gemm_data_check(data, &piece);
}

TEST(at_the_default_size_fp32_passes_with_room_to_spare_and_tf32_fails)
{
    AUTO(drop_gemm_data) struct gemm_data data = {0};
    gemm_data_make(BLAS_FP32, 8192, &data);
    AUTO(drop_memory) char *wrong = check_fp32_column(&data, 0, true);
    assert_non_null(wrong);
    data.absolute_tolerance /= 4;
    for (size_t column = 0; column < GEMM_COLUMNS; column++)
        assert_null(check_fp32_column(&data, column, false));
}

TEST(a_piece_may_start_within_a_column)
{
    enum { ORDER = 150, FIRST = 70 * ORDER + 140, COUNT = 200 };
    AUTO(drop_gemm_data) struct gemm_data data = {0};
    gemm_data_make(BLAS_FP64, ORDER, &data);
    static double a[ORDER * ORDER], b[ORDER * ORDER];
    size_t split_bytes = FIRST * sizeof(double);
    gemm_data_fill_a(&data, &(struct gpu_piece){a, 0, split_bytes});
    gemm_data_fill_a(&data, &(struct gpu_piece){a + FIRST, split_bytes, sizeof a - split_bytes});
    gemm_data_fill_b(&data, &(struct gpu_piece){b, 0, split_bytes});
    gemm_data_fill_b(&data, &(struct gpu_piece){b + FIRST, split_bytes, sizeof b - split_bytes});
    double c[COUNT] = {0};
    for (size_t i = 0; i < COUNT; i++)
        for (size_t k = 0; k < ORDER; k++)
            c[i] += a[k * ORDER + (FIRST + i) % ORDER] * b[(FIRST + i) / ORDER * ORDER + k];
    struct gpu_piece piece = {c, split_bytes, sizeof c};
    assert_null(gemm_data_check(&data, &piece));

    const double spoilt[] = {c[12] + 1e-11, 0, NAN, INFINITY};
    for (size_t i = 0; i < COUNT_OF(spoilt); i++) {
        c[12] = spoilt[i];
        AUTO(drop_memory) char *wrong = gemm_data_check(&data, &piece);
        assert_non_null(wrong);
        assert_contains(wrong, "row 2 of column 71 ");
    }
}

TEST(the_nearest_cubin_of_the_same_generation_is_chosen)
{
    static const struct cuda_image images[] = {
        {"sm_86", 86, "\177ELF"}, {"sm_80", 80, "\177ELF"}, {"sm_100", 100, "\177ELF"}, {0}};
    static const struct {
        int capability;
        const char *name;
    } cases[] = {{80, "sm_80"}, {89, "sm_86"}, {103, "sm_100"}, {90, NULL}, {70, NULL}};
    use_fakes();
    struct error err;
    AUTO(drop_cuda) struct cuda cuda = {0};
    assert_works(cuda_open(&(struct gpu){.uuid = "GPU-local-0"}, &cuda, &err));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cu_function function;
        const struct cuda_image *used = NULL;
        cuda.capability = cases[i].capability;
        int status = cuda_load_kernel(&cuda, images, "triad", &function, &used, &err);
        assert_true(str_equal(status < 0 ? NULL : used->name, cases[i].name));
    }
    assert_int_equal(err.kind, ERR_UNAVAILABLE);
    assert_contains(err.hint, "an nvcc that knows sm_70");
}

/* Fails each call in turn, up to the first run that ends before that call. */
static void fail_every_call(const struct probe_ops *probe, const char *size, const char *variable,
                            int least_failures)
{
    use_fakes();
    struct error err;
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_host) struct host *host = scratch_host(folder);
    AUTO(drop_options) struct options options = options_new(probe->options, probe->args_size);
    assert_works(options_set(&options, options_find(&options, "size"), size, &err));
    struct probe_request request = {.host = host, .duration_ns = 1, .args = options.values};
    int failures = 0;
    int successes = 0;
    for (int call = 1; successes < 5 && call < 200; call++) {
        AUTO(drop_memory) char *number = xformat("%d", call);
        AUTO(drop_probe_result) struct probe_result result = {0};
        setenv(variable, number, 1);
        if (probe_run(probe, &request, &result, &err) == 0) {
            assert_int_equal(result.metrics.count, 1);
            successes++;
            continue;
        }
        assert_contains(err.message, ": cannot ");
        assert_true(err.hint[0]);
        assert_int_equal(result.metrics.count, 0);
        failures++;
    }
    unsetenv(variable);
    assert_in_range(failures, least_failures, 100);
}

TEST(no_failing_call_lets_gemm_give_a_figure)
{
    fail_every_call(&gpu_gemm_probe, "16", "FAKE_CUDA_FAIL_CALL", 29);
    fail_every_call(&gpu_gemm_probe, "16", "FAKE_CUBLAS_FAIL_CALL", 6);
}

TEST(no_failing_call_lets_triad_give_a_figure)
{
    if (!gpu_triad_images[0].name)
        skip();
    fail_every_call(&gpu_triad_probe, "1MiB", "FAKE_CUDA_FAIL_CALL", 32);
}

RUN_TESTS(CASE(at_the_default_size_fp32_passes_with_room_to_spare_and_tf32_fails),
          CASE(a_piece_may_start_within_a_column),
          CASE(the_nearest_cubin_of_the_same_generation_is_chosen),
          CASE(no_failing_call_lets_gemm_give_a_figure),
          CASE(no_failing_call_lets_triad_give_a_figure))
