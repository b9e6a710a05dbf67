/* Locked clocks and the power limit of an NVIDIA GPU, through NVML. */
#include <math.h>
#include <string.h>

#include "base/background.h"
#include "device/nvml.h"
#include "knob/backend.h"

#define MW_PER_W 1e3

enum { CLOCK_LIMIT = 1024 };

/* One errand to the driver, which may never come back. */
struct errand {
    unsigned (*work)(struct errand *errand);
    struct nvml nvml;
    char uuid[NV_UUID_SIZE];
    nv_device device;
    unsigned status, value;
    unsigned min_mw, max_mw, limit_mw, default_mw;
    unsigned clocks_mhz[CLOCK_LIMIT], clock_count;
};

static void do_errand(void *data)
{
    struct errand *errand = data;
    errand->status = NV_TRY(&errand->nvml, by_uuid, errand->uuid, &errand->device);
    if (errand->status == NV_OK)
        errand->status = errand->work(errand);
}

static int run(const struct gpu *gpu, struct errand *errand, const char *attempt, struct error *err)
{
    memcpy(errand->uuid, gpu->uuid, sizeof errand->uuid);
    if (nvml_open(&errand->nvml, err) < 0)
        return -1;
    /* Shutting down under a call that is still running could crash it. */
    if (background_call(do_errand, errand, sizeof *errand, nvml_timeout_ns(), err) < 0) {
        error_wrap(err, "cannot %s", attempt);
        return error_hint(err, "look for Xid messages in the kernel log");
    }
    nvml_close(&errand->nvml);
    if (errand->status == NV_OK)
        return 0;
    nvml_error(err, errand->status, attempt);
    if (errand->status == NV_NO_PERMISSION)
        return error_hint(err, "NVML lets only the host's root set it, not a container's");
    if (errand->status == NV_NOT_FOUND)
        return error_hint(err, "the GPU is hidden from this job, or gone; try outside the job");
    if (errand->status == NV_NOT_SUPPORTED)
        return error_hint(err, "it needs a Volta or later GPU that is not virtual");
    return -1;
}

/* Under load the memory runs at its highest clock, so that is the list which counts. */
static unsigned read_clocks(struct errand *errand)
{
    unsigned count = CLOCK_LIMIT;
    unsigned status =
        NV_TRY(&errand->nvml, memory_clocks, errand->device, &count, errand->clocks_mhz);
    if (status != NV_OK)
        return status;
    unsigned memory_mhz = 0;
    for (unsigned i = 0; i < count && i < CLOCK_LIMIT; i++)
        memory_mhz = errand->clocks_mhz[i] > memory_mhz ? errand->clocks_mhz[i] : memory_mhz;
    errand->clock_count = CLOCK_LIMIT;
    return NV_TRY(&errand->nvml, graphics_clocks, errand->device, memory_mhz, &errand->clock_count,
                  errand->clocks_mhz);
}

static unsigned lock_clock(struct errand *errand)
{
    return NV_TRY(&errand->nvml, lock_clocks, errand->device, errand->value, errand->value);
}

static unsigned unlock_clock(struct errand *errand)
{
    return NV_TRY(&errand->nvml, unlock_clocks, errand->device);
}

static int clock_range(const struct knob_device *device, struct knob_range *out, struct error *err)
{
    struct errand errand = {.work = read_clocks};
    if (run(device->gpu, &errand, "list the clocks", err) < 0)
        return -1;
    for (unsigned i = 0; i < errand.clock_count && i < CLOCK_LIMIT; i++)
        *APPEND(out->steps.items, out->steps.count) = errand.clocks_mhz[i];
    return 0;
}

/* NVML cannot read a lock back. */
static int clock_save(const struct knob_device *device, json_t *saved, struct error *err)
{
    (void)device, (void)saved, (void)err;
    return 0;
}

static int clock_set(const struct knob_device *device, const json_t *saved, double clock_mhz,
                     struct error *err)
{
    (void)saved;
    struct errand errand = {.work = lock_clock, .value = (unsigned)lround(clock_mhz)};
    return run(device->gpu, &errand, "lock the clock", err);
}

static int clock_restore(const struct knob_device *device, const json_t *saved, struct error *err)
{
    (void)saved;
    return run(device->gpu, &(struct errand){.work = unlock_clock}, "unlock the clock", err);
}

static unsigned read_limit(struct errand *errand)
{
    return NV_TRY(&errand->nvml, requested_power_limit, errand->device, &errand->limit_mw);
}

static unsigned read_limits(struct errand *errand)
{
    const struct nvml *nvml = &errand->nvml;
    unsigned status = NV_TRY(nvml, power_bounds, errand->device, &errand->min_mw, &errand->max_mw);
    if (status != NV_OK)
        return status;
    if (NV_TRY(nvml, default_power_limit, errand->device, &errand->default_mw) != NV_OK)
        errand->default_mw = 0;
    return read_limit(errand);
}

static unsigned write_limit(struct errand *errand)
{
    unsigned status = read_limit(errand);
    if (status == NV_OK && errand->limit_mw == errand->value)
        return NV_OK;
    status = NV_TRY(&errand->nvml, set_power_limit, errand->device, errand->value);
    return status == NV_OK ? read_limit(errand) : status;
}

static int cap_range(const struct knob_device *device, struct knob_range *out, struct error *err)
{
    struct errand errand = {.work = read_limits};
    if (run(device->gpu, &errand, "read the power limit", err) < 0)
        return -1;
    out->min = errand.min_mw / MW_PER_W;
    out->max = errand.max_mw / MW_PER_W;
    out->current = errand.limit_mw / MW_PER_W;
    out->standard = errand.default_mw ? errand.default_mw / MW_PER_W : NAN;
    return 0;
}

static int cap_save(const struct knob_device *device, json_t *saved, struct error *err)
{
    struct errand errand = {.work = read_limit};
    if (run(device->gpu, &errand, "read the power limit", err) < 0)
        return -1;
    json_put_number(saved, "limit_w", errand.limit_mw / MW_PER_W);
    return 0;
}

static int cap_set(const struct knob_device *device, const json_t *saved, double power_w,
                   struct error *err)
{
    (void)saved;
    struct errand errand = {.work = write_limit, .value = (unsigned)lround(power_w * MW_PER_W)};
    if (run(device->gpu, &errand, "set the power limit", err) < 0)
        return -1;
    if (fabs(errand.limit_mw / MW_PER_W - power_w) < 1)
        return 0;
    error_set(err, ERR_SYSTEM, "the power limit reads %g W after %g W was set",
              errand.limit_mw / MW_PER_W, power_w);
    return error_hint(err, "look for a daemon that sets it too, such as DCGM");
}

static int cap_restore(const struct knob_device *device, const json_t *saved, struct error *err)
{
    return cap_set(device, saved, json_get_number(saved, "limit_w"), err);
}

static unsigned read_persistence(struct errand *errand)
{
    return NV_TRY(&errand->nvml, persistence, errand->device, &errand->value);
}

bool nvidia_forgets_settings(const struct gpu *gpu)
{
    struct errand errand = {.work = read_persistence};
    struct error unknown;
    return gpu->vendor == GPU_NVIDIA && run(gpu, &errand, "ask", &unknown) == 0 && !errand.value;
}

const struct knob_ops nvidia_clock_knob = {clock_range, clock_save, clock_set, clock_restore};
const struct knob_ops nvidia_power_cap_knob = {cap_range, cap_save, cap_set, cap_restore};
