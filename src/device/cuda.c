#include "device/cuda.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/env.h"

#define SYMBOL(member, symbol, ...) {#symbol, offsetof(struct cu_calls, member)},
static const struct cuda_symbol driver_symbols[] = {CU_CALLS(SYMBOL)};

static const struct {
    unsigned status;
    enum error_kind kind;
    const char *hint;
} failures[] = {
    {CU_OUT_OF_MEMORY, ERR_DENIED, "end what else uses the GPU, or choose a smaller size"},
    {CU_STUB_LIBRARY, ERR_DENIED, "take the toolkit's stubs folder out of LD_LIBRARY_PATH"},
    {CU_DEVICE_BUSY, ERR_DENIED, "see the GPU's processes and compute mode in nvidia-smi"},
    {CU_NO_DEVICE, ERR_DENIED, "give the job a GPU; one in MIG mode needs an instance"},
    {CU_INVALID_DEVICE, ERR_DENIED, "see the GPU's processes and compute mode in nvidia-smi"},
    {CU_ECC_ERROR, ERR_SYSTEM, "the GPU's memory is faulty: see nvidia-smi -q -d ECC,ROW_REMAPPER"},
    {CU_SYSTEM_NOT_READY, ERR_SYSTEM, "start nvidia-fabricmanager, in the driver's version"},
    {CU_DRIVER_MISMATCH, ERR_SYSTEM, "reboot to finish the driver update"},
};

int cuda_check(const struct cuda *cuda, unsigned status, const char *attempt, struct error *err)
{
    if (status == CU_OK)
        return 0;
    const char *cause = NULL;
    if (cuda->call.error_text(status, &cause) != CU_OK || !cause)
        cause = "the driver refused";
    error_set(err, ERR_SYSTEM, "cannot %s: %s (CUDA error %u)", attempt, cause, status);
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        if (failures[i].status == status) {
            err->kind = failures[i].kind;
            return error_hint(err, "%s", failures[i].hint);
        }
    }
    return error_hint(err, "look for Xid messages in the kernel log");
}

int cuda_load_library(const char *path, const struct cuda_symbol *symbols, size_t count,
                      void *calls, struct error *err)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return error_set(err, ERR_UNAVAILABLE, "%s", dlerror());
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return error_set(err, ERR_UNAVAILABLE, "'%s' has no %s", path, symbols[i].name);
        memcpy((char *)calls + symbols[i].offset, &address, sizeof address);
    }
    return 0;
}

static int load_driver(struct cu_calls *calls, struct error *err)
{
    const char *named = env_get("RACKDYNO_CUDA");
    if (!named && (env_get("RACKDYNO_SYSROOT") || env_get("RACKDYNO_NVML"))) {
        error_set(err, ERR_UNAVAILABLE,
                  "no CUDA driver is loaded while RACKDYNO_SYSROOT or RACKDYNO_NVML is set");
        return error_hint(err, "unset them, or name libcuda.so.1 in RACKDYNO_CUDA");
    }
    if (cuda_load_library(named ? named : "libcuda.so.1", driver_symbols, COUNT_OF(driver_symbols),
                          calls, err) == 0)
        return 0;
    /* NVML has shown the GPU, so its driver is only half installed. */
    err->kind = ERR_DENIED;
    error_wrap(err, "no CUDA driver");
    return error_hint(err, named ? "point RACKDYNO_CUDA at libcuda.so.1"
                                 : "install the NVIDIA driver's compute libraries, release 450 or "
                                   "later, or name libcuda.so.1 in RACKDYNO_CUDA");
}

static int confine_process(const struct gpu *gpu, struct error *err)
{
    const char *uuid = gpu->instance_uuid[0] ? gpu->instance_uuid : gpu->uuid;
    return setenv("CUDA_VISIBLE_DEVICES", uuid, 1) < 0
               ? error_from_errno(err, errno, "cannot set CUDA_VISIBLE_DEVICES")
               : 0;
}

/* A figure filed under the wrong GPU would get a healthy one replaced. */
static int confirm_identity(const struct cuda *cuda, const struct gpu *gpu, struct error *err)
{
    char address[32] = "";
    unsigned status = cuda->call.pci_address(address, sizeof address - 1, cuda->device);
    if (cuda_check(cuda, status, "read the GPU's PCI address", err) < 0)
        return -1;
    /* The domain is spelt with four digits or with eight. */
    const char *ours = gpu->pci_address + strspn(gpu->pci_address, "0");
    if (!gpu->pci_address[0] || strcasecmp(address + strspn(address, "0"), ours) == 0)
        return 0;
    error_set(err, ERR_SYSTEM, "CUDA opened the GPU at %s, but %s is at %s", address, gpu->uuid,
              gpu->pci_address);
    return error_hint(err, "run without MPS or any library that redirects CUDA");
}

static int read_properties(struct cuda *cuda, struct error *err)
{
    int major = 0;
    int minor = 0;
    const struct {
        unsigned attribute;
        int *value;
    } wanted[] = {{CU_CAPABILITY_MAJOR, &major},
                  {CU_CAPABILITY_MINOR, &minor},
                  {CU_FP32_PER_FP64, &cuda->fp32_per_fp64},
                  {CU_L2_BYTES, &cuda->l2_bytes}};
    unsigned status = cuda->call.version(&cuda->driver_version);
    for (size_t i = 0; status == CU_OK && i < COUNT_OF(wanted); i++)
        status = cuda->call.attribute(wanted[i].value, wanted[i].attribute, cuda->device);
    cuda->capability = 10 * major + minor;
    return cuda_check(cuda, status, "read the GPU's properties", err);
}

/* The primary context is the one that cuBLAS works in. */
static int enter_context(struct cuda *cuda, struct error *err)
{
    cu_context context = NULL;
    unsigned status = cuda->call.retain(&context, cuda->device);
    if (status == CU_OK) {
        cuda->context = context;
        status = cuda->call.make_current(context);
    }
    if (status == CU_OK)
        status = cuda->call.new_event(&cuda->done, CU_EVENT_SLEEPS | CU_EVENT_UNTIMED);
    return cuda_check(cuda, status, "open the GPU", err);
}

int cuda_open(const struct gpu *gpu, struct cuda *out, struct error *err)
{
    if (gpu->vendor != GPU_NVIDIA) {
        error_set(err, ERR_UNAVAILABLE, "CUDA needs an NVIDIA GPU");
        return error_hint(err, "for other GPUs, run the vendor's benchmark as a command");
    }
    if (confine_process(gpu, err) < 0 || load_driver(&out->call, err) < 0 ||
        cuda_check(out, out->call.init(0), "start CUDA", err) < 0 ||
        cuda_check(out, out->call.device(&out->device, 0), "find the GPU", err) < 0 ||
        confirm_identity(out, gpu, err) < 0 || read_properties(out, err) < 0)
        return -1;
    return enter_context(out, err);
}

void drop_cuda(struct cuda *cuda)
{
    if (cuda->context)
        cuda->call.release(cuda->device);
    *cuda = (struct cuda){0};
}

int cuda_free_bytes(const struct cuda *cuda, size_t *out, struct error *err)
{
    size_t total_bytes;
    return cuda_check(cuda, cuda->call.memory(out, &total_bytes), "read the GPU's free memory",
                      err);
}

int cuda_allocate(const struct cuda *cuda, size_t bytes, cu_address *out, struct error *err)
{
    AUTO(drop_memory) char *attempt = xformat("allocate %zu bytes on the GPU", bytes);
    return cuda_check(cuda, cuda->call.allocate(out, bytes), attempt, err);
}

int cuda_wait(const struct cuda *cuda, struct error *err)
{
    unsigned status = cuda->call.record(cuda->done, NULL);
    if (status == CU_OK)
        status = cuda->call.await(cuda->done);
    return cuda_check(cuda, status, "finish the work on the GPU", err);
}

/* A cubin runs on its own generation, from its own minor version up. */
static const struct cuda_image *nearest_cubin(const struct cuda_image *images, int capability)
{
    const struct cuda_image *best = NULL;
    for (const struct cuda_image *image = images; image->name; image++)
        if (image->capability / 10 == capability / 10 && image->capability <= capability &&
            (!best || image->capability > best->capability))
            best = image;
    return best;
}

static bool image_refused(unsigned status)
{
    return status == CU_INVALID_IMAGE || status == CU_NO_BINARY || status == CU_INVALID_PTX ||
           status == CU_NO_JIT || status == CU_PTX_TOO_NEW || status == CU_JIT_DISABLED;
}

int cuda_load_kernel(const struct cuda *cuda, const struct cuda_image *images, const char *name,
                     cu_function *out, const struct cuda_image **used, struct error *err)
{
    const struct cuda_image *ptx = images;
    while (ptx->name && ptx->capability)
        ptx++;
    const struct cuda_image *choices[] = {nearest_cubin(images, cuda->capability),
                                          ptx->name ? ptx : NULL};
    unsigned status = CU_NO_BINARY;
    for (size_t i = 0; status != CU_OK && i < COUNT_OF(choices); i++) {
        if (!choices[i])
            continue;
        cu_module module = NULL;
        *used = choices[i];
        status = cuda->call.load(&module, choices[i]->bytes);
        if (status == CU_OK)
            status = cuda->call.function(out, module, name);
    }
    if (cuda_check(cuda, status, "load the kernel", err) == 0)
        return 0;
    if (!image_refused(status))
        return -1;
    err->kind = ERR_UNAVAILABLE;
    return error_hint(err,
                      "rebuild with an nvcc that knows sm_%d and is no newer than this driver's "
                      "CUDA %d.%d, or install the driver's PTX compiler (libnvidia-ptxjitcompiler)",
                      cuda->capability, cuda->driver_version / 1000,
                      cuda->driver_version % 1000 / 10);
}
