#include "meter/sampler.h"

#include <math.h>

#include "base/env.h"
#include "meter/plausibility.h"
#include "meter/summary.h"

/* A slot needs this many of a counter's jumps for its power to mean something. */
#define JUMPS_PER_SLOT 10

struct source {
    const struct meter_ops *ops;
    const char *spec; /* the --meter value that asked for it, or NULL */
    struct worker *worker;
};

struct sampler {
    struct source *sources;
    size_t count;
    struct trace *trace;
    struct timeline *timeline;
    enum extent extent;
    double steady_util_pct;
    size_t gpu_count;
    struct strlist absences, warnings;
    char *shortfall;
    int64_t start_mono_ns, start_utc_ns;
};

void drop_sampler(struct sampler **sampler)
{
    struct sampler *self = TAKE(*sampler);
    if (!self)
        return;
    for (size_t i = 0; i < self->count; i++)
        drop_worker(&self->sources[i].worker);
    struct error ignored;
    int result = trace_close(self->trace, &ignored);
    (void)result;
    drop_timeline(&self->timeline);
    free(self->sources);
    free(self->shortfall);
    drop_strlist(&self->absences);
    drop_strlist(&self->warnings);
    free(self);
}

/* Has every meter read at once. Returns how long that took. */
static int64_t read_all(struct sampler *sampler, int64_t limit_ns)
{
    int64_t asked_ns = clock_mono_ns();
    for (size_t i = 0; i < sampler->count; i++)
        worker_ask(sampler->sources[i].worker);
    for (size_t i = 0; i < sampler->count; i++)
        worker_await(sampler->sources[i].worker, asked_ns + limit_ns);
    return clock_mono_ns() - asked_ns;
}

int meter_spec_check(const char *spec, struct error *err)
{
    const char *argument;
    return meter_find(spec, &argument, err) ? 0 : -1;
}

/* How one back end is to be opened. */
struct order {
    const struct meter_ops *ops;
    struct meter_request request;
    const char *spec;
    bool for_telemetry; /* its energy is not wanted, only its clocks and temperatures */
};

/* A meter that is simply not on this node matters only if that leaves us with no energy, and few
 * nodes have the ones that stand in or cover the whole node. */
static void note_absence(struct sampler *sampler, const struct order *order,
                         const struct error *why)
{
    const struct meter_ops *ops = order->ops;
    bool missing = why->kind == ERR_UNAVAILABLE;
    bool spare = ops->whole_node || ops->stands_in_for;
    if ((sampler->extent == EXTENT_GPUS && !ops->reads_gpus) || (missing && spare))
        return;
    AUTO(drop_memory) char *sentence = error_sentence(why);
    if (ops->metered && !order->for_telemetry)
        strlist_adopt(&sampler->absences, xformat("%s: %s", ops->name, sentence));
    if (!missing && !spare)
        strlist_adopt(&sampler->warnings, xformat("%s is left out: %s", ops->name, sentence));
}

/* Fails only if it was asked for by name. */
static int open_meters(struct sampler *sampler, const struct order *order, struct meters *meters,
                       struct error *err)
{
    const struct meter_ops *ops = order->ops;
    bool opened = ops->open(&order->request, meters, err) == 0;
    strlist_add_all(&sampler->warnings, &meters->warnings);
    if (meters->incomplete && !sampler->shortfall && !order->for_telemetry)
        sampler->shortfall = xstrdup(meters->warnings.items[meters->warnings.count - 1]);
    if (opened)
        return 0;
    if (order->spec && meters->incomplete)
        return error_set(err, ERR_SYSTEM, "meter %s: %s", ops->name, sampler->shortfall);
    if (order->spec)
        return error_wrap(err, "meter %s", ops->name);
    drop_meters(meters);
    for (const struct meter_ops *const *other = meter_backends; *other; other++) {
        struct error its_error;
        if ((*other)->stands_in_for != ops)
            continue;
        if ((*other)->open(&order->request, meters, &its_error) == 0)
            return 0;
        drop_meters(meters);
        note_absence(sampler, &(struct order){.ops = *other}, &its_error);
    }
    note_absence(sampler, order, err);
    return 0;
}

static int open_backend(struct sampler *sampler, const struct order *order, int64_t interval_ns,
                        struct error *err)
{
    AUTO(drop_meters) struct meters meters = {0};
    if (open_meters(sampler, order, &meters, err) < 0)
        return -1;
    sampler->gpu_count += meters.gpu_count;
    for (size_t i = 0; i < meters.count; i++) {
        struct meter *meter = &meters.items[i];
        struct source source = {.ops = meter->ops, .spec = order->spec};
        for (size_t k = 0; order->for_telemetry && k < meter->channel_count; k++)
            meter->channels[k].metered = false;
        if (worker_start(meter, interval_ns, sampler->trace, &source.worker, err) < 0)
            return -1;
        *APPEND(sampler->sources, sampler->count) = source;
    }
    return 0;
}

/* Opens the back end once for each value that names it, or else if it is wanted anyway. */
static int open_as_wanted(struct sampler *sampler, struct order order, const struct strlist *specs,
                          int64_t interval_ns, struct error *err)
{
    const struct meter_ops *ops = order.ops;
    bool node_named = false;
    for (size_t i = 0; i < specs->count; i++) {
        const struct meter_ops *named = meter_find(specs->items[i], &order.request.argument, err);
        if (!named)
            return -1;
        node_named = node_named || named->whole_node;
        if (named != ops || (order.spec && !ops->argument_name))
            continue;
        order.spec = specs->items[i];
        order.request.ordinal++;
        if (open_backend(sampler, &order, interval_ns, err) < 0)
            return -1;
    }
    bool wanted = !specs->count || !ops->metered || (ops->reads_gpus && node_named);
    if (order.spec || !wanted || ops->argument_name || ops->stands_in_for)
        return 0;
    /* Runs on each of a node's GPUs at once would all be asking its one BMC. */
    if (ops->whole_node && sampler->extent == EXTENT_GPUS)
        return 0;
    order.for_telemetry = specs->count && sampler->extent != EXTENT_GPUS;
    return open_backend(sampler, &order, interval_ns, err);
}

/* Fails unless one of the meters that `spec` opened has given a value. */
static int check_named(const struct sampler *sampler, const char *spec, struct error *err)
{
    const struct meter_ops *failed = NULL;
    for (size_t i = 0; i < sampler->count; i++) {
        if (sampler->sources[i].spec != spec)
            continue;
        if (worker_check(sampler->sources[i].worker, err) == 0)
            return 0;
        failed = sampler->sources[i].ops;
    }
    return failed ? error_wrap(err, "meter %s", failed->name) : 0;
}

/* A dead meter of the whole node would push the working meters of its parts out of the total. One
 * dead rail among several must stay, or the total would silently lack a part. */
static void drop_dead_node_meters(struct sampler *sampler)
{
    size_t kept = 0;
    for (size_t i = 0; i < sampler->count; i++) {
        struct source source = sampler->sources[i];
        struct outcomes outcomes = {0};
        worker_peek(source.worker, &outcomes);
        bool of_node = outcomes.count && outcomes.items[0].channel.scope == SCOPE_NODE;
        free(outcomes.items);
        struct error why;
        if (source.spec || !of_node || worker_check(source.worker, &why) == 0) {
            sampler->sources[kept++] = source;
            continue;
        }
        AUTO(drop_memory) char *sentence = error_sentence(&why);
        strlist_adopt(&sampler->absences, xformat("%s: %s", source.ops->name, sentence));
        strlist_adopt(&sampler->warnings,
                      xformat("%s is left out: %s", source.ops->name, sentence));
        drop_worker(&source.worker);
    }
    sampler->count = kept;
}

static void narrow_to_job(struct sampler *sampler, const struct host *host)
{
    bool any_wide = false;
    for (size_t i = 0; i < sampler->count; i++)
        any_wide = any_wide || sampler->sources[i].ops->whole_node;
    if (!any_wide || !env_get("SLURM_JOB_ID") || sampler->gpu_count >= gpus_installed(host))
        return;
    sampler->extent = EXTENT_JOB;
    strlist_add(&sampler->warnings,
                "this job lacks some of the node's GPUs, so meters that include them are not in "
                "the total; name one with --meter to count it");
}

int sampler_open(const struct host *host, const struct sampler_config *config, struct sampler **out,
                 struct error *err)
{
    const struct strlist *specs = config->meters ? config->meters : &(struct strlist){0};
    if (config->interval_ns <= 0)
        return error_set(err, ERR_INPUT, "the time between readings must be more than zero");
    for (size_t i = 0; i < specs->count; i++)
        if (meter_spec_check(specs->items[i], err) < 0)
            return -1;
    AUTO(drop_sampler) struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->extent = config->gpus_only ? EXTENT_GPUS : EXTENT_NODE;
    sampler->steady_util_pct =
        config->steady_util_pct > 0 ? config->steady_util_pct : STEADY_UTIL_PCT;
    if (config->trace_path && trace_open(config->trace_path, &sampler->trace, err) < 0)
        return -1;
    for (const struct meter_ops *const *ops = meter_backends; *ops; ops++) {
        struct order order = {.ops = *ops, .request = {.host = host, .gpus = config->gpus}};
        if (open_as_wanted(sampler, order, specs, config->interval_ns, err) < 0)
            return -1;
    }
    read_all(sampler, TRIAL_LIMIT_NS);
    for (size_t i = 0; i < specs->count; i++)
        if (check_named(sampler, specs->items[i], err) < 0)
            return -1;
    drop_dead_node_meters(sampler);
    if (!specs->count && !config->gpus_only)
        narrow_to_job(sampler, host);
    *out = TAKE(sampler);
    return 0;
}

/* Says for each channel whether it is in the total, and fits the timeline to those that are. */
static bool *plan_timeline(const struct sampler *sampler, struct timeline_config *config)
{
    struct outcomes all = {0};
    for (size_t i = 0; i < sampler->count; i++)
        worker_peek(sampler->sources[i].worker, &all);
    bool *in_total = xcalloc(all.count, sizeof *in_total);
    for (size_t i = 0; i < all.count; i++) {
        const struct outcome *outcome = &all.items[i];
        in_total[i] = outcome_in_total(&all, outcome, sampler->extent);
        config->power_channels += in_total[i];
        int64_t needed_ns = JUMPS_PER_SLOT * outcome->channel.refresh_ns;
        if (in_total[i] && tally_counts_only(&outcome->tally) && needed_ns > config->slot_ns)
            config->slot_ns = needed_ns;
    }
    free(all.items);
    return in_total;
}

void sampler_start(struct sampler *sampler)
{
    struct timeline_config config = {.slot_ns = SLOT_NS,
                                     .steady_util_pct = sampler->steady_util_pct};
    AUTO(drop_memory) bool *in_total = plan_timeline(sampler, &config);
    /* While we waited for a slow meter, the others' readings went stale. */
    if (read_all(sampler, READ_LIMIT_NS) > EDGE_SLACK_NS / 2)
        read_all(sampler, EDGE_SLACK_NS / 2);
    sampler->start_utc_ns = clock_utc_ns();
    sampler->start_mono_ns = config.start_ns = clock_mono_ns();
    sampler->timeline = timeline_new(&config);
    if (sampler->trace)
        trace_anchor(sampler->trace, sampler->start_utc_ns);
    for (size_t i = 0, channel = 0; i < sampler->count; i++)
        channel += worker_open_window(sampler->sources[i].worker, config.start_ns,
                                      sampler->timeline, in_total + channel);
}

json_t *sampler_stop(struct sampler *sampler)
{
    int64_t stop_mono_ns = clock_mono_ns();
    for (size_t i = 0; i < sampler->count; i++)
        worker_close_window(sampler->sources[i].worker, stop_mono_ns);
    /* A slow meter may have to finish one reading before it starts the last. */
    read_all(sampler, 2 * READ_LIMIT_NS);
    struct outcomes outcomes = {0};
    for (size_t i = 0; i < sampler->count; i++)
        worker_finish(sampler->sources[i].worker, &outcomes);
    struct error err;
    if (trace_close(TAKE(sampler->trace), &err) < 0)
        strlist_adopt(&sampler->warnings, error_sentence(&err));
    AUTO(drop_strlist) struct strlist doubts = {0};
    plausibility_judge(&outcomes, sampler->extent, stop_mono_ns - sampler->start_mono_ns, &doubts);
    plausibility_of_estimate(&outcomes, sampler->extent, stop_mono_ns - sampler->start_mono_ns,
                             &sampler->warnings);
    strlist_add_all(&sampler->warnings, &doubts);
    strlist_add_all(&sampler->absences, &doubts);
    struct shape shape = timeline_finish(sampler->timeline, stop_mono_ns);
    /* The timeline followed the meter that has now been left out. */
    if (doubts.count)
        shape = (struct shape){.peak_power_w = NAN};

    json_t *summary = summary_make(&(struct summary_input){
        .outcomes = &outcomes,
        .elapsed_ns = stop_mono_ns - sampler->start_mono_ns,
        .start_utc_ns = sampler->start_utc_ns,
        .extent = sampler->extent,
        .shape = shape,
        .absences = &sampler->absences,
        .warnings = &sampler->warnings,
        .shortfall = sampler->shortfall,
    });
    free(outcomes.items);
    return summary;
}
