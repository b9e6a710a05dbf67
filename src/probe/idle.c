#include "probe/idle.h"

#include <math.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "meter/cpu_load.h"
#include "meter/sampler.h"

/* One busy core keeps its whole package out of deep sleep, however many the node has. */
#define DISTURBING_CPUS 0.25
#define BUSY_PCT 10
/* Without persistence mode, the driver's own start-up shows as a little utilisation. */
#define DISTURBING_GPU_PCT 2

struct idle_args {
    int64_t settle_ns;
    struct strlist meters;
};

static const struct option_spec idle_options[] = {
    {.name = "settle",
     .value_name = "TIME",
     .fallback = "5s",
     .help = "How long to wait first, for clocks and fans to come down",
     OPT_DURATION_NS(struct idle_args, settle_ns)},
    {.name = "meter",
     .value_name = "METER",
     .help = "Take the power from this meter, as in measure; may be repeated",
     OPT_LIST(struct idle_args, meters)},
    {0},
};

static void rest(int64_t duration_ns)
{
    int64_t end_ns = clock_mono_ns() + duration_ns;
    for (; duration_ns > 0; duration_ns = end_ns - clock_mono_ns())
        clock_sleep_ns(duration_ns);
}

static int check_total(const json_t *summary, struct error *err)
{
    const char *reason = json_get_text(summary, "reason");
    if (!reason)
        return 0;
    error_set(err, json_get_text(summary, "boundary") ? ERR_DENIED : ERR_UNAVAILABLE, "%s", reason);
    return error_hint(
        err, "see 'rackdyno doctor', or name a source with --meter command:CMD or file:PATH");
}

/* Work on the node is no fault of its hardware, and a desktop always has some. */
static int refuse_busy(const char *part, double util_pct, struct error *err)
{
    error_set(err, ERR_UNAVAILABLE, "the node was not idle: %s %.0f %% busy", part, util_pct);
    return error_hint(err, "end what runs there, or take the node exclusively");
}

/* `load` is NULL if it is unknown. */
static int judge_cpus(const struct cpu_load *load, struct probe_result *result, struct error *err)
{
    json_put_number(result->details, "cpu_util_pct", load ? load->util_pct : NAN);
    if (!load) {
        strlist_add(&result->warnings,
                    "/proc/stat cannot be read, so the node may not have been idle");
        return 0;
    }
    if (load->util_pct > BUSY_PCT)
        return refuse_busy("its CPUs were", load->util_pct, err);
    double busy_cpus = load->util_pct / 100 * load->node_cpu_count;
    if (busy_cpus > DISTURBING_CPUS)
        strlist_adopt(&result->warnings,
                      xformat("the node was not quite idle: %s CPUs were busy on average",
                              format_number(busy_cpus).text));
    return 0;
}

static int judge_gpus(const json_t *summary, struct probe_result *result, struct error *err)
{
    const json_t *meters = json_object_get(summary, "meters");
    for (size_t i = 0; i < json_array_size(meters); i++) {
        const json_t *meter = json_array_get(meters, i);
        double util_pct = json_get_number(meter, "util_pct");
        if (str_equal(json_get_text(meter, "scope"), "node"))
            continue;
        AUTO(drop_memory) char *part = xformat("%s was", json_get_text(meter, "id"));
        if (util_pct > BUSY_PCT)
            return refuse_busy(part, util_pct, err);
        if (util_pct > DISTURBING_GPU_PCT)
            strlist_adopt(&result->warnings,
                          xformat("the node was not quite idle: %s %.0f %% busy", part, util_pct));
    }
    return 0;
}

static void put_basis(const json_t *summary, json_t *details)
{
    AUTO(drop_strlist) struct strlist words = {0};
    json_get_strlist(summary, "scopes", &words);
    /* A meter's gap that was filled in is no other kind of figure, but a model's is. */
    const json_t *meters = json_object_get(summary, "meters");
    for (size_t i = 0; i < json_array_size(meters); i++) {
        const json_t *meter = json_array_get(meters, i);
        if (json_is_true(json_object_get(meter, "in_total")) &&
            json_is_true(json_object_get(meter, "estimated")))
            strlist_add_new(&words, "estimated");
    }
    AUTO(drop_memory) char *basis = strlist_join(&words, "+");
    json_put_text(details, "basis", basis);
}

/* Spares a node that has no meter the wait. */
static int check_for_meter(const struct host *host, const struct sampler_config *config,
                           struct error *err)
{
    AUTO(drop_sampler) struct sampler *sampler = NULL;
    if (sampler_open(host, config, &sampler, err) < 0)
        return -1;
    sampler_start(sampler);
    AUTO(drop_json) json_t *summary = sampler_stop(sampler);
    return json_array_size(json_object_get(summary, "meters")) ? 0 : check_total(summary, err);
}

static int idle_run(const struct probe_request *request, struct probe_result *result,
                    struct error *err)
{
    static const char *const details[] = {"scopes", "boundary", "estimated", "coverage",
                                          "peak_power_w"};
    const struct idle_args *args = request->args;
    /* Each reading wakes a CPU, so they are few. */
    struct sampler_config config = {.interval_ns = NS_PER_S, .meters = &args->meters};
    AUTO(drop_sampler) struct sampler *sampler = NULL;
    if (check_for_meter(request->host, &config, err) < 0 ||
        sampler_open(request->host, &config, &sampler, err) < 0)
        return -1;
    rest(args->settle_ns);
    sampler_start(sampler);
    struct error unknown;
    AUTO(drop_cpu_load) struct cpu_load *load = NULL;
    bool has_load = cpu_load_open(request->host, false, &load, &unknown) == 0 &&
                    cpu_load_update(load, &unknown) == 0;
    rest(request->duration_ns);
    has_load = has_load && cpu_load_update(load, &unknown) == 0;
    AUTO(drop_json) json_t *summary = sampler_stop(sampler);
    if (check_total(summary, err) < 0)
        return -1;

    metrics_add(&result->metrics, "idle_power", json_get_number(summary, "mean_power_w"), "W",
                BETTER_LOWER);
    for (size_t i = 0; i < COUNT_OF(details); i++)
        json_object_set(result->details, details[i], json_object_get(summary, details[i]));
    json_put_number(result->details, "settle_s", ns_to_s(args->settle_ns));
    json_get_strlist(summary, "warnings", &result->warnings);
    if (json_is_true(json_object_get(summary, "estimated")))
        strlist_add(&result->warnings, "the idle power is an estimate");
    put_basis(summary, result->details);
    if (judge_cpus(has_load ? load : NULL, result, err) < 0)
        return -1;
    return judge_gpus(summary, result, err);
}

const struct probe_ops idle_probe = {
    .name = "idle",
    .summary = "Power of the node while it does nothing, in W",
    .per = PER_NODE,
    .options = idle_options,
    .args_size = sizeof(struct idle_args),
    .run = idle_run,
};
