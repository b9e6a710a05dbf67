#include "knob/effect.h"

#include <math.h>
#include <string.h>

#include "base/quantity.h"

/* A clock may be off by this share and one step: Slurm takes the nearest that is on offer. */
#define CLOCK_SLACK 0.03
#define GPU_STEP_MHZ 15
#define CPU_STEP_MHZ 100
/* Power sensors and the regulators behind a cap are each good to about 5 %. */
#define POWER_SLACK 0.1
/* A GPU's energy counter moves this often, which blurs the mean of a short run. */
#define GPU_REFRESH_S 0.1
/* RAPL's long-term limit is on a moving average, which a shorter run may rightly exceed. */
#define RAPL_WINDOW_S 10
/* For an idle CPU the kernel reports a nominal clock, whatever was set. None is above this. */
#define NOMINAL_LIMIT_MHZ 4000
#define BUSY_ENOUGH 0.5

/* What one device did, in the knob's unit. */
struct evidence {
    const struct knob *knob;
    double asked;
    const char *device;
    double measured, by_default; /* NaN if unknown */
    double least;                /* that `measured` can stand for, given how it was taken */
    double slack;
    const char *limited_by; /* a throttle reason, or NULL */
};

PRINTF(3, 4)
static struct knob_outcome outcome(const struct evidence *seen, enum knob_effect effect,
                                   const char *format, ...)
{
    static const char *const verbs[] = {"may or may not be in force", "took effect",
                                        "had no effect"};
    AUTO(drop_text) struct text why = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&why, format, args);
    va_end(args);
    struct knob_outcome out = {effect, seen->measured, ""};
    snprintf(out.sentence, sizeof out.sentence, "%s %s %s: %s", seen->knob->name,
             knob_format(seen->knob, seen->asked).text, verbs[effect], text_str(&why));
    return out;
}

static struct knob_outcome judge(const struct evidence *seen)
{
    bool cap = seen->knob->kind == KNOB_IS_CAP;
    if (isnan(seen->measured))
        return outcome(seen, KNOB_EFFECT_UNKNOWN, "the %s of %s was not measured",
                       cap ? "power" : "clock", seen->device);
    AUTO(drop_memory) char *fact = xformat("%s %s %s", seen->device, cap ? "drew" : "ran at",
                                           format_amount(seen->measured, seen->knob->unit).text);
    struct amount_text by_default = format_amount(seen->by_default, seen->knob->unit);
    double excess = seen->measured - seen->asked;
    if (excess > seen->slack) {
        /* As when a cap is below what the lowest clock draws. */
        if (seen->by_default - seen->measured > fmax(seen->slack, cap ? excess / 2 : excess))
            return outcome(seen, KNOB_EFFECT_UNKNOWN, "%s, which is more, but %s by default", fact,
                           by_default.text);
        if (!(seen->least - seen->asked > seen->slack))
            return outcome(seen, KNOB_EFFECT_UNKNOWN, "%s, but the run was too %s to tell", fact,
                           cap ? "short" : "idle");
        return outcome(seen, KNOB_EFFECT_NONE, "%s", fact);
    }
    if (excess < -seen->slack && cap)
        return outcome(seen, KNOB_EFFECT_UNKNOWN, "%s, so the cap does not bind", fact);
    if (excess < -seen->slack && seen->limited_by)
        return outcome(seen, KNOB_EFFECT_UNKNOWN, "%s, held back by %s", fact, seen->limited_by);
    if (excess < -seen->slack)
        return outcome(seen, KNOB_EFFECT_UNKNOWN, "%s, as it would if idle or at a limit", fact);
    if (fabs(seen->by_default - seen->measured) < fabs(excess))
        return outcome(seen, KNOB_EFFECT_UNKNOWN, "%s, much as by default", fact);
    return outcome(seen, KNOB_EFFECT_SEEN, "%s", fact);
}

/* One device that ignored the setting spoils the run, and one in doubt leaves the run in doubt. */
static void combine(struct knob_outcome *all, struct knob_outcome one)
{
    static const int weights[] = {
        [KNOB_EFFECT_SEEN] = 0, [KNOB_EFFECT_UNKNOWN] = 1, [KNOB_EFFECT_NONE] = 2};
    bool first = !all->sentence[0];
    double achieved = first ? one.achieved : fmax(all->achieved, one.achieved);
    if (first || weights[one.effect] > weights[all->effect])
        *all = one;
    all->achieved = achieved;
}

/* The GPU's UUID, or NULL if it is not the meter of a GPU. */
static const char *gpu_of(const json_t *meter)
{
    const char *id = json_get_text(meter, "id");
    return id && (str_starts(id, "nvml/") || str_starts(id, "amdgpu/")) ? strchr(id, '/') + 1
                                                                        : NULL;
}

static const json_t *find_gpu(const json_t *telemetry, const char *uuid)
{
    const json_t *meters = json_object_get(telemetry, "meters");
    for (size_t i = 0; i < json_array_size(meters); i++)
        if (str_equal(gpu_of(json_array_get(meters, i)), uuid))
            return json_array_get(meters, i);
    return NULL;
}

static const char *find_limit(const json_t *meter)
{
    const json_t *reasons = json_object_get(meter, "throttle_reasons");
    for (size_t i = 0; i < json_array_size(reasons); i++)
        if (!str_equal(json_string_value(json_array_get(reasons, i)), "clock_setting"))
            return json_string_value(json_array_get(reasons, i));
    return NULL;
}

static void judge_gpus(struct evidence seen, const char *uuid, const json_t *telemetry,
                       const json_t *baseline, struct knob_outcome *all)
{
    bool cap = seen.knob->kind == KNOB_IS_CAP;
    const char *key = cap ? "mean_power_w" : "clock_mhz";
    const json_t *meters = json_object_get(telemetry, "meters");
    double blur = cap ? fmax(0, GPU_REFRESH_S / json_get_number(telemetry, "elapsed_s")) : 0;
    seen.slack = cap ? POWER_SLACK * seen.asked : CLOCK_SLACK * seen.asked + GPU_STEP_MHZ;
    for (size_t i = 0; i < json_array_size(meters); i++) {
        const json_t *meter = json_array_get(meters, i);
        seen.device = gpu_of(meter);
        if (!seen.device || (uuid && !str_equal(seen.device, uuid)))
            continue;
        seen.measured = json_get_number(meter, key);
        seen.least = seen.measured / (1 + blur);
        seen.by_default = json_get_number(find_gpu(baseline, seen.device), key);
        seen.limited_by = find_limit(meter);
        combine(all, judge(&seen));
    }
}

/* For a run about GPUs, `clock_mhz` is theirs. */
static double cpu_clock_mhz(const json_t *telemetry)
{
    const json_t *meters = json_object_get(telemetry, "meters");
    double clock_mhz = json_get_number(telemetry, "clock_mhz");
    double sum_mhz = 0;
    double count = 0;
    bool cpus_counted = false;
    for (size_t i = 0; i < json_array_size(meters); i++) {
        const json_t *meter = json_array_get(meters, i);
        bool clocked = gpu_of(meter) && !isnan(json_get_number(meter, "clock_mhz"));
        sum_mhz += clocked ? json_get_number(meter, "clock_mhz") : 0;
        count += clocked;
        cpus_counted |= !gpu_of(meter) && json_is_true(json_object_get(meter, "in_total"));
    }
    return !cpus_counted && count > 0 && fabs(sum_mhz / count - clock_mhz) < 0.01 ? NAN : clock_mhz;
}

static struct knob_outcome judge_cpu_clock(struct evidence seen, const json_t *telemetry,
                                           const json_t *baseline)
{
    seen.measured = cpu_clock_mhz(telemetry);
    seen.by_default = cpu_clock_mhz(baseline);
    seen.slack = CLOCK_SLACK * seen.asked + CPU_STEP_MHZ;
    double busy = fmin(json_get_number(telemetry, "cpu_util_pct") / 100, 1);
    double idle_mhz =
        fmax(isnan(seen.by_default) ? NOMINAL_LIMIT_MHZ : seen.by_default, seen.measured);
    seen.least = busy >= BUSY_ENOUGH ? (seen.measured - (1 - busy) * idle_mhz) / busy : NAN;
    return judge(&seen);
}

/* The clock cannot show that boost was ignored: the work may not have boosted by default. */
static struct knob_outcome judge_boost(struct evidence seen, const json_t *telemetry,
                                       const json_t *baseline)
{
    double clock_mhz = cpu_clock_mhz(telemetry);
    double default_mhz = cpu_clock_mhz(baseline);
    double gain = (seen.asked != 0 ? 1 : -1) * (clock_mhz / default_mhz - 1);
    if (isnan(gain))
        return outcome(&seen, KNOB_EFFECT_UNKNOWN, "there are no clocks to compare");
    return outcome(&seen, gain > CLOCK_SLACK ? KNOB_EFFECT_SEEN : KNOB_EFFECT_UNKNOWN,
                   "the CPUs ran at %.0f MHz, and at %.0f MHz by default", clock_mhz, default_mhz);
}

/* "rapl/package-1" for that id or for one of its dies, else NULL. The caller frees it. */
static char *package_of(const json_t *meter)
{
    const char *id = json_get_text(meter, "id");
    if (!id || !strstr(id, "/package-") || json_is_true(json_object_get(meter, "mirrored")))
        return NULL;
    const char *die = strstr(id, "-die-");
    return xstrndup(id, die ? (size_t)(die - id) : strlen(id));
}

static double package_power_w(const json_t *telemetry, const char *package)
{
    const json_t *meters = json_object_get(telemetry, "meters");
    double power_w = 0;
    for (size_t i = 0; i < json_array_size(meters); i++) {
        AUTO(drop_memory) char *own = package_of(json_array_get(meters, i));
        if (str_equal(own, package))
            power_w += json_get_number(json_array_get(meters, i), "mean_power_w");
    }
    return power_w > 0 ? power_w : NAN;
}

static void judge_packages(struct evidence seen, const json_t *telemetry, const json_t *baseline,
                           struct knob_outcome *all)
{
    const json_t *meters = json_object_get(telemetry, "meters");
    seen.slack = POWER_SLACK * seen.asked;
    for (size_t i = 0; i < json_array_size(meters); i++) {
        AUTO(drop_memory) char *package = package_of(json_array_get(meters, i));
        if (!package)
            continue;
        seen.device = strchr(package, '/') + 1;
        seen.measured = package_power_w(telemetry, package);
        seen.least = json_get_number(telemetry, "elapsed_s") < RAPL_WINDOW_S ? NAN : seen.measured;
        seen.by_default = package_power_w(baseline, package);
        combine(all, judge(&seen));
    }
}

struct knob_outcome knob_effect_judge(const struct knob *knob, double asked, const char *uuid,
                                      const json_t *telemetry, const json_t *baseline)
{
    struct evidence seen = {.knob = knob,
                            .asked = asked,
                            .device = knob->per_gpu                 ? "the GPU"
                                      : knob->id == KNOB_CPU_UNCORE ? "the uncore"
                                                                    : "the CPUs",
                            .measured = NAN};
    struct knob_outcome all = {0};
    if (knob->id == KNOB_CPU_CLOCK)
        return judge_cpu_clock(seen, telemetry, baseline);
    if (knob->id == KNOB_CPU_BOOST)
        return judge_boost(seen, telemetry, baseline);
    if (knob->per_gpu)
        judge_gpus(seen, uuid, telemetry, baseline, &all);
    if (knob->id == KNOB_CPU_POWER_CAP)
        judge_packages(seen, telemetry, baseline, &all);
    return all.sentence[0] ? all : judge(&seen);
}
