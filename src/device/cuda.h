/* One GPU, opened for computing through the CUDA driver, which is loaded at run time.
 * All work goes to the default stream, in order. Any call may block for ever on a sick GPU. */
#pragma once

#include "device/cuda_api.h"
#include "device/gpu.h"

/* Starts as {0}. Only the thread that opened it may use it. */
struct cuda {
    struct cu_calls call;
    int device;
    cu_context context;
    cu_event done;
    int driver_version; /* 12040 for CUDA 12.4 */
    int capability;     /* 86 for compute capability 8.6 */
    int fp32_per_fp64;  /* the ratio of the two peak rates */
    int l2_bytes;
};

/* Loads libcuda.so.1, or $RACKDYNO_CUDA and nothing else; beside a faked /sys or NVML, only the
 * latter. Narrows this process's CUDA_VISIBLE_DEVICES to the GPU's UUID. The driver reads that
 * once, so a process can open only one GPU. ERR_UNAVAILABLE means no driver or no such GPU. */
MUST_CHECK int cuda_open(const struct gpu *gpu, struct cuda *out, struct error *err);
/* Also gives up all memory and kernels. */
void drop_cuda(struct cuda *cuda);

/* 0 for CU_OK. Else fills `err` with "cannot ATTEMPT: cause" and the remedy. */
MUST_CHECK int cuda_check(const struct cuda *cuda, unsigned status, const char *attempt,
                          struct error *err);
MUST_CHECK int cuda_free_bytes(const struct cuda *cuda, size_t *out, struct error *err);
MUST_CHECK int cuda_allocate(const struct cuda *cuda, size_t bytes, cu_address *out,
                             struct error *err);
/* Sleeps until all queued work is done. A spinning CPU would add to the node's energy. */
MUST_CHECK int cuda_wait(const struct cuda *cuda, struct error *err);

/* One compiled form of a source file. A table of them ends with an entry that has no name. */
struct cuda_image {
    const char *name; /* "sm_80", "ptx" */
    int capability;   /* that a cubin was compiled for; 0 for PTX */
    const void *bytes;
};

/* Takes the function from the nearest cubin that suits the GPU, or from the PTX if there is none
 * or the driver refuses it. `*used` is that image. ERR_UNAVAILABLE if no image will do. */
MUST_CHECK int cuda_load_kernel(const struct cuda *cuda, const struct cuda_image *images,
                                const char *name, cu_function *out, const struct cuda_image **used,
                                struct error *err);

struct cuda_symbol {
    const char *name;
    size_t offset; /* of its pointer in the struct of calls */
};

/* Fills `calls` from the library, which is never unloaded. ERR_UNAVAILABLE if it cannot be loaded
 * or lacks a symbol. */
MUST_CHECK int cuda_load_library(const char *path, const struct cuda_symbol *symbols, size_t count,
                                 void *calls, struct error *err);
