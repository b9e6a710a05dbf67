#include "job/health_checks.h"

#include <math.h>

#include "base/capture.h"
#include "base/clock.h"
#include "base/env.h"
#include "base/quantity.h"
#include "device/error_counters.h"
#include "device/hardware.h"
#include "device/survey.h"
#include "device/topology.h"
#include "job/service.h"

#define GIB_BYTES 1073741824.0

struct look {
    const struct health_request *request;
    const struct host *host;
    struct gpus gpus;
    const char *ended_job; /* whose epilog this is, or NULL */
    int64_t limit_ns;
    int fd;
};

PRINTF(4, 5)
static void say(const struct look *look, const char *name, const char *status, const char *format,
                ...)
{
    AUTO(drop_text) struct text detail = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&detail, format, args);
    va_end(args);
    AUTO(drop_json) json_t *check = json_object();
    json_put_text(check, "name", name);
    json_put_text(check, "status", status);
    json_put_text(check, "detail", text_str(&detail));
    AUTO(drop_memory) char *line = json_canonical(check);
    dprintf(look->fd, "%s\n", line);
}

/* `found` is NaN if it cannot be read. */
static void say_amount(const struct look *look, const char *name, double found, double wanted,
                       const char *unit)
{
    if (isnan(found))
        say(look, name, "unknown", "the number of %s cannot be read", unit);
    else if (found < wanted)
        say(look, name, "fault", "%.6g %s, but it should have %.6g", found, unit, wanted);
    else
        say(look, name, "ok", "%.6g %s", found, unit);
}

static double count_online_cpus(const struct host *host)
{
    AUTO(drop_memory) char *list = host_line(host, "sys/devices/system/cpu/online");
    AUTO(drop_cpus) struct cpus cpus = {0};
    struct error unreadable;
    return list && cpus_parse(list, &cpus, &unreadable) == 0 ? (double)cpus.count : NAN;
}

static double count_active_ports(const struct host *host)
{
    AUTO(drop_strlist) struct strlist cards = {0};
    size_t active = 0;
    host_list(host, IB_DEVICES, "", &cards);
    for (size_t i = 0; i < cards.count; i++) {
        AUTO(drop_memory) char *folder = xformat(IB_DEVICES "/%s/ports", cards.items[i]);
        AUTO(drop_strlist) struct strlist ports = {0};
        host_list(host, folder, "", &ports);
        for (size_t k = 0; k < ports.count; k++) {
            AUTO(drop_memory) char *state = host_line(host, "%s/%s/state", folder, ports.items[k]);
            active += state && str_ends(state, ": ACTIVE");
        }
    }
    return (double)active;
}

static void check_parts(const struct look *look)
{
    const struct health_request *request = look->request;
    if (request->cpus)
        say_amount(look, "cpus", count_online_cpus(look->host), (double)request->cpus,
                   "CPUs online");
    if (request->memory_bytes) {
        AUTO(drop_json) json_t *hardware = hardware_describe(look->host, NULL);
        say_amount(look, "memory", json_get_number(hardware, "memory_bytes") / GIB_BYTES,
                   (double)request->memory_bytes / GIB_BYTES, "GiB of memory");
    }
    if (request->ib_ports)
        say_amount(look, "infiniband", count_active_ports(look->host), (double)request->ib_ports,
                   "active ports");
}

static void check_gpus(struct look *look)
{
    struct error err;
    size_t promised = (size_t)look->request->gpus;
    if (gpus_list(look->host, &look->gpus, &err) < 0) {
        gpus_blame_driver(look->host, promised, &err);
        say(look, "gpus",
            err.kind == ERR_DENIED                     ? "unknown"
            : err.kind == ERR_UNAVAILABLE && !promised ? "absent"
                                                       : "fault",
            "%s", err.message);
        return;
    }
    if (look->gpus.some_failed)
        say(look, "gpus", "fault", "%s", look->gpus.problems.items[0]);
    else
        say_amount(look, "gpus", (double)look->gpus.count,
                   (double)(promised ? promised : gpus_installed(look->host)), "GPUs");
}

/* These start at zero with each boot or reset. A row that was remapped is mended, and links also
 * go down when a switch restarts, so those counts show no fault by themselves. */
static bool shows_a_fault(const char *counter)
{
    return str_ends(counter, ".ecc_uncorrected") || str_ends(counter, ".aer_fatal") ||
           error_counter_is_lasting(counter);
}

static void check_errors(const struct look *look)
{
    AUTO(drop_json) json_t *counters = error_counters_read(look->host, &look->gpus, false);
    size_t read = 0;
    size_t faults = 0;
    const char *name;
    json_t *count;
    json_object_foreach (counters, name, count) {
        read += shows_a_fault(name);
        if (shows_a_fault(name) && json_number_value(count) > 0) {
            say(look, "errors", "fault", "the counter %s is %.0f", name, json_number_value(count));
            faults++;
        }
    }
    if (!read)
        say(look, "errors", "absent", "there is no counter of grave errors");
    else if (!faults)
        say(look, "errors", "ok", "no grave error in %zu counter%s", read, plural(read));
}

/* Says why not, if the node is not known to be free. */
static bool is_free(const struct look *look, const char *name)
{
    AUTO(drop_strlist) struct strlist jobs = {0};
    struct error err;
    if (service_jobs(look->request->node, look->limit_ns / 2, &jobs, &err) < 0 &&
        (err.kind != ERR_UNAVAILABLE || env_get("SLURMD_NODENAME"))) {
        say(look, name, "unknown", "cannot tell whether jobs run here: %s", err.message);
        return false;
    }
    for (size_t i = 0; i < jobs.count; i++) {
        if (!str_equal(jobs.items[i], look->ended_job)) {
            say(look, name, "skipped", "job %s runs here", jobs.items[i]);
            return false;
        }
    }
    return true;
}

static void judge_probe(const struct look *look, const char *name, double least,
                        const struct captured *said)
{
    AUTO(drop_json) json_t *answer = json_loads(text_str(&said->out), 0, NULL);
    const json_t *headline = json_array_get(json_object_get(answer, "metrics"), 0);
    const char *unit = json_get_text(headline, "unit");
    const char *reason = json_get_text(answer, "reason");
    double value = json_get_number(headline, "value");
    struct error err = {.message = "the probe gave no figure"};
    if (reason)
        say(look, name, json_is_true(json_object_get(answer, "unavailable")) ? "unknown" : "fault",
            "%s", reason);
    else if (captured_check(said, "the probe", &err) < 0 || isnan(value))
        say(look, name, "unknown", "%s", err.message);
    else if (value < least)
        say(look, name, "fault", "%s, but it should reach %s", format_amount(value, unit).text,
            format_number(least).text);
    else
        say(look, name, "ok", "%s", format_amount(value, unit).text);
}

static void check_probe(const struct look *look, const struct health_probe *wanted,
                        const struct gpu *gpu)
{
    AUTO(drop_memory) char *name = gpu ? xformat("%s/gpu%u", wanted->probe->name, gpu->node_index)
                                       : xstrdup(wanted->probe->name);
    AUTO(drop_memory) char *duration =
        xformat("--duration=%lldms", (long long)(look->request->probe_duration_ns / NS_PER_MS));
    AUTO(drop_strlist) struct strlist env = {0};
    AUTO(drop_captured) struct captured said = {0};
    struct error err;
    env_copy_ours(&env);
    if (gpu)
        gpu_confine_env(gpu, &env);
    char *argv[] = {"/proc/self/exe", "probe",         (char *)wanted->probe->name,
                    duration,         "--format=json", NULL};
    if (!is_free(look, name))
        return;
    if (process_capture((struct spawn){.argv = argv, .env = &env, .die_with_us = true},
                        look->limit_ns, &said, &err) < 0)
        say(look, name, "unknown", "%s", err.message);
    else if (is_free(look, name)) /* a job that started meanwhile has spoilt the figure */
        judge_probe(look, name, wanted->least, &said);
}

void health_run_checks(const struct health_request *request, int64_t limit_ns, int fd)
{
    /* An epilog is given its job's GPUs, but the whole node is in question. */
    static const char *const narrowing[] = {"SLURM_JOB_ID", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS",
                                            "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"};
    bool in_epilog = str_equal(env_get("SLURM_SCRIPT_CONTEXT"), "epilog_slurmd");
    AUTO(drop_memory) char *job = xstrdup(in_epilog ? env_get("SLURM_JOB_ID") : NULL);
    for (size_t i = 0; i < COUNT_OF(narrowing); i++)
        unsetenv(narrowing[i]);
    AUTO(drop_memory) char *patience = xformat("%lldms", (long long)(limit_ns * 3 / 4 / NS_PER_MS));
    setenv("RACKDYNO_GPU_TIMEOUT", patience, 0);

    AUTO(drop_host) struct host *host = NULL;
    struct look look = {.request = request, .ended_job = job, .limit_ns = limit_ns, .fd = fd};
    struct error err;
    if (host_open(&host, &err) < 0) {
        say(&look, "node", "unknown", "%s", err.message);
        return;
    }
    look.host = host;
    check_parts(&look);
    check_gpus(&look);
    check_errors(&look);
    for (size_t i = 0; i < request->probe_count; i++) {
        const struct health_probe *wanted = &request->probes[i];
        if (wanted->probe->per != PER_GPU)
            check_probe(&look, wanted, NULL);
        else if (look.gpus.count == 0)
            say(&look, wanted->probe->name, "absent", "there is no GPU");
        for (size_t k = 0; wanted->probe->per == PER_GPU && k < look.gpus.count; k++)
            check_probe(&look, wanted, &look.gpus.items[k]);
    }
    drop_gpus(&look.gpus);
}
