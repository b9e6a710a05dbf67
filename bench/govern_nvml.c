/* Eight GPUs in decode that answer at once, so that bench/govern-cost counts only our own work.
 * Each change of GPU 0's lock goes to $GOVERN_LOCKS, as the monotonic time and the clock. */
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): NVML fixes them. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#include <string.h>
#include <time.h>

#include "device/nvml.h"

#define DECLARE(member, symbol, ...) unsigned symbol(__VA_ARGS__);
NV_REQUIRED_CALLS(DECLARE)
NV_OPTIONAL_CALLS(DECLARE)

enum { GPUS = 8, CLOCKS = 111, TOP_MHZ = 1980 };

static char cards[GPUS];

#define PLACE ((unsigned)((char *)device - cards))
#define CALL(symbol, work, ...)                                                                    \
    unsigned symbol(__VA_ARGS__)                                                                   \
    {                                                                                              \
        work;                                                                                      \
        return NV_OK;                                                                              \
    }

static void note_lock(unsigned place, unsigned clock_mhz)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    FILE *file = place ? NULL : fopen(getenv("GOVERN_LOCKS"), "ae");
    if (!file)
        return;
    fprintf(file, "%ld.%09ld %u\n", (long)now.tv_sec, now.tv_nsec, clock_mhz);
    fclose(file);
}

static void list_clocks(unsigned *count, unsigned *out_mhz)
{
    for (*count = 0; *count < CLOCKS; ++*count)
        out_mhz[*count] = TOP_MHZ - 15 * *count;
}

static void give_metrics(nv_gpm_request *request)
{
    for (unsigned i = 0; i < request->count; i++)
        request->metrics[i].value = request->metrics[i].id == NV_GPM_TENSOR_ACTIVE ? 8 : 60;
}

CALL(nvmlInit_v2, , void)
CALL(nvmlShutdown, , void)
CALL(nvmlDeviceGetCount_v2, *out = GPUS, unsigned *out)
CALL(nvmlDeviceGetHandleByIndex_v2, *out = (nv_device)&cards[index], unsigned index, nv_device *out)
CALL(nvmlDeviceGetHandleByUUID, *out = (nv_device)&cards[uuid[strlen(uuid) - 1] - '0'],
     const char *uuid, nv_device *out)
CALL(nvmlDeviceGetUUID, snprintf(text, size, "GPU-%u", PLACE), nv_device device, char *text,
     unsigned size)
CALL(nvmlDeviceGetPciInfo_v3, *out = (struct nv_pci){.bus = 1 + PLACE}, nv_device device,
     struct nv_pci *out)
CALL(nvmlDeviceGetUtilizationRates, (out->gpu_pct = 97, out->memory_pct = 80), nv_device device,
     struct nv_utilization *out)
CALL(nvmlDeviceGetClockInfo, *out = TOP_MHZ, nv_device device, unsigned type, unsigned *out)
CALL(nvmlDeviceGetPowerUsage, *out = 400000, nv_device device, unsigned *out)
CALL(nvmlDeviceGetEnforcedPowerLimit, *out = 700000, nv_device device, unsigned *out)
CALL(nvmlDeviceGetCurrentClocksEventReasons, *out = 0, nv_device device, unsigned long long *out)
CALL(nvmlDeviceGetSupportedMemoryClocks, (*count = 1, *out = 2619), nv_device device,
     unsigned *count, unsigned *out)
CALL(nvmlDeviceGetSupportedGraphicsClocks, list_clocks(count, out), nv_device device,
     unsigned memory_mhz, unsigned *count, unsigned *out)
CALL(nvmlDeviceSetGpuLockedClocks, note_lock(PLACE, high), nv_device device, unsigned low,
     unsigned high)
CALL(nvmlDeviceResetGpuLockedClocks, note_lock(PLACE, 0), nv_device device)
CALL(nvmlGpmQueryDeviceSupport, out->supported = 1, nv_device device, nv_gpm_support *out)
CALL(nvmlGpmSampleAlloc, *out = (nv_gpm_sample)cards, nv_gpm_sample *out)
CALL(nvmlGpmSampleGet, , nv_device device, nv_gpm_sample sample)
CALL(nvmlGpmMetricsGet, give_metrics(request), nv_gpm_request *request)
/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
