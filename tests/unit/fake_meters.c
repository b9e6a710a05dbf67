#include "fake_meters.h"

#include "base/clock.h"
#include "device/topology.h"

int meter_try(const struct meter_ops *ops, const struct host *host, const char *argument,
              struct meters *out, struct error *err)
{
    return ops->open(&(struct meter_request){.host = host, .argument = argument, .ordinal = 1}, out,
                     err);
}

int meter_take(struct meter *meter, int64_t time_s, struct reading out[CHANNEL_LIMIT],
               struct error *err)
{
    assert_in_range(meter->channel_count, 1, CHANNEL_LIMIT);
    for (size_t i = 0; i < CHANNEL_LIMIT; i++)
        out[i] = reading_gap();
    return meter->ops->read(meter, time_s * NS_PER_S, out, err);
}

void fake_temperature(const struct fake_node *node, int device, const char *driver, int sensor,
                      const char *label, const char *temp_mc)
{
    fake_write(node, driver, "sys/class/hwmon/hwmon%d/name", device);
    fake_write(node, label, "sys/class/hwmon/hwmon%d/temp%d_label", device, sensor);
    fake_write(node, temp_mc, "sys/class/hwmon/hwmon%d/temp%d_input", device, sensor);
}

void fake_clocks(const struct fake_node *node, const char *clock_khz)
{
    struct error err;
    AUTO(drop_cpus) struct cpus cpus = {0};
    assert_works(cpus_allowed(&cpus, &err));
    for (size_t i = 0; i < cpus.count; i++)
        fake_write(node, clock_khz, "sys/devices/system/cpu/cpu%u/cpufreq/scaling_cur_freq",
                   cpus.ids[i]);
}

void fake_amd_gpu(const struct fake_node *node, int k, const char *device_id, const char *power_uw)
{
    AUTO(drop_memory) char *folder = xformat("sys/class/drm/card%d/device", 8 - k);
    AUTO(drop_memory) char *event =
        xformat("DRIVER=amdgpu\nPCI_SLOT_NAME=0000:%x:00.0\nX=1", 0x10 + k);
    AUTO(drop_memory) char *id = xformat("a%d", k);
    fake_write(node, "0x1002", "%s/vendor", folder);
    fake_write(node, device_id, "%s/device", folder);
    fake_write(node, event, "%s/uevent", folder);
    fake_write(node, id, "%s/unique_id", folder);
    fake_write(node, "97", "%s/gpu_busy_percent", folder);
    fake_write(node, "", "%s/drm/renderD%d/dev", folder, 128 + k);
    fake_write(node, "1700000000", "%s/hwmon/hwmon3/freq1_input", folder);
    if (power_uw)
        fake_write(node, power_uw, "%s/hwmon/hwmon3/power1_average", folder);
}
