#include "site/gauge.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "site/gauge_doubt.h"
#include "site/gauge_keeper.h"
#include "site/gauge_scan.h"

struct kept_gauge {
    struct gauge gauge;
    struct period period;
    size_t after; /* readings past the period's end */
};

void drop_gauges(struct gauges *gauges)
{
    for (size_t i = 0; i < gauges->count; i++) {
        free(gauges->items[i].channel);
        free(gauges->items[i].readings);
    }
    free(gauges->items);
    drop_strlist(&gauges->notes);
    *gauges = (struct gauges){0};
}

void gauge_keeper_finish(struct gauge_keeper *keeper, struct gauges *out)
{
    for (size_t i = 0; i < keeper->count; i++) {
        *APPEND(out->items, out->count) = keeper->items[i]->gauge;
        free(keeper->items[i]);
    }
    free(TAKE(keeper->items));
    keeper->count = 0;
}

void drop_gauge_keeper(struct gauge_keeper *keeper)
{
    AUTO(drop_gauges) struct gauges unwanted = {0};
    gauge_keeper_finish(keeper, &unwanted);
}

void *gauge_keeper_begin(void *context, const char *channel, enum reading_kind kind)
{
    struct gauge_keeper *keeper = context;
    struct kept_gauge *kept = xcalloc(1, sizeof *kept);
    *kept = (struct kept_gauge){{.channel = xstrdup(channel), .kind = kind}, keeper->period, 0};
    *APPEND(keeper->items, keeper->count) = kept;
    return kept;
}

void gauge_keeper_take(void *series, const struct site_reading *reading)
{
    struct kept_gauge *kept = series;
    struct gauge *gauge = &kept->gauge;
    if (reading->utc_ns > kept->period.to_utc_ns && kept->after++ >= INTEGRATOR_MARGIN)
        return;
    if (reading->utc_ns < kept->period.from_utc_ns && gauge->count == INTEGRATOR_MARGIN) {
        memmove(gauge->readings, gauge->readings + 1, (gauge->count - 1) * sizeof *reading);
        gauge->readings[gauge->count - 1] = *reading;
    } else {
        *APPEND(gauge->readings, gauge->count) = *reading;
    }
}

int gauges_from_file(const struct gauge_file *file, struct period period, struct gauges *out,
                     struct error *err)
{
    for (bool sort = false;; sort = true) {
        AUTO(drop_gauge_keeper) struct gauge_keeper keeper = {.period = period};
        struct recording_visitor visitor = {gauge_keeper_begin, gauge_keeper_take, &keeper};
        int status = gauge_file_scan(file, sort, &visitor, &out->device_only, &out->notes, err);
        if (status == 0)
            gauge_keeper_finish(&keeper, out);
        if (status != GAUGE_UNSORTED)
            return status;
    }
}

size_t gauge_first_from(const struct gauge *gauge, int64_t utc_ns)
{
    size_t first = 0;
    for (size_t end = gauge->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (gauge->readings[middle].utc_ns < utc_ns)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static struct integral integrate(const struct gauge *gauge, struct period period)
{
    size_t first = gauge_first_from(gauge, period.from_utc_ns);
    struct integrator integrator = {.period = period, .sum.kind = gauge->kind};
    size_t after = 0;
    for (size_t i = first > INTEGRATOR_MARGIN ? first - INTEGRATOR_MARGIN : 0;
         i < gauge->count && after < INTEGRATOR_MARGIN; i++) {
        integrator_add(&integrator, &gauge->readings[i]);
        after += gauge->readings[i].utc_ns > period.to_utc_ns;
    }
    return integrator_finish(&integrator);
}

struct gauge_account gauge_account(const struct gauge *gauge, struct period period)
{
    struct integral sum = integrate(gauge, period);
    struct gauge_account account = {NAN, NAN, 0, sum.step_j, sum.resets, sum.wraps};
    if (!sum.covered_ns)
        return account;
    int64_t from_ns = period.from_utc_ns == INT64_MIN ? sum.extent.from_utc_ns : period.from_utc_ns;
    int64_t to_ns = period.to_utc_ns == INT64_MAX ? sum.extent.to_utc_ns : period.to_utc_ns;
    account.energy_j = sum.energy_j;
    account.mean_power_w = integral_mean_w(&sum);
    account.coverage = (double)sum.covered_ns / (double)(to_ns - from_ns);
    return account;
}

const struct gauge *gauges_find(const struct gauges *gauges, const char *channel,
                                enum reading_kind kind)
{
    for (size_t i = 0; i < gauges->count; i++)
        if (gauges->items[i].kind == kind && str_equal(gauges->items[i].channel, channel))
            return &gauges->items[i];
    return NULL;
}

bool gauges_counters_serve(const struct gauges *gauges, const struct strlist *channels,
                           struct period period)
{
    struct integral sum = {.kind = READING_ENERGY_J};
    for (size_t i = 0; i < channels->count; i++) {
        const struct gauge *counter = gauges_find(gauges, channels->items[i], READING_ENERGY_J);
        const struct gauge *power = gauges_find(gauges, channels->items[i], READING_POWER_W);
        if (!counter)
            return false;
        struct integral by_counter = integrate(counter, period);
        struct integral by_power = power ? integrate(power, period) : (struct integral){0};
        double step_j = fmax(by_counter.step_j, 0);
        bool stuck = by_counter.energy_j == 0 && by_power.energy_j > step_j;
        if (stuck || !integral_covers_as_much(&by_counter, &by_power))
            return false;
        sum.energy_j += by_counter.energy_j;
        sum.covered_ns = by_counter.covered_ns;
        sum.step_j = hypot(sum.step_j, step_j);
    }
    return sum.covered_ns && !integral_is_coarse(&sum);
}

const struct gauge *gauges_best(const struct gauges *gauges, const char *channel,
                                struct period period)
{
    const struct gauge *power = gauges_find(gauges, channel, READING_POWER_W);
    const struct gauge *counter = gauges_find(gauges, channel, READING_ENERGY_J);
    if (!power || !counter)
        return power ? power : counter;
    struct integral by_counter = integrate(counter, period), by_power = integrate(power, period);
    return integral_counter_wins(&by_counter, &by_power) ? counter : power;
}

void gauges_warn(const struct gauges *gauges, struct period period, struct strlist *warnings)
{
    AUTO(drop_memory) struct channel_integral *channels = NULL;
    size_t count = 0;
    for (size_t i = 0; i < gauges->count; i++) {
        const struct gauge *gauge = &gauges->items[i];
        if (gauges_best(gauges, gauge->channel, period) == gauge)
            *APPEND(channels, count) =
                (struct channel_integral){gauge->channel, integrate(gauge, period)};
    }
    for (size_t i = 0; i < count && gauges->steps_pooled; i++)
        channels[i].integral.step_j = NAN;
    doubt_channels(channels, count, gauges->device_only, warnings);
}
