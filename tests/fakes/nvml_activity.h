/* The part of fake_nvml.c that says what a GPU is doing. Each variable starts with FAKE_NVML_:
 *
 *   UTIL=VALUES         in percent, default 97
 *   MEMORY_UTIL=VALUES  default 40
 *   THROTTLE=VALUES     NV_REASON bits, such as 0x44; absent if unset
 *   NO_EVENT_REASONS=LIST  these give those bits only under the older name
 *   GPM=LIST            these have GPM counters, whose samples must be over 100 ms apart
 *   SM_ACTIVE, TENSOR_ACTIVE, DRAM_BANDWIDTH=VALUES   those counters, by default 60, 10 and 40
 *   STALL=VALUES        while it is 1, reading the utilisation does not return
 *   READS=PATH          gets a line for each reading of the utilisation: the GPU, and its lock
 *   SCRIPT=PATH         a file of words such as "UTIL=97,0 MEMORY_UTIL=80", which is read at each
 *                       call and overrides the VALUES above. Replace it by a rename
 */
#pragma once

struct nvmlGpmSample_st {
    int place;
    double at_s;
};

static double scripted(const char *name, int place, double fallback)
{
    char words[1024];
    AUTO(drop_fd) int fd = setting("SCRIPT") ? open(setting("SCRIPT"), O_RDONLY | O_CLOEXEC) : -1;
    ssize_t length = fd < 0 ? 0 : read(fd, words, sizeof words - 1);
    words[length > 0 ? length : 0] = '\0';
    char *rest;
    for (char *word = strtok_r(words, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest)) {
        if (strncmp(word, name, strlen(name)) != 0 || word[strlen(name)] != '=')
            continue;
        const char *text = word + strlen(name) + 1;
        for (; place > 0 && strchr(text, ','); place--)
            text = strchr(text, ',') + 1;
        return strtod(text, NULL);
    }
    return number(name, place, fallback);
}

unsigned nvmlDeviceGetUtilizationRates(nv_device device, struct nv_utilization *out)
{
    int place = place_of(device);
    while (scripted("STALL", place, 0) > 0)
        usleep(20000);
    *out = (struct nv_utilization){.gpu_pct = (unsigned)scripted("UTIL", place, 97),
                                   .memory_pct = (unsigned)scripted("MEMORY_UTIL", place, 40)};
    if (setting("READS")) {
        AUTO(drop_fd) int fd =
            open(setting("READS"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
        dprintf(fd, "%d %g\n", place, card_of(device).lock_mhz);
    }
    return enter_unless(device, "MIG");
}

unsigned nvmlDeviceGetCurrentClocksThrottleReasons(nv_device device, unsigned long long *out)
{
    *out = (unsigned long long)scripted("THROTTLE", place_of(device), 0);
    *out |= card_of(device).capped > 0 ? NV_REASON_POWER_CAP : 0;
    return setting("THROTTLE") || setting("STATE") || setting("SCRIPT") ? enter(device)
                                                                        : NV_NOT_SUPPORTED;
}

unsigned nvmlDeviceGetCurrentClocksEventReasons(nv_device device, unsigned long long *out)
{
    return listed("NO_EVENT_REASONS", place_of(device))
               ? NV_NOT_SUPPORTED
               : nvmlDeviceGetCurrentClocksThrottleReasons(device, out);
}

unsigned nvmlGpmQueryDeviceSupport(nv_device device, nv_gpm_support *out)
{
    out->supported = listed("GPM", place_of(device));
    return out->version == NV_GPM_SUPPORT_VERSION ? enter(device) : NV_INVALID_ARGUMENT;
}

unsigned nvmlGpmSampleAlloc(nv_gpm_sample *out)
{
    *out = calloc(1, sizeof **out);
    return *out ? NV_OK : NV_UNKNOWN;
}

unsigned nvmlGpmSampleFree(nv_gpm_sample sample)
{
    free(sample);
    return NV_OK;
}

unsigned nvmlGpmSampleGet(nv_device device, nv_gpm_sample sample)
{
    *sample = (struct nvmlGpmSample_st){place_of(device), now_s()};
    return listed("GPM", sample->place) ? enter(device) : NV_NOT_SUPPORTED;
}

unsigned nvmlGpmMetricsGet(nv_gpm_request *request)
{
    int place = request->later->place;
    if (request->version != NV_GPM_REQUEST_VERSION || request->earlier->place != place ||
        request->earlier->at_s <= 0 || request->later->at_s - request->earlier->at_s <= 0.1)
        return NV_INVALID_ARGUMENT;
    for (unsigned i = 0; i < request->count; i++) {
        nv_gpm_metric *metric = &request->metrics[i];
        metric->value = metric->id == NV_GPM_SM_ACTIVE       ? scripted("SM_ACTIVE", place, 60)
                        : metric->id == NV_GPM_TENSOR_ACTIVE ? scripted("TENSOR_ACTIVE", place, 10)
                        : metric->id == NV_GPM_DRAM_BANDWIDTH
                            ? scripted("DRAM_BANDWIDTH", place, 40)
                            : -1;
        metric->status = metric->value < 0 ? NV_NOT_SUPPORTED : NV_OK;
    }
    return enter(NULL);
}
