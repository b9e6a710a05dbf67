#include "meter/summary.h"

#include <math.h>

#include "base/quantity.h"

/* From here up, gaps are filled at the channel's mean power and the total is called an estimate.
 * Below it there is no total. */
#define ENOUGH_COVERAGE 0.99
/* A counter and a power sensor may differ by this fraction before we say so. */
#define DISAGREEMENT 0.1
/* A window needs this many updates of a sensor to hold the error at its ends to about 5 %. */
#define ENOUGH_UPDATES 20
/* In a window of fewer, one jump of a counter can be many times what was used. */
#define LEAST_UPDATES 2

struct total {
    double energy_j, coverage;
    unsigned scopes; /* a bit for each that is in it */
    bool estimated;
    char *reason;
};

/* Rounded down, so that a gap never shows as 100 %. */
static double percent(double coverage)
{
    return floor(coverage * 1000) / 10;
}

static char *explain_freeze(const struct outcome *outcome)
{
    return xformat("the counter of %s froze for %s; if it does so again, leave it out with --meter",
                   outcome->channel.id, format_duration(outcome->tally.frozen_ns).text);
}

static char *explain_shortfall(const struct outcome *outcome, struct energy energy)
{
    const char *id = outcome->channel.id;
    if (outcome->tally.frozen_ns && !outcome->trouble[0])
        return explain_freeze(outcome);
    if (energy.coverage > 0 || outcome->trouble[0])
        return xformat("%s covered only %.1f %% of the time (%s)", id, percent(energy.coverage),
                       outcome->trouble[0] ? outcome->trouble : "its readings were held up");
    if (outcome->tally.counter.covered_ns)
        return xformat("the counter of %s did not move; measure for longer, and if it still does "
                       "not, leave it out with --meter",
                       id);
    return xformat("%s gives neither energy nor power; leave it out with --meter or --gpu", id);
}

static struct energy outcome_energy(const struct outcome *outcome, int64_t elapsed_ns)
{
    struct tally tally = outcome->tally;
    if (elapsed_ns < LEAST_UPDATES * outcome->channel.refresh_ns && tally.power.sum > 0)
        tally.counter = (struct integral){0};
    return tally_energy(&tally, elapsed_ns);
}

static void add_to_total(struct total *total, const struct outcome *outcome, struct energy energy,
                         struct strlist *warnings)
{
    total->scopes |= 1U << outcome->channel.scope;
    total->coverage = fmin(total->coverage, energy.coverage);
    total->estimated = total->estimated || outcome->channel.estimated;
    if (energy.coverage < ENOUGH_COVERAGE) {
        if (!total->reason)
            total->reason = explain_shortfall(outcome, energy);
        return;
    }
    total->energy_j += energy.energy_j / energy.coverage;
    if (energy.coverage < 1) {
        total->estimated = true;
        strlist_adopt(
            warnings,
            xformat("%s covered %.1f %% of the time; the total fills in the rest at its mean power",
                    outcome->channel.id, percent(energy.coverage)));
    }
}

static void add_doubts(const struct outcome *outcome, int64_t elapsed_ns, bool in_total,
                       struct strlist *warnings)
{
    const struct channel *channel = &outcome->channel;
    int64_t enough_ns = ENOUGH_UPDATES * channel->refresh_ns;
    double counted_w = integral_mean(&outcome->tally.counter, elapsed_ns);
    double sensed_w = integral_mean(&outcome->tally.power, elapsed_ns);
    if (elapsed_ns >= enough_ns && fabs(counted_w - sensed_w) > DISAGREEMENT * sensed_w)
        strlist_adopt(
            warnings,
            xformat("%s: its energy counter (%s W) and its power readings (%s W) disagree",
                    channel->id, format_number(counted_w).text, format_number(sensed_w).text));
    if (in_total && elapsed_ns < enough_ns) {
        AUTO(drop_memory) char *brief =
            xformat("%s updates about every %s, so its energy is rough over less than %s",
                    outcome->ops->name, format_duration(channel->refresh_ns).text,
                    format_duration(enough_ns).text);
        strlist_add_new(warnings, brief);
    }
    if (outcome->tally.frozen_ns)
        strlist_adopt(warnings, explain_freeze(outcome));
    if (channel->shared)
        strlist_adopt(
            warnings,
            xformat("%s is partitioned, and its energy is shared with the other instances",
                    channel->id));
    if (outcome_is_dead_dram(outcome))
        strlist_adopt(warnings, xformat("%s is left out: its counter did not move", channel->id));
}

static void put_reasons(json_t *object, unsigned throttled)
{
    json_t *words = json_put_array(object, "throttle_reasons");
    for (unsigned bit = 0; throttle_names[bit]; bit++)
        if (throttled & (1U << bit))
            json_array_append_new(words, json_text(throttle_names[bit]));
}

static void describe_meter(json_t *meter, const struct outcome *outcome, struct energy energy,
                           bool in_total, int64_t elapsed_ns)
{
    const struct tally *tally = &outcome->tally;
    json_put_text(meter, "id", outcome->channel.id);
    json_put_text(meter, "scope", scope_names[outcome->channel.scope]);
    json_put_number(meter, "energy_j", energy.energy_j);
    json_put_number(meter, "mean_power_w",
                    energy.energy_j / (energy.coverage * ns_to_s(elapsed_ns)));
    json_put_bool(meter, "in_total", in_total);
    json_put_number(meter, "coverage", energy.coverage);
    json_put_text(meter, "method", energy.method);
    json_put_text(meter, "power_source", tally->power_source);
    json_put_bool(meter, "estimated", outcome->channel.estimated);
    json_put_bool(meter, "shared", outcome->channel.shared);
    json_put_bool(meter, "mirrored", tally->mirrored);
    json_put_number(meter, "clock_mhz", integral_mean(&tally->clock, elapsed_ns));
    json_put_number(meter, "temp_c", integral_mean(&tally->temp, elapsed_ns));
    json_put_number(meter, "util_pct", integral_mean(&tally->util, elapsed_ns));
    json_put_number(meter, "memory_power_w", integral_mean(&tally->memory_power, elapsed_ns));
    put_reasons(meter, tally->throttled);
}

static char *explain_absence(const struct summary_input *input)
{
    AUTO(drop_memory) char *causes = strlist_join(input->absences, ". ");
    if (input->absences->count)
        return xformat("no energy meter could be read. %s", causes);
    return xformat("none of the meters in use gives %s; see --meter",
                   input->extent == EXTENT_GPUS ? "a GPU's energy" : "energy that can be added up");
}

static void describe_total(json_t *summary, const struct total *total, double elapsed_s)
{
    double energy_j = total->reason ? NAN : total->energy_j;
    json_put_number(summary, "energy_j", energy_j);
    json_put_number(summary, "mean_power_w", energy_j / elapsed_s);
    json_put_number(summary, "edp_js", energy_j * elapsed_s);
    json_put_number(summary, "ed2p_js2", energy_j * elapsed_s * elapsed_s);
    json_put_number(summary, "coverage", total->coverage);
    const char *boundary = total->scopes & (1U << SCOPE_NODE) ? "node" : "device";
    json_put_text(summary, "boundary", total->scopes ? boundary : NULL);
    json_t *scopes = json_put_array(summary, "scopes");
    for (unsigned scope = 0; scope_names[scope]; scope++)
        if (total->scopes & (1U << scope))
            json_array_append_new(scopes, json_text(scope_names[scope]));
    json_put_bool(summary, "estimated", total->estimated && !total->reason);
    json_put_text(summary, "reason", total->reason);
}

/* The mean over the GPUs, or over the CPUs, of the integral at `offset` in their tallies. */
static double mean_over_parts(const struct summary_input *input, bool gpus, size_t offset)
{
    double sum = 0;
    unsigned count = 0;
    for (size_t i = 0; i < input->outcomes->count; i++) {
        const struct outcome *outcome = &input->outcomes->items[i];
        const void *integral = (const char *)&outcome->tally + offset;
        double mean = integral_mean(integral, input->elapsed_ns);
        if ((gpus ? outcome_is_gpu(outcome) : outcome->channel.scope == SCOPE_PACKAGE) &&
            !isnan(mean)) {
            sum += mean;
            count++;
        }
    }
    return count ? sum / count : NAN;
}

static void describe_shape(json_t *summary, const struct summary_input *input, bool has_total)
{
    const struct shape *shape = &input->shape;
    bool by_gpu = input->extent == EXTENT_GPUS || shape->by_gpu.time_s > 0;
    struct steady steady = by_gpu ? shape->by_gpu : shape->by_cpu;
    bool reached = has_total && steady.time_s > 0;
    json_put_number(summary, "peak_power_w", has_total ? shape->peak_power_w : NAN);
    json_put_number(summary, "steady_power_w", reached ? steady.energy_j / steady.time_s : NAN);
    json_put_number(summary, "steady_s", reached ? steady.time_s : NAN);
    json_put_text(summary, "steady_basis", !reached ? NULL : by_gpu ? "gpu" : "cpu");
}

static void describe_parts(json_t *summary, const struct summary_input *input)
{
    bool gpus = input->extent == EXTENT_GPUS;
    json_put_number(summary, "clock_mhz",
                    mean_over_parts(input, gpus, offsetof(struct tally, clock)));
    json_put_number(summary, "temp_c", mean_over_parts(input, gpus, offsetof(struct tally, temp)));
    json_put_number(summary, "util_pct",
                    mean_over_parts(input, true, offsetof(struct tally, util)));
    json_put_number(summary, "cpu_util_pct",
                    mean_over_parts(input, false, offsetof(struct tally, util)));
    double memory_power_w = 0;
    bool any_gpu = false;
    unsigned throttled = 0;
    for (size_t i = 0; i < input->outcomes->count; i++) {
        const struct outcome *outcome = &input->outcomes->items[i];
        if (!outcome_is_gpu(outcome))
            continue;
        any_gpu = true;
        memory_power_w += integral_mean(&outcome->tally.memory_power, input->elapsed_ns);
        throttled |= outcome->tally.throttled;
    }
    json_put_number(summary, "memory_power_w", any_gpu ? memory_power_w : NAN);
    put_reasons(summary, throttled);
}

json_t *summary_make(const struct summary_input *input)
{
    AUTO(drop_strlist) struct strlist warnings = {0};
    strlist_add_all(&warnings, input->warnings);
    json_t *meters = json_array();
    struct total total = {.coverage = input->shortfall ? 0 : NAN,
                          .reason = xstrdup(input->shortfall)};
    for (size_t i = 0; i < input->outcomes->count; i++) {
        const struct outcome *outcome = &input->outcomes->items[i];
        if (outcome->trouble[0])
            strlist_add_new(&warnings, outcome->trouble);
        if (!outcome->channel.metered && !outcome_is_gpu(outcome))
            continue;
        struct energy energy = outcome_energy(outcome, input->elapsed_ns);
        bool in_total = outcome_in_total(input->outcomes, outcome, input->extent);
        if (in_total)
            add_to_total(&total, outcome, energy, &warnings);
        if (outcome->channel.metered)
            add_doubts(outcome, input->elapsed_ns, in_total, &warnings);
        describe_meter(json_append_object(meters), outcome, energy, in_total, input->elapsed_ns);
    }
    if (!total.scopes && !total.reason)
        total.reason = explain_absence(input);

    json_t *summary = json_object();
    json_put_time(summary, "started", input->start_utc_ns);
    json_put_number(summary, "elapsed_s", ns_to_s(input->elapsed_ns));
    describe_total(summary, &total, ns_to_s(input->elapsed_ns));
    describe_shape(summary, input, !total.reason);
    describe_parts(summary, input);
    json_object_set_new(summary, "meters", meters);
    json_object_set_new(summary, "warnings", json_from_strlist(&warnings));
    free(total.reason);
    return summary;
}
