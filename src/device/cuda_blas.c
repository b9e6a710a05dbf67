#include "device/cuda_blas.h"

#include <errno.h>

#include "base/env.h"

#define SYMBOL(member, symbol, ...) {#symbol, offsetof(struct blas_calls, member)},
static const struct cuda_symbol symbols[] = {BLAS_CALLS(SYMBOL)};

enum { NEWEST_RELEASE = 13, OLDEST_RELEASE = 11 };

static const struct {
    unsigned status;
    const char *cause, *hint;
} shortcomings[] = {
    {BLAS_NOT_INITIALIZED, "it could not start CUDA", "use a cuBLAS no newer than the driver"},
    {BLAS_OUT_OF_MEMORY, "out of memory", "end what else uses the GPU, or choose a smaller size"},
    {BLAS_WRONG_ARCH, "it does not support this GPU", "name another release in RACKDYNO_CUBLAS"},
    {BLAS_NOT_SUPPORTED, "not supported", "choose another precision, or a newer cuBLAS"},
};

static int check(unsigned status, const char *attempt, struct error *err)
{
    if (status == BLAS_OK)
        return 0;
    for (size_t i = 0; i < COUNT_OF(shortcomings); i++) {
        if (shortcomings[i].status == status) {
            bool obstructed = status == BLAS_OUT_OF_MEMORY || status == BLAS_NOT_INITIALIZED;
            error_set(err, obstructed ? ERR_DENIED : ERR_UNAVAILABLE,
                      "cannot %s: %s (cuBLAS error %u)", attempt, shortcomings[i].cause, status);
            return error_hint(err, "%s", shortcomings[i].hint);
        }
    }
    error_set(err, ERR_SYSTEM, "cannot %s: cuBLAS error %u", attempt, status);
    return error_hint(err, "look for Xid messages in the kernel log");
}

void drop_blas(struct blas *blas)
{
    if (blas->handle)
        blas->call.destroy(blas->handle);
    free(blas->path);
    *blas = (struct blas){0};
}

static int start(const char *path, struct blas *blas, struct error *err)
{
    blas_handle handle = NULL;
    unsigned status = blas->call.create(&handle);
    if (status == BLAS_OK) {
        blas->handle = handle;
        status = blas->call.version(handle, &blas->version);
    }
    /* Else partial sums of BF16 products may be rounded to BF16, which our check would reject. */
    if (status == BLAS_OK)
        status = blas->call.set_math(handle, BLAS_FULL_REDUCTIONS);
    AUTO(drop_memory) char *attempt = xformat("start '%s'", path);
    if (check(status, attempt, err) < 0) {
        drop_blas(blas);
        return -1;
    }
    blas->path = xstrdup(path);
    return 0;
}

/* A release needs a driver of its own major version, and 13 dropped all GPUs before Turing. */
static int newest_usable(const struct cuda *cuda)
{
    int for_gpu = cuda->capability < 75 ? 12 : NEWEST_RELEASE;
    int for_driver = cuda->driver_version / 1000;
    return for_gpu < for_driver ? for_gpu : for_driver;
}

static void list_candidates(int newest, struct strlist *paths)
{
    for (int release = newest; release >= OLDEST_RELEASE; release--)
        strlist_adopt(paths, xformat("libcublas.so.%d", release));
    const char *homes[] = {env_get("CUDA_HOME"), "/usr/local/cuda"};
    for (size_t i = 0; i < COUNT_OF(homes); i++) {
        for (int release = newest; homes[i] && release >= OLDEST_RELEASE; release--) {
            strlist_adopt(paths, xformat("%s/lib64/libcublas.so.%d", homes[i], release));
            strlist_adopt(paths, xformat("%s/lib/libcublas.so.%d", homes[i], release));
        }
    }
}

static int search(const struct cuda *cuda, struct blas *out, struct error *err)
{
    int newest = newest_usable(cuda);
    AUTO(drop_strlist) struct strlist paths = {0};
    list_candidates(newest, &paths);
    bool found = false;
    for (size_t i = 0; i < paths.count; i++) {
        struct error absent;
        if (cuda_load_library(paths.items[i], symbols, COUNT_OF(symbols), &out->call, &absent) < 0)
            continue;
        found = true;
        if (start(paths.items[i], out, err) == 0)
            return 0;
    }
    if (found)
        return -1;
    error_set(err, ERR_UNAVAILABLE,
              "no cuBLAS for this driver and GPU (libcublas.so.%d or older, down to %d) is on the "
              "loader's path, under CUDA_HOME or under /usr/local/cuda",
              newest, OLDEST_RELEASE);
    return error_hint(err, "load the CUDA module (in a plan, under \"setup\"), or name the library "
                           "in RACKDYNO_CUBLAS");
}

int blas_open(const struct cuda *cuda, struct blas *out, struct error *err)
{
    static const char *const shortcuts[] = {"NVIDIA_TF32_OVERRIDE",
                                            "CUBLAS_EMULATE_SINGLE_PRECISION",
                                            "CUBLAS_EMULATE_DOUBLE_PRECISION"};
    for (size_t i = 0; i < COUNT_OF(shortcuts); i++)
        if (setenv(shortcuts[i], "0", 1) < 0)
            return error_from_errno(err, errno, "cannot set %s", shortcuts[i]);

    const char *named = env_get("RACKDYNO_CUBLAS");
    if (!named)
        return search(cuda, out, err);
    if (cuda_load_library(named, symbols, COUNT_OF(symbols), &out->call, err) < 0) {
        error_wrap(err, "no cuBLAS");
        return error_hint(err, "point RACKDYNO_CUBLAS at libcublas.so.13, .12 or .11");
    }
    return start(named, out, err);
}

/* The driver counts addresses as integers, and cuBLAS as pointers. */
static void *as_pointer(cu_address address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

int blas_multiply(const struct blas *blas, unsigned type, int order, cu_address a, cu_address b,
                  cu_address c, struct error *err)
{
    /* Alpha and beta have the type that the sums have. */
    static const double doubles[] = {1, 0};
    static const float floats[] = {1, 0};
    bool wide = type == BLAS_FP64;
    const void *alpha = wide ? (const void *)&doubles[0] : &floats[0];
    const void *beta = wide ? (const void *)&doubles[1] : &floats[1];
    unsigned status = blas->call.gemm(
        blas->handle, BLAS_AS_STORED, BLAS_AS_STORED, order, order, order, alpha, as_pointer(a),
        type, order, as_pointer(b), type, order, beta, as_pointer(c), type, order,
        wide ? BLAS_COMPUTE_FP64 : BLAS_COMPUTE_FP32, BLAS_ANY_ALGORITHM);
    return check(status, "multiply the matrices", err);
}
