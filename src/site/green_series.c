#include "site/green_series.h"

#include <math.h>

#include "base/clock.h"
#include "output/table.h"

enum { WINDOW_STEPS = 2000, CHART_STEPS = 1500 };

static bool contains(struct period period, const struct green_span *span)
{
    return span->from_utc_ns >= period.from_utc_ns && span->to_utc_ns <= period.to_utc_ns;
}

struct green_spans green_series(const struct green_metering *metering)
{
    const struct green_spans *slowest = &metering->channels[0].spans;
    for (size_t i = 1; i < metering->channel_count; i++)
        if (metering->channels[i].spans.interval_ns > slowest->interval_ns)
            slowest = &metering->channels[i].spans;
    struct green_spans series = {.interval_ns = slowest->interval_ns};
    AUTO(drop_memory) double *channel_w = xcalloc(metering->channel_count, sizeof *channel_w);
    for (size_t i = 0; i < slowest->count; i++) {
        struct green_span span = slowest->items[i];
        struct period period = {span.from_utc_ns, span.to_utc_ns};
        if (span.to_utc_ns <= metering->extent.from_utc_ns ||
            span.from_utc_ns >= metering->extent.to_utc_ns)
            continue;
        for (size_t k = 0; k < metering->channel_count; k++)
            channel_w[k] = green_spans_mean_w(&metering->channels[k].spans, period);
        span.power_w = green_power_from(metering, channel_w).total_w;
        if (!isnan(span.power_w))
            *APPEND(series.items, series.count) = span;
    }
    return series;
}

struct green_windows green_windows_find(const struct green_spans *series, struct period core)
{
    struct green_windows found = {.lowest_w = NAN, .highest_w = NAN};
    int64_t core_ns = core.to_utc_ns - core.from_utc_ns;
    int64_t length_ns = llround(green_window_s(green_length_s(core)) * 1e9);
    /* Where the middle 80 % is too short, there is one window, which overhangs it equally. */
    int64_t play_ns = core_ns / 10 * 8 - length_ns;
    int64_t first_ns = core.from_utc_ns + core_ns / 10 + (play_ns < 0 ? play_ns / 2 : 0);
    for (int step = 0; step <= (play_ns > 0 ? WINDOW_STEPS : 0); step++) {
        int64_t from_utc_ns = first_ns + play_ns / WINDOW_STEPS * step;
        struct period window = {from_utc_ns, from_utc_ns + length_ns};
        double mean_w = green_spans_mean_w(series, window);
        if (isnan(mean_w))
            mean_w = green_spans_cover(series, window).coverage >= 0.9
                         ? green_spans_cover(series, window).mean_w
                         : NAN;
        if (mean_w < found.lowest_w || isnan(found.lowest_w)) {
            found.lowest_w = mean_w;
            found.lowest = window;
        }
        found.highest_w = fmax(found.highest_w, mean_w);
    }
    return found;
}

json_t *green_series_json(const struct green_spans *series)
{
    const struct green_span *items = series->items;
    int64_t start_ns = series->count ? items[0].from_utc_ns : 0;
    int64_t step_ns = series->count > CHART_STEPS
                          ? (items[series->count - 1].to_utc_ns - start_ns) / CHART_STEPS
                          : 0;
    json_t *trace = json_object();
    json_put_time(trace, "from", start_ns);
    json_t *spans = json_put_array(trace, "spans");
    for (size_t i = 0; i < series->count;) {
        int64_t from_ns = items[i].from_utc_ns;
        double energy_j = 0, length_s = 0;
        do {
            double span_s = ns_to_s(items[i].to_utc_ns - items[i].from_utc_ns);
            energy_j += items[i].power_w * span_s;
            length_s += span_s;
        } while (++i < series->count && items[i].from_utc_ns - from_ns < step_ns);
        json_array_append_new(spans, json_pack("[ffo]", ns_to_s(from_ns - start_ns),
                                               ns_to_s(items[i - 1].to_utc_ns - start_ns),
                                               json_measured(energy_j / length_s)));
    }
    return trace;
}

void green_series_csv(const struct green_metering *metering, const struct green_spans *series,
                      struct text *out)
{
    text_add(out, "from,to,phase,power_w\n");
    for (size_t i = 0; i < series->count; i++) {
        const struct green_span *span = &series->items[i];
        if (i && span[-1].to_utc_ns < span->from_utc_ns)
            text_format(out, "%s,%s,gap,\n", time_format(span[-1].to_utc_ns).text,
                        time_format(span->from_utc_ns).text);
        const char *phase = contains(metering->phases[PHASE_CORE].period, span) ? "core"
                            : contains(metering->extent, span)                  ? "run"
                                                                                : "edge";
        text_format(out, "%s,%s,%s,%.3f\n", time_format(span->from_utc_ns).text,
                    time_format(span->to_utc_ns).text, phase, span->power_w);
    }
}

static void add_readings(const struct gauge *gauge, size_t meter, struct period period,
                         struct text *out)
{
    for (size_t i = 0; i < gauge->count; i++) {
        const struct site_reading *reading = &gauge->readings[i];
        if ((i + 1 < gauge->count && reading[1].utc_ns <= period.from_utc_ns) ||
            (i && reading[-1].utc_ns >= period.to_utc_ns))
            continue;
        text_format(out, "%s,%zu,", time_format(reading->utc_ns).text, meter);
        csv_add_text(out, gauge->channel);
        text_format(out, ",%.15g,%s\n", reading->value,
                    gauge->kind == READING_ENERGY_J ? "J" : "W");
    }
}

void green_readings_csv(const struct green_metering *metering, struct text *out)
{
    text_add(out, "time,meter,channel,value,unit\n");
    for (size_t i = 0; i < metering->channel_count; i++) {
        const struct green_channel *channel = &metering->channels[i];
        size_t meter = (size_t)(channel->meter - metering->submission->meters);
        add_readings(channel->gauge, meter, metering->extent, out);
        if (channel->idle_gauge)
            add_readings(channel->idle_gauge, meter, metering->phases[PHASE_IDLE].period, out);
    }
}
