/* AMD GPUs through sysfs. Each GPU is a meter, so that one that hangs costs only its own data. */
#include "base/clock.h"
#include "device/gpu_amd.h"
#include "meter/meter.h"

#define REFRESH_NS (100 * NS_PER_MS)

/* Each is -1 if the GPU does not give it. */
struct sensors {
    int power_fd, clock_fd, temp_fd, util_fd;
    bool averaged;
};

static int open_sensor(const struct host *host, const char *folder, const char *name)
{
    if (!folder)
        return -1;
    struct error absent;
    AUTO(drop_memory) char *path = xformat("%s/%s", folder, name);
    return host_open_file(host, path, &absent);
}

static void open_power(const struct host *host, const char *pci_address, struct sensors *sensors)
{
    AUTO(drop_memory) char *folder = amd_gpu_folder(host, pci_address);
    AUTO(drop_memory) char *hwmon = amd_gpu_hwmon(host, folder);
    sensors->power_fd = open_sensor(host, hwmon, "power1_input");
    sensors->averaged = sensors->power_fd < 0;
    if (sensors->averaged)
        sensors->power_fd = open_sensor(host, hwmon, "power1_average");
}

static bool holds(const struct gpus *gpus, const char *pci_address)
{
    for (size_t i = 0; i < gpus->count; i++)
        if (str_equal(gpus->items[i].pci_address, pci_address))
            return true;
    return false;
}

static void add_gpu(const struct host *host, const struct gpus *gpus, const struct gpu *gpu,
                    struct meters *out)
{
    AUTO(drop_memory) char *folder = amd_gpu_folder(host, gpu->pci_address);
    AUTO(drop_memory) char *hwmon = amd_gpu_hwmon(host, folder);
    struct sensors *sensors = xcalloc(1, sizeof *sensors);
    *sensors = (struct sensors){.power_fd = -1,
                                .clock_fd = open_sensor(host, hwmon, "freq1_input"),
                                .temp_fd = open_sensor(host, hwmon, "temp1_input"),
                                .util_fd = open_sensor(host, folder, "gpu_busy_percent")};
    /* The MI300 has no edge sensor, only the junction's. */
    if (sensors->temp_fd < 0)
        sensors->temp_fd = open_sensor(host, hwmon, "temp2_input");
    struct meter *meter = meters_add(out, &amdgpu_meter, sensors);
    meter->min_period_ns = 10 * NS_PER_MS;
    meter->max_period_ns = REFRESH_NS;
    struct channel *channel = gpu->includes_cpu
                                  ? meter_add_channel(meter, gpu->uuid, SCOPE_MODULE, gpu->socket)
                                  : meter_add_channel(meter, gpu->uuid, SCOPE_GPU, gpu->node_index);
    channel->refresh_ns = REFRESH_NS;
    bool whole_card = !gpu->twin_address[0] || holds(gpus, gpu->twin_address);
    channel->shared = !whole_card || gpu->partitioned;
    channel->metered = !(gpu->second_die && whole_card);
    if (channel->metered)
        open_power(host, gpu->second_die ? gpu->twin_address : gpu->pci_address, sensors);
}

static int amdgpu_open(const struct meter_request *request, struct meters *out, struct error *err)
{
    if (!amd_gpus_installed(request->host)) {
        error_set(err, ERR_UNAVAILABLE, "no AMD GPU in '%s/sys/class/drm'", request->host->root);
        return error_hint(err, "if there is one, modprobe amdgpu");
    }
    AUTO(drop_gpus) struct gpus listed = {0};
    if (!request->gpus && gpus_list(request->host, &listed, err) < 0)
        return -1;
    const struct gpus *gpus = request->gpus ? request->gpus : &listed;
    if (gpus->count && gpus->items[0].vendor != GPU_AMD)
        return error_set(err, ERR_UNAVAILABLE, "AMD GPUs are not read beside NVIDIA's");
    if (meters_note_gpus(out, gpus, err) < 0)
        return -1;
    for (size_t i = 0; i < gpus->count; i++)
        add_gpu(request->host, gpus, &gpus->items[i], out);
    return 0;
}

static int read_sensor(int fd, const char *what, double per_unit, double *out, struct error *err)
{
    uint64_t raw;
    if (fd < 0)
        return 0;
    if (fd_read_u64(fd, &raw, err) < 0)
        return error_wrap(err, "its %s", what);
    *out = (double)raw / per_unit;
    return 0;
}

static int amdgpu_read(struct meter *meter, int64_t now_mono_ns, struct reading *out,
                       struct error *err)
{
    (void)now_mono_ns;
    const struct sensors *sensors = meter->state;
    double power_w = 0;
    int result = read_sensor(sensors->clock_fd, "clock", 1e6, &out->clock_mhz, err);
    result |= read_sensor(sensors->temp_fd, "temperature", 1e3, &out->temp_c, err);
    result |= read_sensor(sensors->util_fd, "utilisation", 1, &out->util_pct, err);
    result |= read_sensor(sensors->power_fd, "power", 1e6, &power_w, err);
    if (power_w > 0)
        out->power_w = power_w;
    out->power_source = sensors->averaged ? "driver" : "instant";
    return result < 0 ? error_hint(err, "look for amdgpu messages in the kernel log") : 0;
}

static void amdgpu_close(struct meter *meter)
{
    struct sensors *sensors = meter->state;
    drop_fd(&sensors->power_fd);
    drop_fd(&sensors->clock_fd);
    drop_fd(&sensors->temp_fd);
    drop_fd(&sensors->util_fd);
    free(sensors);
}

const struct meter_ops amdgpu_meter = {
    .name = "amdgpu",
    .metered = true,
    .reads_gpus = true,
    .open = amdgpu_open,
    .read = amdgpu_read,
    .close = amdgpu_close,
};
