/* A stand-in for libcuda.so.1, for $RACKDYNO_CUDA. The GPU's memory is the heap, and a launch runs
 * the kernel's own source on the CPU, thread by thread.
 *
 * It has the GPU that CUDA_VISIBLE_DEVICES names as fake_nvml.c does, GPU-<node>-<k> or
 * MIG-<node>-<k>-<instance>, at the same PCI address. Each variable starts with FAKE_CUDA_:
 *
 *   VERSION=13000      the driver's CUDA. Before 13 it refuses cubins, as it would a newer nvcc's
 *   CAPABILITY=80      80 for compute capability 8.0
 *   FP64_RATIO=2       64 for a consumer card
 *   FREE_MIB=64        its free memory
 *   L2_KIB=64          its cache
 *   BUS=N              it is on this PCI bus, whichever GPU was asked for
 *   NO_JIT=1           it cannot compile PTX
 *   LAUNCH_MS=0        a launch returns at once, and keeps the GPU busy for this long
 *   WRONG_LAUNCH=N     the Nth launch, counting from 1, flips a bit of the last element
 *   WRONG_GPU=K        only on GPU k
 *   FAIL_CALL=N        the Nth call since cuInit fails, counting that as 1
 *   FAIL_STATUS=999    with this status
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "device/cuda_api.h"

#define DECLARE(member, symbol, ...) unsigned symbol(__VA_ARGS__);
CU_CALLS(DECLARE)

static struct {
    unsigned x;
} blockIdx, blockDim, threadIdx;
#define KERNEL static
#include "probe/gpu_triad_kernel.cu"

enum { BLOCK_LIMIT = 8, THREAD_LIMIT = 1024, QUEUE_LIMIT = 1024, ALIGNMENT = 256 };

static struct fake {
    long place, calls, launches, queued;
    bool current;
    void *blocks[BLOCK_LIMIT];
    size_t block_count, used_bytes;
    int64_t busy_until_ns, event_ns;
} fake;

/* What every handle points at. */
static char token;

static long setting(const char *name, long fallback)
{
    char variable[64];
    snprintf(variable, sizeof variable, "FAKE_CUDA_%s", name);
    const char *text = getenv(variable);
    return text && text[0] ? strtol(text, NULL, 10) : fallback;
}

static unsigned enter(bool needs_context)
{
    if (++fake.calls == setting("FAIL_CALL", 0))
        return (unsigned)setting("FAIL_STATUS", CU_UNKNOWN);
    return needs_context && !fake.current ? CU_INVALID_CONTEXT : CU_OK;
}

#define ENTER(needs_context)                                                                       \
    do {                                                                                           \
        unsigned refusal = enter(needs_context);                                                   \
        if (refusal)                                                                               \
            return refusal;                                                                        \
    } while (0)

static void *memory_at(cu_address address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void sleep_until(int64_t time_ns)
{
    struct timespec until = {time_ns / 1000000000, time_ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    fake.queued = 0;
}

unsigned cuInit(unsigned flags)
{
    fake = (struct fake){0};
    ENTER(false);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (flags || !visible || !strchr(visible, '-'))
        return CU_NO_DEVICE;
    char uuid[96];
    snprintf(uuid, sizeof uuid, "%s", visible);
    if (strncmp(uuid, "MIG-", 4) == 0)
        *strrchr(uuid, '-') = '\0';
    fake.place = strtol(strrchr(uuid, '-') + 1, NULL, 10);
    return CU_OK;
}

unsigned cuDriverGetVersion(int *out)
{
    ENTER(false);
    *out = (int)setting("VERSION", 13000);
    return CU_OK;
}

unsigned cuGetErrorString(unsigned status, const char **out)
{
    *out = status == CU_OUT_OF_MEMORY ? "out of memory" : NULL;
    return *out ? CU_OK : CU_INVALID_VALUE;
}

unsigned cuDeviceGet(int *out, int ordinal)
{
    ENTER(false);
    *out = 0;
    return ordinal ? CU_INVALID_DEVICE : CU_OK;
}

unsigned cuDeviceGetPCIBusId(char *text, int size, int device)
{
    ENTER(false);
    snprintf(text, (size_t)size, "0000:%02lX:00.0", setting("BUS", 0x1a + 0x10 * fake.place));
    return device ? CU_INVALID_DEVICE : CU_OK;
}

unsigned cuDeviceGetAttribute(int *out, unsigned attribute, int device)
{
    ENTER(false);
    long capability = setting("CAPABILITY", 80);
    *out = (int)(attribute == CU_CAPABILITY_MAJOR   ? capability / 10
                 : attribute == CU_CAPABILITY_MINOR ? capability % 10
                 : attribute == CU_FP32_PER_FP64    ? setting("FP64_RATIO", 2)
                 : attribute == CU_L2_BYTES         ? setting("L2_KIB", 64) * 1024
                                                    : -1);
    return device || *out < 0 ? CU_INVALID_VALUE : CU_OK;
}

unsigned cuDevicePrimaryCtxRetain(cu_context *out, int device)
{
    ENTER(false);
    *out = (cu_context)&token;
    return device ? CU_INVALID_DEVICE : CU_OK;
}

unsigned cuDevicePrimaryCtxRelease_v2(int device)
{
    while (fake.block_count)
        free(fake.blocks[--fake.block_count]);
    fake.current = false;
    return device ? CU_INVALID_DEVICE : CU_OK;
}

unsigned cuCtxSetCurrent(cu_context context)
{
    ENTER(false);
    fake.current = context == (cu_context)&token;
    return CU_OK;
}

static size_t capacity_bytes(void)
{
    return (size_t)setting("FREE_MIB", 64) << 20;
}

unsigned cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    ENTER(true);
    *total_bytes = capacity_bytes();
    *free_bytes = *total_bytes - fake.used_bytes;
    return CU_OK;
}

unsigned cuMemAlloc_v2(cu_address *out, size_t bytes)
{
    ENTER(true);
    void *block;
    if (fake.block_count == BLOCK_LIMIT || bytes > capacity_bytes() - fake.used_bytes ||
        posix_memalign(&block, ALIGNMENT, bytes))
        return CU_OUT_OF_MEMORY;
    fake.blocks[fake.block_count++] = block;
    fake.used_bytes += bytes;
    *out = (uintptr_t)block;
    return CU_OK;
}

unsigned cuMemcpyHtoD_v2(cu_address to, const void *from, size_t bytes)
{
    ENTER(true);
    memcpy(memory_at(to), from, bytes);
    return CU_OK;
}

unsigned cuMemcpyDtoH_v2(void *to, cu_address from, size_t bytes)
{
    ENTER(true);
    sleep_until(fake.busy_until_ns);
    memcpy(to, memory_at(from), bytes);
    return CU_OK;
}

unsigned cuMemsetD8_v2(cu_address to, unsigned char byte, size_t bytes)
{
    ENTER(true);
    memset(memory_at(to), byte, bytes);
    return CU_OK;
}

unsigned cuEventCreate(cu_event *out, unsigned flags)
{
    ENTER(true);
    *out = (cu_event)&token;
    return flags & CU_EVENT_SLEEPS ? CU_OK : CU_INVALID_VALUE;
}

unsigned cuEventRecord(cu_event event, cu_stream stream)
{
    ENTER(true);
    fake.event_ns = fake.busy_until_ns;
    return event && !stream ? CU_OK : CU_INVALID_VALUE;
}

unsigned cuEventSynchronize(cu_event event)
{
    ENTER(true);
    sleep_until(fake.event_ns);
    return event ? CU_OK : CU_INVALID_VALUE;
}

static unsigned judge_ptx(const char *text)
{
    const char *version = strstr(text, ".version ");
    const char *target = strstr(text, ".target sm_");
    if (setting("NO_JIT", 0))
        return CU_NO_JIT;
    if (!version || !target || !strstr(text, ".entry triad("))
        return CU_INVALID_IMAGE;
    /* CUDA 11 brought PTX 7, 12 brought 8, and 13 brought 9. */
    if (strtol(version + strlen(".version "), NULL, 10) + 4 > setting("VERSION", 13000) / 1000)
        return CU_PTX_TOO_NEW;
    return strtol(target + strlen(".target sm_"), NULL, 10) > setting("CAPABILITY", 80)
               ? CU_INVALID_PTX
               : CU_OK;
}

unsigned cuModuleLoadData(cu_module *out, const void *image)
{
    ENTER(true);
    *out = (cu_module)&token;
    if (strncmp(image, "\177ELF", 4) != 0)
        return judge_ptx(image);
    return setting("VERSION", 13000) < 13000 ? CU_INVALID_IMAGE : CU_OK;
}

unsigned cuModuleGetFunction(cu_function *out, cu_module module, const char *name)
{
    ENTER(true);
    *out = (cu_function)&token;
    return module && strcmp(name, "triad") == 0 ? CU_OK : CU_NOT_FOUND;
}

unsigned cuLaunchKernel(cu_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        cu_stream stream, void **arguments, void **extra)
{
    ENTER(true);
    if (!function || !grid_x || grid_y * grid_z * block_y * block_z != 1 || shared_bytes ||
        block_x > THREAD_LIMIT || stream || extra || ++fake.queued > QUEUE_LIMIT)
        return CU_INVALID_VALUE;
    int64_t start_ns = now_ns() > fake.busy_until_ns ? now_ns() : fake.busy_until_ns;
    fake.busy_until_ns = start_ns + setting("LAUNCH_MS", 0) * 1000000;

    struct pair *arrays[4];
    for (size_t i = 0; i < 4; i++)
        arrays[i] = memory_at(*(cu_address *)arguments[i]);
    unsigned long long pairs = *(unsigned long long *)arguments[4];
    blockDim.x = block_x;
    for (blockIdx.x = 0; blockIdx.x < grid_x; blockIdx.x++)
        for (threadIdx.x = 0; threadIdx.x < block_x; threadIdx.x++)
            triad(arrays[0], arrays[1], arrays[2], arrays[3], pairs);
    if (++fake.launches == setting("WRONG_LAUNCH", 0) &&
        setting("WRONG_GPU", fake.place) == fake.place)
        arrays[0][pairs - 1].y ^= 1;
    return CU_OK;
}
