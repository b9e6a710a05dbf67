#include "job/station.h"

#include "base/file.h"
#include "device/hardware.h"

/* The GPU that the run is about. When all are present they are numbered in PCI order. When one has
 * dropped out, counting would give its name to its neighbour, so the place in sysfs decides. */
static const struct gpu *pick_gpu(const struct attempt *attempt, const struct gpus *gpus)
{
    unsigned expected = attempt->job->gpu_count;
    if (gpus->count == expected)
        return &gpus->items[attempt->run.gpu];
    for (size_t i = 0; i < gpus->count; i++)
        if (gpus->items[i].node_index == attempt->run.gpu)
            return &gpus->items[i];
    return NULL;
}

static int narrow_to_gpu(const struct attempt *attempt, struct station *out, struct error *err)
{
    struct gpus *gpus = &out->gpus;
    for (size_t i = 0; i < gpus->count; i++) {
        if (gpus->items[i].partitioned) {
            error_set(err, ERR_UNAVAILABLE, "the node's GPUs are split with MIG");
            return error_hint(err, "turn MIG off, or exclude the node from this benchmark");
        }
    }
    const struct gpu *gpu = pick_gpu(attempt, gpus);
    if (!gpu) {
        AUTO(drop_memory) char *problems = strlist_join(&gpus->problems, "; ");
        error_set(err, ERR_SYSTEM, "the GPU is missing: the node should have %u but shows %zu%s%s",
                  attempt->job->gpu_count, gpus->count, problems[0] ? ": " : "", problems);
        return error_hint(err, "look at nvidia-smi and the kernel log on the node");
    }
    gpus->items[0] = *gpu;
    gpus->count = 1;
    json_decref(out->hardware);
    out->hardware = hardware_describe(out->host, gpus);
    json_put_text(out->hardware, "gpu_pci_address", gpus->items[0].pci_address);
    return 0;
}

int station_open(const struct attempt *attempt, const char *trace_name, struct station *out,
                 struct error *err)
{
    bool per_gpu = attempt->run.benchmark->per == PER_GPU;
    if (host_open(&out->host, err) < 0)
        return -1;
    bool listed = gpus_list(out->host, &out->gpus, err) == 0;
    out->hardware = hardware_describe(out->host, &out->gpus);
    if (!listed && per_gpu) {
        err->kind = ERR_SYSTEM;
        return error_wrap(err, "cannot find the node's GPUs");
    }
    if (!listed && (attempt->job->gpu_count || err->kind != ERR_UNAVAILABLE))
        strlist_adopt(&out->warnings, xformat("the GPUs are not metered: %s", err->message));
    if (listed && out->gpus.count < attempt->job->gpu_count)
        strlist_adopt(&out->warnings, xformat("the node should have %u GPUs but shows %zu",
                                              attempt->job->gpu_count, out->gpus.count));
    if (per_gpu && narrow_to_gpu(attempt, out, err) < 0)
        return -1;

    out->trace_path = path_join(attempt->folder, trace_name);
    out->config = (struct sampler_config){.interval_ns = attempt->run.benchmark->interval_ns,
                                          .gpus = &out->gpus,
                                          .gpus_only = per_gpu,
                                          .trace_path = out->trace_path};
    if (sampler_open(out->host, &out->config, &out->sampler, err) == 0)
        return 0;
    err->kind = ERR_SYSTEM;
    return -1;
}

void drop_station(struct station *station)
{
    drop_sampler(&station->sampler);
    free(station->trace_path);
    drop_strlist(&station->warnings);
    json_decref(station->hardware);
    drop_gpus(&station->gpus);
    drop_host(&station->host);
}
