#include "serving/trial_figures.h"

#include <math.h>

#include "analysis/stats.h"

double trial_late_pct(const struct trial_reading *reading)
{
    return 100 * reading->late / reading->requests;
}

/* A figure of one arm in one round. */
typedef double figure(const struct scope *scope, size_t round, size_t arm);

static double power_w(const struct scope *scope, size_t round, size_t arm)
{
    double sum_w = 0;
    double count = 0;
    for (size_t i = 0; i < scope->readings->steps; i++) {
        sum_w += scope->counts[i] ? trial_reading_at(scope->readings, round, arm, i)->power_w : 0;
        count += scope->counts[i];
    }
    return sum_w / count;
}

/* Of the tokens that default clocks gave at each step, so that an arm gains nothing by doing less,
 * or by doing more of its work in the cheaper steps. */
static double tokens_per_j(const struct scope *scope, size_t round, size_t arm)
{
    double tokens = 0;
    double energy_j = 0;
    for (size_t i = 0; i < scope->readings->steps; i++) {
        if (!scope->counts[i])
            continue;
        const struct trial_reading *own = trial_reading_at(scope->readings, round, arm, i);
        double weight = trial_reading_at(scope->readings, round, ARM_DEFAULT, i)->tokens_per_s;
        tokens += weight;
        energy_j += weight * own->power_w / own->tokens_per_s;
    }
    return tokens / energy_j;
}

static double capacity(const struct scope *scope, size_t round, size_t arm)
{
    return scope->counts[scope->peak]
               ? trial_reading_at(scope->readings, round, arm, scope->peak)->tokens_per_s
               : NAN;
}

static double lateness(const struct scope *scope, size_t round, size_t arm)
{
    struct trial_reading sum = {0};
    for (size_t i = 0; i < scope->readings->steps; i++) {
        const struct trial_reading *own = trial_reading_at(scope->readings, round, arm, i);
        sum.late += scope->counts[i] ? own->late : 0;
        sum.requests += scope->counts[i] ? own->requests : 0;
    }
    return trial_late_pct(&sum);
}

static double tpot_p50_s(const struct scope *scope, size_t round, size_t arm)
{
    return scope->counts[scope->peak]
               ? trial_reading_at(scope->readings, round, arm, scope->peak)->tpot_p50_s
               : NAN;
}

static double ttft_p99_s(const struct scope *scope, size_t round, size_t arm)
{
    return scope->counts[scope->peak]
               ? trial_reading_at(scope->readings, round, arm, scope->peak)->ttft_p99_s
               : NAN;
}

static double saving_pct(const struct scope *scope, size_t round, size_t arm)
{
    return 100 * (1 - tokens_per_j(scope, round, ARM_DEFAULT) / tokens_per_j(scope, round, arm));
}

static double capacity_change(const struct scope *scope, size_t round, size_t arm)
{
    return 100 * (capacity(scope, round, arm) / capacity(scope, round, ARM_DEFAULT) - 1);
}

static double late_change(const struct scope *scope, size_t round, size_t arm)
{
    return lateness(scope, round, arm) - lateness(scope, round, ARM_DEFAULT);
}

static double over_fixed(const struct scope *scope, size_t round, size_t arm)
{
    return saving_pct(scope, round, arm) - saving_pct(scope, round, ARM_FIXED);
}

/* The round is the unit: requests of one engine's life are not independent of each other. */
static struct interval interval_of(const struct scope *scope, figure *of, size_t arm)
{
    size_t rounds = scope->readings->rounds;
    AUTO(drop_memory) double *values = xcalloc(rounds + 1, sizeof *values);
    for (size_t i = 0; i < rounds; i++) {
        double value = of(scope, i, arm);
        values[i] = isfinite(value) ? value : NAN;
    }
    double mean = stats_mean(values, rounds);
    double half = stats_ci95(values, rounds);
    return (struct interval){mean, mean - half, mean + half};
}

static struct interval put_interval(json_t *object, const char *key, const struct scope *scope,
                                    figure *of, size_t arm)
{
    struct interval interval = interval_of(scope, of, arm);
    json_t *item = json_object();
    json_put_number(item, "mean", interval.mean);
    json_put_number(item, "low", interval.low);
    json_put_number(item, "high", interval.high);
    json_object_set_new(object, key, item);
    return interval;
}

struct changes trial_put_figures(json_t *object, const struct scope *scope, size_t arm)
{
    put_interval(object, "mean_power_w", scope, power_w, arm);
    put_interval(object, "output_tokens_per_j", scope, tokens_per_j, arm);
    put_interval(object, "output_tokens_per_s", scope, capacity, arm);
    put_interval(object, "late_pct", scope, lateness, arm);
    put_interval(object, "ttft_p99_s", scope, ttft_p99_s, arm);
    put_interval(object, "tpot_p50_s", scope, tpot_p50_s, arm);
    struct changes changes = {0};
    if (arm == ARM_DEFAULT)
        return changes;
    changes.saving = put_interval(object, "saving_pct", scope, saving_pct, arm);
    changes.capacity = put_interval(object, "throughput_change_pct", scope, capacity_change, arm);
    changes.late = put_interval(object, "late_change_points", scope, late_change, arm);
    return changes;
}

struct interval trial_put_lead(json_t *object, const struct scope *scope)
{
    return put_interval(object, "governor_over_fixed_points", scope, over_fixed, ARM_GOVERNOR);
}

double trial_default_late_pct(const struct scope *scope)
{
    return interval_of(scope, lateness, ARM_DEFAULT).mean;
}

double trial_tpot_change_pct(const struct scope *scope, size_t arm)
{
    /* Of the means that the table shows. A mean of each round's ratio would rise with mere noise.
     */
    return 100 * (interval_of(scope, tpot_p50_s, arm).mean /
                      interval_of(scope, tpot_p50_s, ARM_DEFAULT).mean -
                  1);
}
