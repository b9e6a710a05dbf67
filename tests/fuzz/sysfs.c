/* The text of /sys and /proc, as the machine state, the error counters and the probes read it. */
#include "fuzz.h"

#include "device/error_counters.h"
#include "device/gpu_amd.h"
#include "device/state.h"
#include "device/topology.h"
#include "meter/cpu_load.h"
#include "probe/headroom.h"

#define CARD "sys/class/drm/card0/device/"
#define DEVICE PCI_DEVICES "/0000:c1:00.0/"
#define CPU "sys/devices/system/cpu/cpu0/"
#define PORT "sys/class/infiniband/mlx5_0/ports/1/"

static const struct {
    const char *path, *contents;
} files[] = {
    {"proc/cpuinfo", "model name : X\nphysical id : 0\ncore id : 0\nmicrocode : 1"},
    {"proc/meminfo", "MemTotal: 4096 kB\nMemAvailable: 2048 kB"},
    {"proc/stat", "cpu  1 2 3 4\ncpu0 1 2 3 4"},
    {"proc/self/cgroup", "0::/job"},
    {"etc/os-release", "PRETTY_NAME=X"},
    {"sys/fs/cgroup/job/memory.max", "4096"},
    {"sys/fs/cgroup/job/memory.current", "1024"},
    {"sys/fs/cgroup/job/memory.stat", "inactive_file 1"},
    {"sys/kernel/mm/transparent_hugepage/enabled", "[always] never"},
    {"sys/devices/system/node/node0/meminfo", "Node 0 MemTotal: 4096 kB"},
    {CPU "cache/index3/level", "3"},
    {CPU "cache/index3/size", "32768K"},
    {CPU "cache/index3/shared_cpu_list", "0-7"},
    {PORT "state", "4: ACTIVE"},
    {PORT "counters/link_downed", "1"},
    {CARD "vendor", "0x1002"},
    {CARD "gpu_busy_percent", "0"},
    {CARD "uevent", "PCI_SLOT_NAME=0000:c1:00.0"},
    {CARD "unique_id", "a0"},
    {CARD "product_name", "X"},
    {CARD "mem_info_vram_total", "4096"},
    {DEVICE "ras/umc_err_count", "ue: 0\nce: 0"},
    {DEVICE "aer_dev_fatal", "TOTAL_ERR_FATAL 0"},
    {DEVICE "pp_dpm_sclk", "0: 500Mhz *"},
    {DEVICE "current_link_speed", "16.0 GT/s PCIe"},
    {DEVICE "current_link_width", "16"},
};

static void restore(size_t index)
{
    fuzz_write(files[index].path, files[index].contents, strlen(files[index].contents));
}

static void read_node(const struct host *host)
{
    struct error err = {0};
    AUTO(drop_gpus) struct gpus gpus = {0};
    amd_gpus_list(host, NULL, &gpus);
    AUTO(drop_json) json_t *state = state_capture(host, &gpus);
    AUTO(drop_json) json_t *counters = error_counters_read(host, &gpus, false);
    const char *key;
    json_t *value;
    json_object_foreach (state, key, value)
        REQUIRE(json_number_value(value) >= 0);
    json_object_foreach (counters, key, value)
        REQUIRE(json_is_integer(value) && json_integer_value(value) >= 0);

    headroom_bytes(host);
    topology_cache_bytes(host, &(struct cpus){&(unsigned){0}, 1});
    AUTO(drop_cpu_load) struct cpu_load *load = NULL;
    if (works(cpu_load_open(host, false, &load, &err), &err) &&
        works(cpu_load_update(load, &err), &err))
        REQUIRE(load->util_pct >= 0 && load->util_pct <= 100);
}

/* The first byte picks a file, from 'a' on, and the rest takes the place of its contents. */
static void fuzz_sysfs(struct input input)
{
    static bool laid_out;
    for (size_t i = 0; !laid_out && i < COUNT_OF(files); i++)
        restore(i);
    laid_out = true;
    if (!input.length)
        return;
    size_t index = (unsigned char)(input.text[0] - 'a') % COUNT_OF(files);
    fuzz_write(files[index].path, input.text + 1, input.length - 1);
    struct error err;
    AUTO(drop_host) struct host *host = NULL;
    REQUIRE(host_open(&host, &err) == 0 && host->faked);
    read_node(host);
    restore(index);
}

const struct target sysfs_targets[] = {{"sysfs", fuzz_sysfs}, {0}};
