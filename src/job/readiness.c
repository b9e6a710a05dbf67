#include "job/readiness.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "device/cuda_blas.h"
#include "device/error_counters.h"
#include "knob/helper.h"
#include "knob/hold.h"
#include "meter/sampler.h"
#include "probe/disk_file.h"
#include "probe/gpu_gemm.h"
#include "probe/gpu_triad.h"

static void add_check(json_t *checks, const char *kind, const char *name, const char *status,
                      const char *detail, const char *remedy)
{
    json_t *check = json_append_object(checks);
    json_put_text(check, "name", name);
    json_put_text(check, "benchmark", NULL);
    json_put_text(check, "kind", kind);
    json_put_text(check, "status", status);
    json_put_text(check, "detail", detail);
    json_put_text(check, "remedy", remedy && remedy[0] ? remedy : NULL);
}

static void add_failure(json_t *checks, const char *kind, const char *name,
                        const struct error *cause)
{
    add_check(checks, kind, name, cause->kind == ERR_UNAVAILABLE ? "absent" : "blocked",
              cause->message, cause->hint);
}

static void check_meters(const struct host *host, json_t *checks)
{
    AUTO(drop_json) json_t *survey = meters_survey(host);
    for (size_t i = 0; i < json_array_size(survey); i++) {
        const json_t *meter = json_array_get(survey, i);
        AUTO(drop_strlist) struct strlist channels = {0};
        json_get_strlist(meter, "channels", &channels);
        AUTO(drop_memory) char *names = strlist_join(&channels, ", ");
        bool works = !json_get_text(meter, "problem");
        bool present = json_is_true(json_object_get(meter, "present"));
        add_check(checks, "read", json_get_text(meter, "name"),
                  works     ? "ok"
                  : present ? "blocked"
                            : "absent",
                  works ? names : json_get_text(meter, "problem"),
                  works ? NULL : json_get_text(meter, "remedy"));
    }
}

static void check_gpus(const struct host *host, struct gpus *gpus, json_t *checks)
{
    struct error cause;
    if (gpus_list(host, gpus, &cause) < 0) {
        gpus_blame_driver(host, 0, &cause);
        if (!cause.hint[0])
            error_hint(&cause,
                       "if the node has GPUs, install their driver and check it with nvidia-smi");
        add_failure(checks, "read", "gpus", &cause);
        return;
    }
    AUTO(drop_memory) char *problems = strlist_join(&gpus->problems, "; ");
    AUTO(drop_memory) char *found =
        gpus->count ? xformat("%zu x %s", gpus->count, gpus->items[0].model) : NULL;
    if (problems[0])
        add_check(checks, "read", "gpus", "blocked", problems,
                  "look at nvidia-smi and the kernel log, and at CUDA_VISIBLE_DEVICES");
    else
        add_check(checks, "read", "gpus", found ? "ok" : "absent",
                  found ? found : "no GPU is visible",
                  found ? NULL : "inside a job, ask for them with --gres=gpu:N");
}

static void check_error_counters(const struct host *host, const struct gpus *gpus, json_t *checks)
{
    AUTO(drop_json) json_t *counters = error_counters_read(host, gpus, false);
    size_t count = json_object_size(counters);
    AUTO(drop_memory) char *detail = xformat("%zu counter%s", count, plural(count));
    add_check(checks, "read", "error-counters", count ? "ok" : "absent",
              count ? detail : "no EDAC, PCIe, InfiniBand or GPU error counter",
              count ? NULL
                    : "for memory errors, load the EDAC module of this CPU, such as skx_edac, "
                      "i10nm_edac or amd64_edac");
}

static void check_disk(const struct host *host, json_t *checks)
{
    AUTO(drop_disk_file) struct disk_file file = {.fd = -1};
    struct error cause;
    if (disk_file_open(host, &(struct disk_wish){.size_bytes = 1 << 20}, &file, &cause) < 0)
        add_failure(checks, "run", "disk", &cause);
    else
        add_check(checks, "run", "disk", "ok", file.folder, NULL);
}

static void check_cuda(const struct gpus *gpus, json_t *checks)
{
    AUTO(drop_cuda) struct cuda cuda = {0};
    AUTO(drop_blas) struct blas blas = {0};
    struct error cause;
    cu_function kernel;
    const struct cuda_image *image;
    /* A sick driver could hang us here, so one that has given trouble is left alone. */
    bool usable = gpus->count && gpus->items[0].vendor == GPU_NVIDIA && !gpus->some_failed;
    error_set(&cause, ERR_UNAVAILABLE, "it needs an NVIDIA GPU, and all of them answering");
    error_hint(&cause, "see 'gpus' above; for other GPUs, run the vendor's benchmark as a command");
    if (!usable || cuda_open(&gpus->items[0], &cuda, &cause) < 0) {
        add_failure(checks, "run", "gpu-gemm", &cause);
        add_failure(checks, "run", "gpu-triad", &cause);
        return;
    }
    if (blas_open(&cuda, &blas, &cause) < 0)
        add_failure(checks, "run", "gpu-gemm", &cause);
    else
        add_check(checks, "run", "gpu-gemm", "ok", blas.path, NULL);
    if (!gpu_triad_images[0].name)
        add_check(checks, "run", "gpu-triad", "absent", "this build has no GPU kernel",
                  "put nvcc on the PATH and run scripts/build again");
    else if (cuda_load_kernel(&cuda, gpu_triad_images, "triad", &kernel, &image, &cause) < 0)
        add_failure(checks, "run", "gpu-triad", &cause);
    else
        add_check(checks, "run", "gpu-triad", "ok", image->name, NULL);
}

/* The files behind each knob, other than NVIDIA's. The first that matches stands for the rest. */
static const char *const control_patterns[KNOB_COUNT][3] = {
    [KNOB_GPU_CLOCK] = {"sys/class/drm/card*/device/power_dpm_force_performance_level"},
    [KNOB_GPU_POWER_CAP] = {"sys/class/drm/card*/device/hwmon/hwmon*/power1_cap"},
    [KNOB_CPU_CLOCK] = {"sys/devices/system/cpu/cpufreq/policy*/scaling_max_freq"},
    [KNOB_CPU_BOOST] = {"sys/devices/system/cpu/intel_pstate/no_turbo",
                        "sys/devices/system/cpu/cpufreq/boost",
                        "sys/devices/system/cpu/cpufreq/policy*/boost"},
    [KNOB_CPU_UNCORE] = {"sys/devices/system/cpu/intel_uncore_frequency/*/max_freq_khz"},
    [KNOB_CPU_POWER_CAP] = {"sys/class/powercap/intel-rapl:*/constraint_?_power_limit_uw"},
};

/* The first of the knob's files, or NULL. The caller frees it. */
static char *find_control(const struct host *host, const struct knob *knob)
{
    const char *const *patterns = control_patterns[knob->id];
    for (size_t i = 0; i < COUNT_OF(control_patterns[0]) && patterns[i]; i++) {
        AUTO(drop_text) struct text full = {0};
        for (const char *at = host->root; *at; at++)
            text_format(&full, "%s%c", *at == '/' ? "" : "\\", *at);
        text_format(&full, "/%s", patterns[i]);
        AUTO(globfree) glob_t found = {0};
        if (glob(text_str(&full), 0, NULL, &found) == 0)
            return xstrdup(found.gl_pathv[0]);
    }
    return NULL;
}

static void check_without_sudo(const struct host *host, const struct knob *knob,
                               const struct gpu *gpu, json_t *checks)
{
    /* NVML has no way to ask short of trying, so this goes by its documented rule. */
    if (gpu && gpu->vendor == GPU_NVIDIA) {
        if (geteuid() == 0)
            add_check(checks, "set", knob->name, "ok", "NVML lets root set it; not tried", NULL);
        else
            add_check(checks, "set", knob->name, "blocked", "NVML lets only root set it",
                      "be root, or unset RACKDYNO_SYSROOT and RACKDYNO_NVML to go through sudo");
        return;
    }
    AUTO(drop_memory) char *path = find_control(host, knob);
    if (path && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0) {
        add_check(checks, "set", knob->name, "ok", path, NULL);
        return;
    }
    struct error cause;
    int code = path ? errno : ENOENT;
    error_from_errno(&cause, code, "cannot write '%s'", path ? path : knob->name);
    error_hint(&cause, code == EROFS
                           ? "/sys is mounted read-only, as in a container: work on the host"
                           : "be root on the host, not only in a container");
    add_failure(checks, "set", knob->name, &cause);
}

/* One start of rackdyno-knob, made when it is first wanted, answers for every knob. */
struct sudo_trial {
    struct knob_hold *hold;
    struct error refusal;
};

static void drop_sudo_trial(struct sudo_trial *trial)
{
    drop_knob_hold(&trial->hold);
}

static int try_sudo(const struct host *host, struct sudo_trial *trial, const struct knob *knob,
                    const struct gpu *gpu, struct error *err)
{
    if (!helper_rule_installed(host)) {
        error_set(err, ERR_DENIED,
                  "only root may set it, and rackdyno-knob is not installed for you");
        if (knob->id == KNOB_GPU_CLOCK || knob->id == KNOB_CPU_CLOCK)
            return error_hint(err, SUDO_REMEDY "; or use Slurm's --%s-freq", gpu ? "gpu" : "cpu");
        return error_hint(err, SUDO_REMEDY);
    }
    if (trial->hold || (!trial->refusal.kind &&
                        knob_hold_start(host, "doctor", &trial->hold, &trial->refusal) == 0))
        return knob_hold_may(trial->hold, knob, gpu, err);
    *err = trial->refusal;
    return -1;
}

static void check_control(const struct host *host, const struct knob *knob, const struct gpus *gpus,
                          struct sudo_trial *trial, json_t *checks)
{
    const struct gpu *gpu = knob->per_gpu ? gpus->items : NULL;
    AUTO(drop_knob_range) struct knob_range range = {0};
    struct error cause;
    if (knob->per_gpu && !gpus->count)
        add_check(checks, "set", knob->name, "absent", "no GPU is visible", "see 'gpus' above");
    else if (knob->per_gpu && gpus->some_failed)
        add_check(checks, "set", knob->name, "blocked", "a GPU has failed", "see 'gpus' above");
    else if (knob_range_read(host, knob, gpu, &range, &cause) < 0 ||
             (helper_needs_sudo(host) && try_sudo(host, trial, knob, gpu, &cause) < 0))
        add_failure(checks, "set", knob->name, &cause);
    else if (helper_needs_sudo(host))
        add_check(checks, "set", knob->name, "ok", "through sudo and rackdyno-knob", NULL);
    else
        check_without_sudo(host, knob, gpu, checks);
}

static void check_controls(const struct host *host, const struct gpus *gpus, json_t *checks)
{
    AUTO(drop_sudo_trial) struct sudo_trial trial = {0};
    for (int per_gpu = 0; per_gpu <= 1; per_gpu++)
        for (int i = 0; i < KNOB_COUNT; i++)
            if (knobs[i].per_gpu == per_gpu)
                check_control(host, &knobs[i], gpus, &trial, checks);
}

json_t *readiness_report(const struct host *host)
{
    AUTO(drop_memory) char *node = host_node_name();
    AUTO(drop_gpus) struct gpus gpus = {0};
    json_t *report = json_document();
    json_put_text(report, "node", node);
    json_t *checks = json_put_array(report, "checks");
    check_gpus(host, &gpus, checks);
    check_meters(host, checks);
    check_error_counters(host, &gpus, checks);
    check_disk(host, checks);
    check_cuda(&gpus, checks);
    check_controls(host, &gpus, checks);
    return report;
}

static void check_named_meters(const struct host *host, const struct benchmark *benchmark,
                               json_t *checks)
{
    struct sampler_config config = {.interval_ns = NS_PER_S, .meters = &benchmark->meters};
    AUTO(drop_sampler) struct sampler *sampler = NULL;
    AUTO(drop_memory) char *names = strlist_join(&benchmark->meters, ", ");
    struct error cause;
    if (sampler_open(host, &config, &sampler, &cause) == 0) {
        add_check(checks, "read", "meters", "ok", names, NULL);
        return;
    }
    if (!cause.hint[0])
        error_hint(&cause, "correct \"meters\" in the plan");
    add_failure(checks, "read", "meters", &cause);
}

static void check_probe_options(const struct host *host, const struct benchmark *benchmark,
                                json_t *checks)
{
    const struct probe_ops *probe = benchmark->probe;
    AUTO(drop_options) struct options options = options_new(probe->options, probe->args_size);
    AUTO(drop_memory) char *found = NULL;
    struct error cause;
    int status = 0;
    for (size_t i = 0; status == 0 && i < benchmark->probe_flags.count; i++) {
        const char *flag = benchmark->probe_flags.items[i] + strlen("--");
        AUTO(drop_memory) char *name = xstrndup(flag, strcspn(flag, "="));
        status =
            options_set(&options, options_find(&options, name), flag + strlen(name) + 1, &cause);
    }
    struct probe_request request = {host, benchmark->duration_ns, options.values};
    if (status < 0 || probe->check(&request, &found, &cause) < 0)
        add_failure(checks, "run", probe->name, &cause);
    else
        add_check(checks, "run", probe->name, "ok", found, NULL);
}

static void check_gpu_probe(const struct host *host, const struct probe_ops *probe, json_t *checks)
{
    AUTO(drop_gpus) struct gpus gpus = {0};
    AUTO(drop_json) json_t *both = json_array();
    struct error cause;
    if (gpus_list(host, &gpus, &cause) < 0) {
        gpus_blame_driver(host, 1, &cause);
        add_failure(checks, "run", probe->name, &cause);
        return;
    }
    check_cuda(&gpus, both);
    json_array_append(checks, json_array_get(both, probe == &gpu_gemm_probe ? 0 : 1));
}

json_t *readiness_report_for(const struct host *host, const struct benchmark *benchmark)
{
    AUTO(drop_memory) char *node = host_node_name();
    json_t *report = json_document();
    json_put_text(report, "node", node);
    json_t *checks = json_put_array(report, "checks");
    if (benchmark->meters.count)
        check_named_meters(host, benchmark, checks);
    if (benchmark->probe && benchmark->probe->check)
        check_probe_options(host, benchmark, checks);
    else if (benchmark->probe && benchmark->per == PER_GPU)
        check_gpu_probe(host, benchmark->probe, checks);
    for (size_t i = 0; i < json_array_size(checks); i++) {
        json_t *check = json_array_get(checks, i);
        json_put_text(check, "benchmark", benchmark->name);
        if (!benchmark->optional && str_equal(json_get_text(check, "status"), "absent"))
            json_put_text(check, "status", "blocked");
    }
    return report;
}
