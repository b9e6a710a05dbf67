/* The parts of the CUDA driver and of cuBLAS that we call. All exist since CUDA 11.0.
 *
 * NVIDIA's headers are not free software, so these declarations are our own.
 * tests/e2e/test_cuda_header.py checks each of them against those. */
#pragma once

#include <stddef.h>

/* X(our name, NVIDIA's name, value) */
#define CU_CONSTANTS(X)                                                                            \
    X(CU_OK, CUDA_SUCCESS, 0)                                                                      \
    X(CU_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE, 1)                                               \
    X(CU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                                               \
    X(CU_STUB_LIBRARY, CUDA_ERROR_STUB_LIBRARY, 34)                                                \
    X(CU_DEVICE_BUSY, CUDA_ERROR_DEVICE_UNAVAILABLE, 46)                                           \
    X(CU_NO_DEVICE, CUDA_ERROR_NO_DEVICE, 100)                                                     \
    X(CU_INVALID_DEVICE, CUDA_ERROR_INVALID_DEVICE, 101)                                           \
    X(CU_INVALID_IMAGE, CUDA_ERROR_INVALID_IMAGE, 200)                                             \
    X(CU_INVALID_CONTEXT, CUDA_ERROR_INVALID_CONTEXT, 201)                                         \
    X(CU_NO_BINARY, CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                                             \
    X(CU_ECC_ERROR, CUDA_ERROR_ECC_UNCORRECTABLE, 214)                                             \
    X(CU_INVALID_PTX, CUDA_ERROR_INVALID_PTX, 218)                                                 \
    X(CU_NO_JIT, CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221)                                           \
    X(CU_PTX_TOO_NEW, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                                     \
    X(CU_JIT_DISABLED, CUDA_ERROR_JIT_COMPILATION_DISABLED, 223)                                   \
    X(CU_NOT_FOUND, CUDA_ERROR_NOT_FOUND, 500)                                                     \
    X(CU_SYSTEM_NOT_READY, CUDA_ERROR_SYSTEM_NOT_READY, 802)                                       \
    X(CU_DRIVER_MISMATCH, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                                  \
    X(CU_UNKNOWN, CUDA_ERROR_UNKNOWN, 999)                                                         \
    X(CU_L2_BYTES, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                                          \
    X(CU_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                       \
    X(CU_CAPABILITY_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                       \
    X(CU_FP32_PER_FP64, CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 87)             \
    X(CU_EVENT_SLEEPS, CU_EVENT_BLOCKING_SYNC, 1)                                                  \
    X(CU_EVENT_UNTIMED, CU_EVENT_DISABLE_TIMING, 2)                                                \
    X(BLAS_OK, CUBLAS_STATUS_SUCCESS, 0)                                                           \
    X(BLAS_NOT_INITIALIZED, CUBLAS_STATUS_NOT_INITIALIZED, 1)                                      \
    X(BLAS_OUT_OF_MEMORY, CUBLAS_STATUS_ALLOC_FAILED, 3)                                           \
    X(BLAS_INVALID_VALUE, CUBLAS_STATUS_INVALID_VALUE, 7)                                          \
    X(BLAS_WRONG_ARCH, CUBLAS_STATUS_ARCH_MISMATCH, 8)                                             \
    X(BLAS_EXECUTION_FAILED, CUBLAS_STATUS_EXECUTION_FAILED, 13)                                   \
    X(BLAS_NOT_SUPPORTED, CUBLAS_STATUS_NOT_SUPPORTED, 15)                                         \
    X(BLAS_AS_STORED, CUBLAS_OP_N, 0)                                                              \
    X(BLAS_ANY_ALGORITHM, CUBLAS_GEMM_DEFAULT, -1)                                                 \
    X(BLAS_FULL_REDUCTIONS, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)                  \
    X(BLAS_COMPUTE_FP32, CUBLAS_COMPUTE_32F, 68)                                                   \
    X(BLAS_COMPUTE_FP64, CUBLAS_COMPUTE_64F, 70)                                                   \
    X(BLAS_FP32, CUDA_R_32F, 0)                                                                    \
    X(BLAS_FP64, CUDA_R_64F, 1)                                                                    \
    X(BLAS_BF16, CUDA_R_16BF, 14)

#define CU_DEFINE_CONSTANT(ours, theirs, value) ours = (value),
enum { CU_CONSTANTS(CU_DEFINE_CONSTANT) };

typedef unsigned long long cu_address; /* in the GPU's memory */
typedef struct CUctx_st *cu_context;
typedef struct CUevent_st *cu_event;
typedef struct CUfunc_st *cu_function;
typedef struct CUmod_st *cu_module;
typedef struct CUstream_st *cu_stream;
typedef struct cublasContext *blas_handle;

/* X(member, symbol, parameters...). Each returns an unsigned status. Where a symbol has a version,
 * the driver also exports the bare name, with other types or behaviour. */
#define CU_CALLS(X)                                                                                \
    X(init, cuInit, unsigned flags)                                                                \
    X(version, cuDriverGetVersion, int *out)                                                       \
    X(error_text, cuGetErrorString, unsigned status, const char **out)                             \
    X(device, cuDeviceGet, int *out, int ordinal)                                                  \
    X(pci_address, cuDeviceGetPCIBusId, char *text, int size, int device)                          \
    X(attribute, cuDeviceGetAttribute, int *out, unsigned attribute, int device)                   \
    X(retain, cuDevicePrimaryCtxRetain, cu_context *out, int device)                               \
    X(release, cuDevicePrimaryCtxRelease_v2, int device)                                           \
    X(make_current, cuCtxSetCurrent, cu_context context)                                           \
    X(memory, cuMemGetInfo_v2, size_t *free_bytes, size_t *total_bytes)                            \
    X(allocate, cuMemAlloc_v2, cu_address *out, size_t bytes)                                      \
    X(upload, cuMemcpyHtoD_v2, cu_address to, const void *from, size_t bytes)                      \
    X(download, cuMemcpyDtoH_v2, void *to, cu_address from, size_t bytes)                          \
    X(fill, cuMemsetD8_v2, cu_address to, unsigned char byte, size_t bytes)                        \
    X(new_event, cuEventCreate, cu_event *out, unsigned flags)                                     \
    X(record, cuEventRecord, cu_event event, cu_stream stream)                                     \
    X(await, cuEventSynchronize, cu_event event)                                                   \
    X(load, cuModuleLoadData, cu_module *out, const void *image)                                   \
    X(function, cuModuleGetFunction, cu_function *out, cu_module module, const char *name)         \
    X(launch, cuLaunchKernel, cu_function function, unsigned grid_x, unsigned grid_y,              \
      unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,                       \
      unsigned shared_bytes, cu_stream stream, void **arguments, void **extra)

#define BLAS_CALLS(X)                                                                              \
    X(create, cublasCreate_v2, blas_handle *out)                                                   \
    X(destroy, cublasDestroy_v2, blas_handle handle)                                               \
    X(version, cublasGetVersion_v2, blas_handle handle, int *out)                                  \
    X(set_math, cublasSetMathMode, blas_handle handle, unsigned mode)                              \
    X(gemm, cublasGemmEx, blas_handle handle, unsigned a_form, unsigned b_form, int m, int n,      \
      int k, const void *alpha, const void *a, unsigned a_type, int a_stride, const void *b,       \
      unsigned b_type, int b_stride, const void *beta, void *c, unsigned c_type, int c_stride,     \
      unsigned compute_type, int algorithm)

#define CU_DEFINE_MEMBER(member, symbol, ...) unsigned (*member)(__VA_ARGS__);

struct cu_calls {
    CU_CALLS(CU_DEFINE_MEMBER)
};

struct blas_calls {
    BLAS_CALLS(CU_DEFINE_MEMBER)
};
