/* What the CPU probes share: two options, the choice of CPUs, and turning work into a result. */
#pragma once

#include "probe/kernel.h"
#include "probe/probe.h"
#include "probe/team.h"

struct cpu_args {
    int64_t threads; /* 0 for one on each physical core */
    int isa;         /* the place in `isa_names` */
};

/* The entries for an option table whose struct `args` has a `struct cpu_args cpu`. */
#define CPU_OPTION_THREADS(args)                                                                   \
    {                                                                                              \
        .name = "threads", .value_name = "N", .min = "1",                                          \
        .help = "Threads, each pinned to an allowed CPU (default one for each physical core)",     \
        OPT_INTEGER(args, cpu.threads)                                                             \
    }
#define CPU_OPTION_ISA(args)                                                                       \
    {                                                                                              \
        .name = "isa", .value_name = "NAME", .fallback = "auto", .choices = isa_names,             \
        .help = "The instruction set", OPT_CHOICE(args, cpu.isa)                                   \
    }

/* Starts as {0}. */
struct cpu_setup {
    const struct kernels *kernels;
    struct cpus cpus; /* one for each thread */
};

void drop_cpu_setup(struct cpu_setup *setup);
/* Fails with ERR_UNAVAILABLE if this machine lacks the instruction set or the CPUs. */
MUST_CHECK int cpu_setup_choose(const struct host *host, const struct cpu_args *args,
                                struct cpu_setup *out, struct error *err);

/* Runs the workload and fills in `result`. The headline metric is `name`: the work of all threads
 * over their common time, in `unit`, which is 1e9 of the workload's units a second. The second is
 * `slowest_thread`, because one sick core among a hundred hardly moves the sum. */
MUST_CHECK int cpu_probe_measure(const struct cpu_setup *setup, const struct workload *workload,
                                 int64_t duration_ns, const char *name, const char *unit,
                                 struct probe_result *result, struct error *err);
