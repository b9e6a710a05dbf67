#include "site/green_spans.h"

#include <math.h>

#include "analysis/stats.h"
#include "base/clock.h"
#include "site/integrator.h"

/* Halfway to a missed reading: a shorter delay is jitter. */
#define LATE_FACTOR 1.5
enum { REFRESH_CHANGES = 10 };

double green_length_s(struct period period)
{
    return ns_to_s(period.to_utc_ns - period.from_utc_ns);
}

static bool inside(const struct site_reading *reading, struct period period)
{
    return reading->utc_ns >= period.from_utc_ns && reading->utc_ns <= period.to_utc_ns;
}

/* 0 if no two readings are near the period. */
static int64_t usual_interval_ns(const struct gauge *gauge, struct period period)
{
    AUTO(drop_memory) double *steps = xcalloc(gauge->count + 1, sizeof *steps);
    size_t count = 0;
    for (size_t i = 1; i < gauge->count; i++) {
        const struct site_reading *now = &gauge->readings[i];
        if (now->utc_ns > period.from_utc_ns && now[-1].utc_ns < period.to_utc_ns)
            steps[count++] = (double)(now->utc_ns - now[-1].utc_ns);
    }
    /* The lower of two middle ones, so that a gap is never taken for the interval. */
    return count ? (int64_t)stats_select(steps, count, (count - 1) / 2) : 0;
}

static void add_span(struct green_spans *spans, int64_t from_utc_ns, int64_t to_utc_ns,
                     double power_w)
{
    spans->items[spans->count++] = (struct green_span){from_utc_ns, to_utc_ns, power_w};
}

static void add_powers(struct green_spans *spans, const struct gauge *gauge, bool stamp_starts)
{
    for (size_t i = 0; i < gauge->count; i++) {
        const struct site_reading *now = &gauge->readings[i];
        bool alone = stamp_starts ? i + 1 == gauge->count : i == 0;
        int64_t length_ns = alone          ? spans->interval_ns
                            : stamp_starts ? now[1].utc_ns - now->utc_ns
                                           : now->utc_ns - now[-1].utc_ns;
        if ((double)length_ns > LATE_FACTOR * (double)spans->interval_ns)
            length_ns = spans->interval_ns;
        int64_t from_utc_ns = stamp_starts ? now->utc_ns : now->utc_ns - length_ns;
        add_span(spans, from_utc_ns, from_utc_ns + length_ns, now->value);
    }
}

static void take_rise(void *spans, const struct power_span *span)
{
    add_span(spans, span->from_utc_ns, span->to_utc_ns, span->from_w);
}

/* The integrator tells wraps from resets and leaps. Where there is none, the spans' energy is the
 * last reading less the first. */
static void add_rises(struct green_spans *spans, const struct gauge *gauge)
{
    struct integrator integrator = {
        .period = ALL_TIME, .take_span = take_rise, .context = spans, .sum.kind = gauge->kind};
    for (size_t i = 0; i < gauge->count; i++)
        integrator_add(&integrator, &gauge->readings[i]);
    integrator_finish(&integrator);
}

struct green_spans green_spans_make(const struct gauge *gauge, struct period core,
                                    bool stamp_starts)
{
    struct green_spans spans = {.items = xcalloc(gauge->count + 1, sizeof *spans.items),
                                .counter = gauge->kind == READING_ENERGY_J,
                                .interval_ns = usual_interval_ns(gauge, core)};
    if (!spans.interval_ns)
        spans.interval_ns = usual_interval_ns(gauge, ALL_TIME);
    if (spans.counter)
        add_rises(&spans, gauge);
    else if (spans.interval_ns)
        add_powers(&spans, gauge, stamp_starts);
    return spans;
}

void drop_green_spans(struct green_spans *spans)
{
    free(spans->items);
    *spans = (struct green_spans){0};
}

/* The place of the first span that ends after `utc_ns`. */
static size_t first_after(const struct green_spans *spans, int64_t utc_ns)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].to_utc_ns > utc_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

struct green_cover green_spans_cover(const struct green_spans *spans, struct period period)
{
    double period_s = green_length_s(period), energy_j = 0;
    int64_t covered_ns = 0;
    struct green_cover cover = {
        .mean_w = NAN, .interval_s = ns_to_s(spans->interval_ns), .counter = spans->counter};
    for (size_t i = first_after(spans, period.from_utc_ns);
         i < spans->count && spans->items[i].to_utc_ns <= period.to_utc_ns; i++) {
        const struct green_span *span = &spans->items[i];
        if (span->from_utc_ns < period.from_utc_ns)
            continue;
        if (!cover.readings)
            cover.span = (struct period){span->from_utc_ns, span->from_utc_ns};
        double length_s = ns_to_s(span->to_utc_ns - span->from_utc_ns);
        cover.longest_s = fmax(cover.longest_s, ns_to_s(span->to_utc_ns - cover.span.to_utc_ns));
        if (fabs(length_s - cover.interval_s) > (LATE_FACTOR - 1) * cover.interval_s)
            cover.uneven_share += length_s / period_s;
        cover.span.to_utc_ns = span->to_utc_ns;
        cover.readings++;
        covered_ns += span->to_utc_ns - span->from_utc_ns;
        energy_j += span->power_w * length_s;
    }
    if (!cover.readings)
        return cover;
    cover.readings += spans->counter;
    cover.mean_w = energy_j / ns_to_s(covered_ns);
    cover.coverage = ns_to_s(covered_ns) / period_s;
    cover.head_s = ns_to_s(cover.span.from_utc_ns - period.from_utc_ns);
    cover.tail_s = ns_to_s(period.to_utc_ns - cover.span.to_utc_ns);
    cover.lost_share =
        ns_to_s(cover.span.to_utc_ns - cover.span.from_utc_ns - covered_ns) / period_s;
    cover.bracketed = spans->items[0].from_utc_ns <= period.from_utc_ns &&
                      spans->items[spans->count - 1].to_utc_ns >= period.to_utc_ns;
    return cover;
}

double green_spans_mean_w(const struct green_spans *spans, struct period period)
{
    double energy_j = 0;
    int64_t reached_ns = period.from_utc_ns;
    for (size_t i = first_after(spans, reached_ns);
         i < spans->count && reached_ns < period.to_utc_ns; i++) {
        const struct green_span *span = &spans->items[i];
        if (span->from_utc_ns > reached_ns)
            return NAN;
        int64_t end_ns = span->to_utc_ns < period.to_utc_ns ? span->to_utc_ns : period.to_utc_ns;
        energy_j += span->power_w * ns_to_s(end_ns - reached_ns);
        reached_ns = end_ns;
    }
    return reached_ns == period.to_utc_ns ? energy_j / green_length_s(period) : NAN;
}

double green_counter_step_j(const struct gauge *gauge, struct period period)
{
    double smallest_j = INFINITY, named_j = 0;
    bool stood_still = false;
    for (size_t i = 1; i < gauge->count && gauge->kind == READING_ENERGY_J; i++) {
        const struct site_reading *now = &gauge->readings[i];
        double rise_j = now->value - now[-1].value;
        smallest_j = rise_j > 0 ? fmin(smallest_j, rise_j) : smallest_j;
        stood_still = stood_still || (rise_j == 0 && inside(now, period));
        named_j = fmax(named_j, now->resolution);
    }
    return fmax(named_j, stood_still && isfinite(smallest_j) ? smallest_j : 0);
}

double green_refresh_s(const struct gauge *gauge, struct period period)
{
    double shortest_s = INFINITY;
    size_t changes = 0, last = 0;
    for (size_t i = 1; i < gauge->count && gauge->kind == READING_POWER_W; i++) {
        const struct site_reading *now = &gauge->readings[i];
        if (!inside(now, period) || now->value == now[-1].value)
            continue;
        if (changes && i == last + 1)
            return 0;
        if (changes++)
            shortest_s = fmin(shortest_s, ns_to_s(now->utc_ns - gauge->readings[last].utc_ns));
        last = i;
    }
    return changes >= REFRESH_CHANGES ? shortest_s : 0;
}
