#include "probe/flops.h"

#include "probe/cpu_probe.h"
#include "probe/flops_work.h"

struct flops_args {
    struct cpu_args cpu;
};

static const struct option_spec flops_options[] = {
    CPU_OPTION_THREADS(struct flops_args),
    CPU_OPTION_ISA(struct flops_args),
    {0},
};

static int flops_run(const struct probe_request *request, struct probe_result *result,
                     struct error *err)
{
    const struct flops_args *args = request->args;
    AUTO(drop_cpu_setup) struct cpu_setup setup = {0};
    if (cpu_setup_choose(request->host, &args->cpu, &setup, err) < 0)
        return -1;
    struct flops_work work;
    struct workload workload = flops_workload(setup.kernels, &work);
    json_put_bool(result->details, "fused", setup.kernels->fused);
    return cpu_probe_measure(&setup, &workload, request->duration_ns, "flops", "GFLOP/s", result,
                             err);
}

const struct probe_ops flops_probe = {
    .name = "flops",
    .summary = "Peak rate of FP64 fused multiply-adds, in GFLOP/s",
    .per = PER_NODE,
    .options = flops_options,
    .args_size = sizeof(struct flops_args),
    .run = flops_run,
};
