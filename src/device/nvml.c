#include "device/nvml.h"

#include <dlfcn.h>
#include <string.h>

#include "base/background.h"
#include "base/clock.h"
#include "base/env.h"
#include "base/quantity.h"

#define REQUIRED_SYMBOL(member, symbol, ...) {#symbol, offsetof(struct nvml, member), true},
#define OPTIONAL_SYMBOL(member, symbol, ...) {#symbol, offsetof(struct nvml, member), false},

static const struct {
    const char *name;
    size_t offset;
    bool required;
} symbols[] = {NV_REQUIRED_CALLS(REQUIRED_SYMBOL) NV_OPTIONAL_CALLS(OPTIONAL_SYMBOL)};

static const struct {
    unsigned status;
    enum error_kind kind;
    const char *cause, *hint;
} failures[] = {
    {NV_NOT_SUPPORTED, ERR_UNAVAILABLE, "the GPU or its driver does not support it", ""},
    {NV_NO_PERMISSION, ERR_DENIED, "permission denied", "ask for access to /dev/nvidia*"},
    {NV_NOT_FOUND, ERR_UNAVAILABLE, "not found", ""},
    {NV_DRIVER_NOT_LOADED, ERR_UNAVAILABLE, "the NVIDIA driver is not loaded", ""},
    {NV_GPU_IS_LOST, ERR_SYSTEM, "the GPU is lost (it has fallen off the bus)",
     "look for Xid messages in the kernel log, then reset the GPU or reboot"},
    {NV_BLOCKED_BY_OS, ERR_DENIED, "the operating system blocks access",
     "give the job or container a GPU"},
    {NV_VERSION_MISMATCH, ERR_SYSTEM, "the NVIDIA library and kernel module differ in version",
     "reboot to finish the driver update"},
    {NV_GPU_NOT_FOUND, ERR_UNAVAILABLE, "the NVIDIA driver found no GPU", ""},
};

int nvml_error(struct error *err, unsigned status, const char *attempt)
{
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        if (failures[i].status == status) {
            error_set(err, failures[i].kind, "cannot %s: %s", attempt, failures[i].cause);
            return error_hint(err, "%s", failures[i].hint);
        }
    }
    return error_set(err, ERR_SYSTEM, "cannot %s: NVML error %u", attempt, status);
}

static int read_timeout(int64_t *out_ns, struct error *err)
{
    /* Without persistence mode, waking eight GPUs takes over ten seconds. */
    const char *text = env_get("RACKDYNO_GPU_TIMEOUT");
    return parse_duration_ns(text ? text : "30s", out_ns, err) < 0
               ? error_wrap(err, "RACKDYNO_GPU_TIMEOUT")
               : 0;
}

int64_t nvml_timeout_ns(void)
{
    struct error reported_by_open;
    int64_t timeout_ns;
    return read_timeout(&timeout_ns, &reported_by_open) < 0 ? 0 : timeout_ns;
}

static int load(struct nvml *nvml, struct error *err)
{
    const char *named = env_get("RACKDYNO_NVML");
    const char *path = named ? named : "libnvidia-ml.so.1";
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return error_set(err, ERR_UNAVAILABLE, "no NVIDIA driver: %s", dlerror());
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address && symbols[i].required) {
            error_set(err, ERR_SYSTEM, "'%s' has no %s", path, symbols[i].name);
            return error_hint(err, named ? "point RACKDYNO_NVML at libnvidia-ml.so.1"
                                         : "update the NVIDIA driver");
        }
        memcpy((char *)nvml + symbols[i].offset, &address, sizeof address);
    }
    return 0;
}

bool nvml_installed(void)
{
    struct nvml nvml;
    struct error err;
    return load(&nvml, &err) == 0 || err.kind != ERR_UNAVAILABLE;
}

struct init_call {
    struct nvml nvml;
    unsigned status;
};

static void call_init(void *data)
{
    struct init_call *call = data;
    call->status = call->nvml.init();
}

int nvml_open(struct nvml *out, struct error *err)
{
    struct init_call call = {0};
    int64_t timeout_ns;
    if (load(&call.nvml, err) < 0 || read_timeout(&timeout_ns, err) < 0)
        return -1;
    if (background_call(call_init, &call, sizeof call, timeout_ns, err) < 0) {
        error_wrap(err, "cannot start NVML");
        return error_hint(err, "look for Xid messages in the kernel log; if the driver is only "
                               "slow, raise RACKDYNO_GPU_TIMEOUT");
    }
    if (call.status != NV_OK)
        return nvml_error(err, call.status, "start NVML");
    *out = call.nvml;
    return 0;
}

static void call_shutdown(void *nvml)
{
    ((struct nvml *)nvml)->shutdown();
}

void nvml_close(const struct nvml *nvml)
{
    struct nvml copy = *nvml;
    struct error ignored;
    int result = background_call(call_shutdown, &copy, sizeof copy, 5 * NS_PER_S, &ignored);
    (void)result;
}
