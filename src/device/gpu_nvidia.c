#include "device/gpu_nvidia.h"

#include "base/background.h"
#include "base/clock.h"
#include "device/nvml.h"

struct query {
    struct nvml nvml;
    unsigned index, count, status;
    struct nvidia_gpu found;
};

static void query_count(void *data)
{
    struct query *query = data;
    query->status = query->nvml.count(&query->count);
}

static void read_instances(const struct nvml *nvml, nv_device device, struct nvidia_gpu *found)
{
    unsigned limit;
    if (NV_TRY(nvml, mig_limit, device, &limit) != NV_OK)
        return;
    for (unsigned i = 0; i < limit && i < MIG_INSTANCE_LIMIT; i++) {
        nv_device instance;
        if (NV_TRY(nvml, mig_by_index, device, i, &instance) != NV_OK ||
            nvml->uuid(instance, found->instance_uuids[i], NV_UUID_SIZE) != NV_OK)
            found->instance_uuids[i][0] = '\0';
    }
}

/* Lacking a fact is normal. Failing to give one is not, and would misfile the GPU. */
static bool broke(unsigned status)
{
    return status != NV_OK && status != NV_NOT_SUPPORTED && status != NV_NO_PERMISSION;
}

static unsigned read_facts(const struct nvml *nvml, nv_device device, struct nvidia_gpu *found)
{
    struct gpu *gpu = &found->gpu;
    struct nv_pci pci;
    unsigned status = NV_TRY(nvml, pci, device, &pci);
    if (status == NV_OK)
        snprintf(gpu->pci_address, sizeof gpu->pci_address, "%04x:%02x:%02x.0", pci.domain,
                 pci.bus & 0xff, pci.device & 0xff);
    if (broke(status) || (status = nvml->uuid(device, gpu->uuid, sizeof gpu->uuid)) != NV_OK)
        return status;
    if (broke(status = NV_TRY(nvml, name, device, gpu->model, sizeof gpu->model)))
        return status;
    struct nv_memory memory;
    if (NV_TRY(nvml, memory, device, &memory) == NV_OK)
        gpu->memory_bytes = memory.total_bytes;
    unsigned mode = 0;
    unsigned pending;
    if (broke(status = NV_TRY(nvml, mig_mode, device, &mode, &pending)))
        return status;
    gpu->partitioned = status == NV_OK && mode == NV_MIG_ENABLED;
    if (gpu->partitioned)
        read_instances(nvml, device, found);
    return NV_OK;
}

static void query_gpu(void *data)
{
    struct query *query = data;
    nv_device device;
    unsigned status = query->nvml.by_index(query->index, &device);
    query->found.hidden = status == NV_NO_PERMISSION || status == NV_BLOCKED_BY_OS;
    query->status = status == NV_OK ? read_facts(&query->nvml, device, &query->found) : status;
}

int nvidia_gpus_query(struct nvidia_gpu **out, size_t *count, struct error *err)
{
    struct query all = {0};
    if (nvml_open(&all.nvml, err) < 0)
        return -1;
    int64_t timeout_ns = nvml_timeout_ns();
    if (background_call(query_count, &all, sizeof all, timeout_ns, err) < 0)
        return error_wrap(err, "cannot count the GPUs");
    if (all.status != NV_OK) {
        nvml_close(&all.nvml);
        return nvml_error(err, all.status, "count the GPUs");
    }
    *out = xcalloc(all.count, sizeof **out);
    *count = all.count;
    bool stuck = false;
    for (unsigned i = 0; i < all.count; i++) {
        struct query one = {.nvml = all.nvml, .index = i};
        struct error *error = &one.found.error;
        /* One stuck call can hold the driver's lock, so the rest get less patience. */
        int64_t limit_ns = stuck ? timeout_ns / 4 : timeout_ns;
        if (background_call(query_gpu, &one, sizeof one, limit_ns, error) < 0) {
            error_hint(error, "look for Xid messages in the kernel log");
            one.found.failed = stuck = true;
        } else if (one.status != NV_OK) {
            nvml_error(error, one.status, "identify it");
            one.found.failed = true;
        }
        if (one.found.failed)
            error_wrap(error, "the GPU with NVML index %u", i);
        (*out)[i] = one.found;
    }
    /* Shutting down under a call that is still running could crash it. */
    if (!stuck)
        nvml_close(&all.nvml);
    return 0;
}
