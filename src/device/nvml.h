/* NVIDIA's management library, loaded at run time.
 *
 * NVIDIA's header is not free software, so these declarations are our own.
 * tests/e2e/test_nvml_header.py checks each of them against it. */
#pragma once

#include "base/error.h"

/* X(our name, NVIDIA's name, value) */
#define NV_CONSTANTS(X)                                                                            \
    X(NV_OK, NVML_SUCCESS, 0)                                                                      \
    X(NV_UNINITIALIZED, NVML_ERROR_UNINITIALIZED, 1)                                               \
    X(NV_INVALID_ARGUMENT, NVML_ERROR_INVALID_ARGUMENT, 2)                                         \
    X(NV_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED, 3)                                               \
    X(NV_NO_PERMISSION, NVML_ERROR_NO_PERMISSION, 4)                                               \
    X(NV_NOT_FOUND, NVML_ERROR_NOT_FOUND, 6)                                                       \
    X(NV_INSUFFICIENT_SIZE, NVML_ERROR_INSUFFICIENT_SIZE, 7)                                       \
    X(NV_DRIVER_NOT_LOADED, NVML_ERROR_DRIVER_NOT_LOADED, 9)                                       \
    X(NV_GPU_IS_LOST, NVML_ERROR_GPU_IS_LOST, 15)                                                  \
    X(NV_BLOCKED_BY_OS, NVML_ERROR_OPERATING_SYSTEM, 17)                                           \
    X(NV_VERSION_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH, 18)                                 \
    X(NV_GPU_NOT_FOUND, NVML_ERROR_GPU_NOT_FOUND, 28)                                              \
    X(NV_UNKNOWN, NVML_ERROR_UNKNOWN, 999)                                                         \
    X(NV_CLOCK_SM, NVML_CLOCK_SM, 1)                                                               \
    X(NV_TEMPERATURE_GPU, NVML_TEMPERATURE_GPU, 0)                                                 \
    X(NV_MIG_ENABLED, NVML_DEVICE_MIG_ENABLE, 1)                                                   \
    X(NV_FIELD_POWER_INSTANT, NVML_FI_DEV_POWER_INSTANT, 186)                                      \
    X(NV_SCOPE_GPU, NVML_POWER_SCOPE_GPU, 0)                                                       \
    X(NV_SCOPE_MODULE, NVML_POWER_SCOPE_MODULE, 1)                                                 \
    X(NV_VALUE_U32, NVML_VALUE_TYPE_UNSIGNED_INT, 1)                                               \
    X(NV_CLOCK_MEMORY, NVML_CLOCK_MEM, 2)                                                          \
    X(NV_FIELD_POWER_AVERAGE, NVML_FI_DEV_POWER_AVERAGE, 185)                                      \
    X(NV_SCOPE_MEMORY, NVML_POWER_SCOPE_MEMORY, 2)                                                 \
    X(NV_REASON_IDLE, nvmlClocksEventReasonGpuIdle, 0x1)                                           \
    X(NV_REASON_CLOCK_SETTING, nvmlClocksEventReasonApplicationsClocksSetting, 0x2)                \
    X(NV_REASON_POWER_CAP, nvmlClocksEventReasonSwPowerCap, 0x4)                                   \
    X(NV_REASON_HW_SLOWDOWN, nvmlClocksThrottleReasonHwSlowdown, 0x8)                              \
    X(NV_REASON_SYNC_BOOST, nvmlClocksEventReasonSyncBoost, 0x10)                                  \
    X(NV_REASON_SW_THERMAL, nvmlClocksEventReasonSwThermalSlowdown, 0x20)                          \
    X(NV_REASON_HW_THERMAL, nvmlClocksThrottleReasonHwThermalSlowdown, 0x40)                       \
    X(NV_REASON_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown, 0x80)                   \
    X(NV_FIELD_ECC_CORRECTED, NVML_FI_DEV_ECC_SBE_VOL_TOTAL, 3)                                    \
    X(NV_FIELD_ECC_UNCORRECTED, NVML_FI_DEV_ECC_DBE_VOL_TOTAL, 4)                                  \
    X(NV_FIELD_NVLINK_FLIT_CRC, NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL, 38)                 \
    X(NV_FIELD_NVLINK_DATA_CRC, NVML_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL, 45)                 \
    X(NV_FIELD_NVLINK_REPLAYS, NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL, 52)                    \
    X(NV_FIELD_NVLINK_RECOVERIES, NVML_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL, 59)               \
    X(NV_FIELD_PCIE_REPLAYS, NVML_FI_DEV_PCIE_REPLAY_COUNTER, 94)                                  \
    X(NV_FIELD_REMAPS_CORRECTED, NVML_FI_DEV_REMAPPED_COR, 142)                                    \
    X(NV_FIELD_REMAPS_UNCORRECTED, NVML_FI_DEV_REMAPPED_UNC, 143)                                  \
    X(NV_FIELD_REMAP_FAILED, NVML_FI_DEV_REMAPPED_FAILURE, 145)                                    \
    X(NV_FIELD_LINK_REPLAYS, NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY, 161)                              \
    X(NV_FIELD_LINK_RECOVERIES, NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY, 162)                         \
    X(NV_FIELD_LINK_CRC, NVML_FI_DEV_NVLINK_ERROR_DL_CRC, 163)                                     \
    X(NV_LINK_LIMIT, NVML_NVLINK_MAX_LINKS, 18)                                                    \
    X(NV_VALUE_ULONG, NVML_VALUE_TYPE_UNSIGNED_LONG, 2)                                            \
    X(NV_VALUE_U64, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG, 3)                                         \
    X(NV_GPM_SM_ACTIVE, NVML_GPM_METRIC_SM_UTIL, 2)                                                \
    X(NV_GPM_TENSOR_ACTIVE, NVML_GPM_METRIC_ANY_TENSOR_UTIL, 5)                                    \
    X(NV_GPM_DRAM_BANDWIDTH, NVML_GPM_METRIC_DRAM_BW_UTIL, 10)                                     \
    X(NV_GPM_SUPPORT_VERSION, NVML_GPM_SUPPORT_VERSION, 1)                                         \
    X(NV_GPM_REQUEST_VERSION, NVML_GPM_METRICS_GET_VERSION, 1)                                     \
    X(NV_UUID_SIZE, NVML_DEVICE_UUID_V2_BUFFER_SIZE, 96)

#define NV_DEFINE_CONSTANT(ours, theirs, value) ours = (value),
enum { NV_CONSTANTS(NV_DEFINE_CONSTANT) };

typedef struct nvmlDevice_st *nv_device;

struct nv_pci {
    char legacy_address[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char address[32];
};

struct nv_memory {
    unsigned long long total_bytes, free_bytes, used_bytes;
};

struct nv_utilization {
    unsigned gpu_pct, memory_pct;
};

struct nv_field {
    unsigned id, scope;
    long long time_us, latency_us;
    unsigned type, status;
    union {
        unsigned u32;
        unsigned long long u64;
    } value;
};

/* NVIDIA's GPM structs have no tags, so only a typedef can be compared with them. */
typedef struct nvmlGpmSample_st *nv_gpm_sample;

typedef struct {
    unsigned version, supported;
} nv_gpm_support;

typedef struct {
    unsigned id, status;
    double value;
    char *names[3];
} nv_gpm_metric;

typedef struct {
    unsigned version, count;
    nv_gpm_sample earlier, later;
    nv_gpm_metric metrics[1024]; /* NVIDIA's array keeps growing, under the same version */
} nv_gpm_request;

/* X(member of struct nvml, symbol, parameters...). Each returns an unsigned status. */
#define NV_REQUIRED_CALLS(X)                                                                       \
    X(init, nvmlInit_v2, void)                                                                     \
    X(shutdown, nvmlShutdown, void)                                                                \
    X(count, nvmlDeviceGetCount_v2, unsigned *count)                                               \
    X(by_index, nvmlDeviceGetHandleByIndex_v2, unsigned index, nv_device *out)                     \
    X(uuid, nvmlDeviceGetUUID, nv_device device, char *text, unsigned size)

/* A driver may lack these, which leaves the member NULL. Call them through NV_TRY.
 * `throttle_reasons` is the older name of `event_reasons`; both give NV_REASON bits. */
#define NV_OPTIONAL_CALLS(X)                                                                       \
    X(by_uuid, nvmlDeviceGetHandleByUUID, const char *uuid, nv_device *out)                        \
    X(name, nvmlDeviceGetName, nv_device device, char *text, unsigned size)                        \
    X(pci, nvmlDeviceGetPciInfo_v3, nv_device device, struct nv_pci *out)                          \
    X(memory, nvmlDeviceGetMemoryInfo, nv_device device, struct nv_memory *out)                    \
    X(mig_mode, nvmlDeviceGetMigMode, nv_device device, unsigned *current, unsigned *pending)      \
    X(mig_limit, nvmlDeviceGetMaxMigDeviceCount, nv_device device, unsigned *count)                \
    X(mig_by_index, nvmlDeviceGetMigDeviceHandleByIndex, nv_device device, unsigned index,         \
      nv_device *out)                                                                              \
    X(energy, nvmlDeviceGetTotalEnergyConsumption, nv_device device, unsigned long long *out_mj)   \
    X(power, nvmlDeviceGetPowerUsage, nv_device device, unsigned *out_mw)                          \
    X(fields, nvmlDeviceGetFieldValues, nv_device device, int count, struct nv_field *fields)      \
    X(clock, nvmlDeviceGetClockInfo, nv_device device, unsigned type, unsigned *out_mhz)           \
    X(temperature, nvmlDeviceGetTemperature, nv_device device, unsigned sensor, unsigned *out_c)   \
    X(event_reasons, nvmlDeviceGetCurrentClocksEventReasons, nv_device device,                     \
      unsigned long long *out)                                                                     \
    X(throttle_reasons, nvmlDeviceGetCurrentClocksThrottleReasons, nv_device device,               \
      unsigned long long *out)                                                                     \
    X(driver_version, nvmlSystemGetDriverVersion, char *text, unsigned size)                       \
    X(vbios, nvmlDeviceGetVbiosVersion, nv_device device, char *text, unsigned size)               \
    X(power_limit, nvmlDeviceGetEnforcedPowerLimit, nv_device device, unsigned *out_mw)            \
    X(default_power_limit, nvmlDeviceGetPowerManagementDefaultLimit, nv_device device,             \
      unsigned *out_mw)                                                                            \
    X(max_clock, nvmlDeviceGetMaxClockInfo, nv_device device, unsigned type, unsigned *out_mhz)    \
    X(application_clock, nvmlDeviceGetApplicationsClock, nv_device device, unsigned type,          \
      unsigned *out_mhz)                                                                           \
    X(ecc_mode, nvmlDeviceGetEccMode, nv_device device, unsigned *current, unsigned *pending)      \
    X(pcie_generation, nvmlDeviceGetCurrPcieLinkGeneration, nv_device device, unsigned *out)       \
    X(pcie_max_generation, nvmlDeviceGetMaxPcieLinkGeneration, nv_device device, unsigned *out)    \
    X(pcie_width, nvmlDeviceGetCurrPcieLinkWidth, nv_device device, unsigned *out)                 \
    X(pcie_max_width, nvmlDeviceGetMaxPcieLinkWidth, nv_device device, unsigned *out)              \
    X(utilization, nvmlDeviceGetUtilizationRates, nv_device device, struct nv_utilization *out)    \
    X(persistence, nvmlDeviceGetPersistenceMode, nv_device device, unsigned *out)                  \
    X(memory_clocks, nvmlDeviceGetSupportedMemoryClocks, nv_device device, unsigned *count,        \
      unsigned *out_mhz)                                                                           \
    X(graphics_clocks, nvmlDeviceGetSupportedGraphicsClocks, nv_device device,                     \
      unsigned memory_mhz, unsigned *count, unsigned *out_mhz)                                     \
    X(lock_clocks, nvmlDeviceSetGpuLockedClocks, nv_device device, unsigned min_mhz,               \
      unsigned max_mhz)                                                                            \
    X(unlock_clocks, nvmlDeviceResetGpuLockedClocks, nv_device device)                             \
    X(power_bounds, nvmlDeviceGetPowerManagementLimitConstraints, nv_device device,                \
      unsigned *min_mw, unsigned *max_mw)                                                          \
    X(requested_power_limit, nvmlDeviceGetPowerManagementLimit, nv_device device,                  \
      unsigned *out_mw)                                                                            \
    X(gpm_support, nvmlGpmQueryDeviceSupport, nv_device device, nv_gpm_support *out)               \
    X(gpm_new, nvmlGpmSampleAlloc, nv_gpm_sample *out)                                             \
    X(gpm_free, nvmlGpmSampleFree, nv_gpm_sample sample)                                           \
    X(gpm_sample, nvmlGpmSampleGet, nv_device device, nv_gpm_sample sample)                        \
    X(gpm_metrics, nvmlGpmMetricsGet, nv_gpm_request *request)                                     \
    X(set_power_limit, nvmlDeviceSetPowerManagementLimit, nv_device device, unsigned limit_mw)

#define NV_DEFINE_MEMBER(member, symbol, ...) unsigned (*member)(__VA_ARGS__);

/* The library is never unloaded, so this may be copied. Any call may block for ever. */
struct nvml {
    NV_REQUIRED_CALLS(NV_DEFINE_MEMBER)
    NV_OPTIONAL_CALLS(NV_DEFINE_MEMBER)
};

#define NV_TRY(nvml, member, ...) ((nvml)->member ? (nvml)->member(__VA_ARGS__) : NV_NOT_SUPPORTED)

/* Loads libnvidia-ml.so.1, or $RACKDYNO_NVML and nothing else, and initialises it, waiting at most
 * nvml_timeout_ns(). ERR_UNAVAILABLE means that the node has no NVIDIA driver. Each success needs
 * one nvml_close(); several can be open at once. */
MUST_CHECK int nvml_open(struct nvml *out, struct error *err);
/* Does not wait long for the driver. */
void nvml_close(const struct nvml *nvml);
/* How long the driver may take to start or to list its GPUs: $RACKDYNO_GPU_TIMEOUT, else 30 s. */
int64_t nvml_timeout_ns(void);
/* Fills `err` with "cannot ATTEMPT: cause" and the remedy, if there is one. Returns -1. */
int nvml_error(struct error *err, unsigned status, const char *attempt);
/* Whether the library is on this node, working or not. It starts no driver. */
bool nvml_installed(void);
