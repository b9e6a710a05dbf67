#include <string.h>

#include "device/gpu_amd.h"
#include "device/state.h"
#include "device/state_parts.h"

/* For a call whose last parameter is `unsigned *`: its answer, or -1. Needs `unsigned got`. */
#define ASK(member, ...)                                                                           \
    (NV_TRY(survey->nvml, member, survey->device, ##__VA_ARGS__, &got) == NV_OK ? (int64_t)got : -1)

static void read_nvidia_limits(struct survey *survey)
{
    unsigned got = 0;
    survey_scaled(survey, "power_limit_w", ASK(power_limit), 1e3);
    survey_scaled(survey, "default_power_limit_w", ASK(default_power_limit), 1e3);
    survey_count(survey, "max_clock_mhz", ASK(max_clock, NV_CLOCK_SM));
    survey_count(survey, "max_memory_clock_mhz", ASK(max_clock, NV_CLOCK_MEMORY));
    survey_count(survey, "application_clock_mhz", ASK(application_clock, NV_CLOCK_SM));
}

static void read_nvidia_link(struct survey *survey)
{
    unsigned got = 0;
    survey_count(survey, "pcie_generation", ASK(pcie_generation));
    survey_count(survey, "pcie_max_generation", ASK(pcie_max_generation));
    survey_count(survey, "pcie_width", ASK(pcie_width));
    survey_count(survey, "pcie_max_width", ASK(pcie_max_width));
}

static void read_nvidia(struct survey *survey)
{
    const struct nvml *nvml = survey->nvml;
    char text[96] = "";
    unsigned mode = 0;
    unsigned pending;
    if (NV_TRY(nvml, driver_version, text, sizeof text - 1) == NV_OK)
        json_put_text(survey->facts, "nvidia.driver", text);
    if (NV_TRY(nvml, vbios, survey->device, text, sizeof text - 1) == NV_OK)
        survey_text(survey, "vbios", text);
    if (NV_TRY(nvml, ecc_mode, survey->device, &mode, &pending) == NV_OK)
        survey_put(survey, "ecc", json_boolean(mode));
    if (NV_TRY(nvml, mig_mode, survey->device, &mode, &pending) == NV_OK)
        survey_put(survey, "mig", json_boolean(mode == NV_MIG_ENABLED));
    read_nvidia_limits(survey);
    read_nvidia_link(survey);
}

/* The least that the GPU and the two ports above it say, or 0. AMD's cards hold a PCIe switch, so
 * the GPU's own link never leaves the card and always looks perfect. */
static double weakest_link(const struct survey *survey, const char *folder, const char *file)
{
    static const char *const hops[] = {".", "..", "../.."};
    double least = 0;
    for (size_t i = 0; i < COUNT_OF(hops); i++) {
        AUTO(drop_memory) char *text = host_line(survey->host, "%s/%s/%s", folder, hops[i], file);
        double value = text ? strtod(text, NULL) : 0;
        if (value > 0 && value < 1e3 && (least == 0 || value < least))
            least = value;
    }
    return least;
}

static int64_t generation_of(double speed_gt_s)
{
    static const double speeds_gt_s[] = {2.5, 5, 8, 16, 32, 64, 128};
    for (size_t i = 0; i < COUNT_OF(speeds_gt_s); i++)
        if (speed_gt_s == speeds_gt_s[i])
            return (int64_t)i + 1;
    return -1;
}

static void read_amd_link(struct survey *survey, const char *folder)
{
    int64_t width = (int64_t)weakest_link(survey, folder, "current_link_width");
    int64_t max_width = (int64_t)weakest_link(survey, folder, "max_link_width");
    survey_count(survey, "pcie_generation",
                 generation_of(weakest_link(survey, folder, "current_link_speed")));
    survey_count(survey, "pcie_max_generation",
                 generation_of(weakest_link(survey, folder, "max_link_speed")));
    survey_count(survey, "pcie_width", width ? width : -1);
    survey_count(survey, "pcie_max_width", max_width ? max_width : -1);
}

/* The top of a table of lines such as "1: 800Mhz *", or -1. A table of three may show the clock
 * of the moment in its middle, which never exceeds the last. */
static int64_t top_level_mhz(const struct survey *survey, const char *folder, const char *file)
{
    AUTO(drop_memory) char *table = host_line(survey->host, "%s/%s", folder, file);
    const char *last = table ? strrchr(table, ':') : NULL;
    int64_t clock_mhz = last ? strtoll(last + 1, NULL, 10) : 0;
    return clock_mhz > 0 ? clock_mhz : -1;
}

static void read_amd(struct survey *survey)
{
    const struct host *host = survey->host;
    AUTO(drop_memory) char *folder = xformat(PCI_DEVICES "/%s", survey->gpu->pci_address);
    /* The kernel's own amdgpu has no version but the kernel's. */
    AUTO(drop_memory) char *driver = host_line(host, "sys/module/amdgpu/version");
    if (driver)
        json_put_text(survey->facts, "amdgpu.driver", driver);
    survey_file(survey, "vbios", folder, "vbios_version");
    survey_file(survey, "performance_level", folder, "power_dpm_force_performance_level");
    survey_file(survey, "compute_partition", folder, "current_compute_partition");
    survey_file(survey, "memory_partition", folder, "current_memory_partition");
    survey_count(survey, "max_clock_mhz", top_level_mhz(survey, folder, "pp_dpm_sclk"));
    survey_count(survey, "max_memory_clock_mhz", top_level_mhz(survey, folder, "pp_dpm_mclk"));
    read_amd_link(survey, folder);

    AUTO(drop_memory) char *hwmon = amd_gpu_hwmon(host, folder);
    if (!hwmon)
        return;
    survey_scaled(survey, "power_limit_w", host_integer(host, -1, "%s/power1_cap", hwmon), 1e6);
    survey_scaled(survey, "default_power_limit_w",
                  host_integer(host, -1, "%s/power1_cap_default", hwmon), 1e6);
}

void state_read_gpu(struct survey *survey)
{
    const struct gpu *gpu = survey->gpu;
    survey_text(survey, "model", gpu->model);
    survey_text(survey, "uuid", gpu->uuid);
    survey_text(survey, "pci_address", gpu->pci_address);
    survey_count(survey, "memory_bytes", gpu->memory_bytes ? (int64_t)gpu->memory_bytes : -1);
    if (survey->nvml)
        read_nvidia(survey);
    else if (survey->gpu->vendor == GPU_AMD)
        read_amd(survey);
}

static void read_link(struct survey *survey)
{
    AUTO(drop_memory) char *folder = xformat(PCI_DEVICES "/%s", survey->gpu->pci_address);
    survey->prefix[0] = '\0';
    if (survey->nvml)
        read_nvidia_link(survey);
    else if (survey->gpu->vendor == GPU_AMD)
        read_amd_link(survey, folder);
}

struct pcie_link state_read_link(const struct host *host, const struct gpu *gpu)
{
    AUTO(drop_json) json_t *facts = json_object();
    struct gpu only = *gpu;
    survey_gpus(host, &(struct gpus){.items = &only, .count = 1}, read_link, facts);
    return (struct pcie_link){(int)json_get_integer(facts, "pcie_generation"),
                              (int)json_get_integer(facts, "pcie_max_generation")};
}
