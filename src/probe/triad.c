#include "probe/triad.h"

#include "probe/cpu_probe.h"
#include "probe/headroom.h"
#include "probe/triad_size.h"
#include "probe/triad_work.h"

struct triad_args {
    struct cpu_args cpu;
    int64_t size_bytes;
};

static const struct option_spec triad_options[] = {
    CPU_OPTION_THREADS(struct triad_args),
    CPU_OPTION_ISA(struct triad_args),
    {.name = "size",
     .value_name = "SIZE",
     .min = "1MiB",
     .help = "All four arrays of all threads together (default 16 times the caches)",
     OPT_SIZE_BYTES(struct triad_args, size_bytes)},
    {0},
};

static int triad_run(const struct probe_request *request, struct probe_result *result,
                     struct error *err)
{
    const struct triad_args *args = request->args;
    AUTO(drop_cpu_setup) struct cpu_setup setup = {0};
    if (cpu_setup_choose(request->host, &args->cpu, &setup, err) < 0)
        return -1;
    struct triad_limits limits = {
        .asked_bytes = (uint64_t)args->size_bytes,
        .cache_bytes = topology_cache_bytes(request->host, &setup.cpus),
        .headroom_bytes = headroom_bytes(request->host),
        .threads = setup.cpus.count,
    };
    struct triad_work work = {.kernels = setup.kernels};
    if (triad_size(&limits, &work.count, &result->warnings, err) < 0)
        return -1;

    json_put_integer(result->details, "size_bytes",
                     (int64_t)(work.count * TRIAD_ELEMENT_BYTES * limits.threads));
    json_object_set_new(result->details, "cache_bytes",
                        limits.cache_bytes ? json_integer((json_int_t)limits.cache_bytes)
                                           : json_null());
    json_put_bool(result->details, "streaming_stores", setup.kernels->streaming);
    struct workload workload = triad_workload(&work);
    return cpu_probe_measure(&setup, &workload, request->duration_ns, "bandwidth", "GB/s", result,
                             err);
}

const struct probe_ops triad_probe = {
    .name = "triad",
    .summary = "Memory bandwidth of a = b + c * d, in GB/s",
    .per = PER_NODE,
    .options = triad_options,
    .args_size = sizeof(struct triad_args),
    .run = triad_run,
};
