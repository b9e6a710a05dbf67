/* Finding AMD GPUs in sysfs, which needs no vendor library. */
#pragma once

#include "device/gpu.h"

/* How many the amdgpu driver shows, ours or not. */
size_t amd_gpus_installed(const struct host *host);
/* Adds those that we may use. `slurm_ids` is Slurm's node-wide list for the job, or NULL. */
void amd_gpus_list(const struct host *host, const char *slurm_ids, struct gpus *out);
void amd_gpu_confine_env(const struct gpu *gpu, struct strlist *env);

/* The sysfs folder of the GPU at that address, for the caller to free; NULL if there is none. */
char *amd_gpu_folder(const struct host *host, const char *pci_address);
/* The hwmon folder inside that one, likewise. Accepts NULL. */
char *amd_gpu_hwmon(const struct host *host, const char *folder);
