/* What bench/gpu compares the probes with: the plainest loops on random data, on device 0.
 *
 *   gpu_reference copy BYTES SECONDS           prints GB/s, read and written together
 *   gpu_reference fp64|fp32|bf16 N SECONDS     prints GFLOP/s
 */
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <cublas_v2.h>
#include <cuda_bf16.h>

#define REQUIRE(call) require((int)(call), #call)

static void require(int status, const char *call)
{
    if (status) {
        fprintf(stderr, "%s failed with status %d\n", call, status);
        exit(1);
    }
}

/* A GPU draws less power on regular data, and so holds a higher clock. */
template <typename T> __global__ void randomise(T *values, size_t count, unsigned long long seed)
{
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    unsigned long long bits = i + (seed << 40);
    for (int round = 0; round < 3; round++)
        bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15ULL;
    if (i < count)
        values[i] = (T)(ldexp((double)bits, -63) - 1);
}

template <typename T> static T *random_array(size_t count, unsigned long long seed)
{
    T *values;
    REQUIRE(cudaMalloc(&values, count * sizeof(T)));
    randomise<<<(unsigned)((count + 255) / 256), 256>>>(values, count, seed);
    REQUIRE(cudaGetLastError());
    return values;
}

template <typename Pass> static double time_passes_s(Pass pass, long count)
{
    REQUIRE(cudaDeviceSynchronize());
    auto start = std::chrono::steady_clock::now();
    for (long i = 0; i < count; i++)
        pass();
    REQUIRE(cudaDeviceSynchronize());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/* It warms up for a tenth of the time, as the probes do, and then never waits until the end. */
template <typename Pass> static double passes_per_s(Pass pass, double duration_s)
{
    time_passes_s(pass, 1);
    long count = (long)(duration_s / 10 / time_passes_s(pass, 1)) + 1;
    count = (long)(duration_s * (double)count / time_passes_s(pass, count)) + 1;
    return (double)count / time_passes_s(pass, count);
}

static double copy_bytes_per_s(size_t total_bytes, double duration_s)
{
    size_t count = total_bytes / 2 / sizeof(double);
    size_t bytes = count * sizeof(double);
    double *from = random_array<double>(count, 1);
    double *to = random_array<double>(count, 2);
    auto pass = [&] { REQUIRE(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice)); };
    return 2.0 * (double)bytes * passes_per_s(pass, duration_s);
}

template <typename T, typename Sum>
static double gemm_flops(cudaDataType type, cublasComputeType_t compute, int n, double duration_s)
{
    size_t count = (size_t)n * (size_t)n;
    T *a = random_array<T>(count, 1);
    T *b = random_array<T>(count, 2);
    T *c = random_array<T>(count, 3);
    Sum one = 1;
    Sum zero = 0;
    cublasHandle_t handle;
    REQUIRE(cublasCreate(&handle));
    auto pass = [&] {
        REQUIRE(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, type, n, b, type,
                             n, &zero, c, type, n, compute, CUBLAS_GEMM_DEFAULT));
    };
    return 2.0 * n * n * n * passes_per_s(pass, duration_s);
}

int main(int argc, char **argv)
{
    const char *kind = argc == 4 ? argv[1] : "";
    long long size = argc == 4 ? atoll(argv[2]) : 0;
    double duration_s = argc == 4 ? atof(argv[3]) : 0;
    double rate;
    if (!strcmp(kind, "copy")) {
        rate = copy_bytes_per_s((size_t)size, duration_s);
    } else if (!strcmp(kind, "fp64")) {
        rate = gemm_flops<double, double>(CUDA_R_64F, CUBLAS_COMPUTE_64F, (int)size, duration_s);
    } else if (!strcmp(kind, "fp32")) {
        rate = gemm_flops<float, float>(CUDA_R_32F, CUBLAS_COMPUTE_32F, (int)size, duration_s);
    } else if (!strcmp(kind, "bf16")) {
        rate = gemm_flops<__nv_bfloat16, float>(CUDA_R_16BF, CUBLAS_COMPUTE_32F, (int)size,
                                                duration_s);
    } else {
        fprintf(stderr, "usage: gpu_reference copy|fp64|fp32|bf16 SIZE SECONDS\n");
        return 2;
    }
    printf("%.3f\n", rate / 1e9);
    return 0;
}
