#include "probe/cpu_probe.h"

#include "base/clock.h"

#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
static const bool built_for_speed = true;
#else
static const bool built_for_speed = false;
#endif

/* A thread that has its CPU to itself loses well under 1 % to the kernel. */
static const double least_on_cpu = 0.95;

void drop_cpu_setup(struct cpu_setup *setup)
{
    drop_cpus(&setup->cpus);
}

int cpu_setup_choose(const struct host *host, const struct cpu_args *args, struct cpu_setup *out,
                     struct error *err)
{
    AUTO(drop_cpus) struct cpus allowed = {0};
    out->kernels = kernels_choose(isa_names[args->isa], err);
    if (!out->kernels || cpus_allowed(&allowed, err) < 0)
        return -1;
    if ((size_t)args->threads > allowed.count) {
        AUTO(drop_memory) char *list = cpus_format(&allowed);
        error_set(err, ERR_UNAVAILABLE, "%lld threads need a CPU each, but the allowed set is %s",
                  (long long)args->threads, list);
        return error_hint(err, "set threads to at most %zu, or ask the scheduler for more CPUs",
                          allowed.count);
    }
    size_t core_count = topology_spread(host, &allowed, &out->cpus);
    out->cpus.count = args->threads ? (size_t)args->threads : core_count;
    return 0;
}

/* Work per nanosecond is 1e9 a second. */
static double rate(uint64_t work, const struct team_tally *tally)
{
    return (double)work / (double)tally->elapsed_ns;
}

static char *describe_wrong(const struct team_tally *tally)
{
    AUTO(drop_cpus) struct cpus culprits = {0};
    const char *first = NULL;
    for (size_t i = 0; i < tally->count; i++) {
        if (!tally->threads[i].wrong)
            continue;
        cpus_add(&culprits, tally->threads[i].cpu);
        first = first ? first : tally->threads[i].wrong;
    }
    if (!first)
        return NULL;
    AUTO(drop_memory) char *list = cpus_format(&culprits);
    if (culprits.count == 1)
        return xformat("wrong arithmetic on CPU %s: %s", list, first);
    return xformat("wrong arithmetic on CPUs %s; on CPU %u, %s", list, culprits.ids[0], first);
}

static void warn_of_sharing(const struct team_tally *tally, struct strlist *warnings)
{
    const struct thread_tally *worst = tally->threads;
    for (size_t i = 1; i < tally->count; i++)
        if (tally->threads[i].on_cpu < worst->on_cpu)
            worst = &tally->threads[i];
    if (worst->on_cpu < least_on_cpu)
        strlist_adopt(warnings, xformat("the thread on CPU %u ran for only %.0f %% of the time: "
                                        "other work or a CPU quota lowered the result",
                                        worst->cpu, 100 * worst->on_cpu));
}

static void report_rates(const struct team_tally *tally, const char *name, const char *unit,
                         struct probe_result *result)
{
    const struct thread_tally *slowest = tally->threads;
    double total = 0;
    json_t *list = json_put_array(result->details, "per_thread");
    for (size_t i = 0; i < tally->count; i++) {
        const struct thread_tally *thread = &tally->threads[i];
        total += rate(thread->work, tally);
        if (thread->work < slowest->work)
            slowest = thread;
        json_t *item = json_append_object(list);
        json_put_integer(item, "cpu", thread->cpu);
        json_put_number(item, "value", rate(thread->work, tally));
        json_put_number(item, "on_cpu_pct", 100 * thread->on_cpu);
    }
    json_put_integer(result->details, "slowest_cpu", slowest->cpu);
    metrics_add(&result->metrics, name, total, unit, BETTER_HIGHER);
    metrics_add(&result->metrics, "slowest_thread", rate(slowest->work, tally), unit,
                BETTER_HIGHER);
}

int cpu_probe_measure(const struct cpu_setup *setup, const struct workload *workload,
                      int64_t duration_ns, const char *name, const char *unit,
                      struct probe_result *result, struct error *err)
{
    AUTO(drop_team_tally) struct team_tally tally = {0};
    if (team_run(&setup->cpus, workload, duration_ns, &tally, err) < 0)
        return -1;
    AUTO(drop_memory) char *list = cpus_format(&setup->cpus);
    json_put_text(result->details, "isa", setup->kernels->isa);
    json_put_integer(result->details, "threads", (int64_t)tally.count);
    json_put_text(result->details, "cpus", list);
    json_put_number(result->details, "elapsed_s", ns_to_s(tally.elapsed_ns));
    result->invalid = describe_wrong(&tally);
    if (result->invalid)
        return 0;
    report_rates(&tally, name, unit, result);
    warn_of_sharing(&tally, &result->warnings);
    if (!built_for_speed)
        strlist_add(&result->warnings,
                    "this is a debugging build, so the result understates the hardware");
    return 0;
}
