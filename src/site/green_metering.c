#include "site/green_metering.h"
#include "site/gauge_trace.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/suggest.h"
#include "base/text.h"
#include "site/green_clock.h"
#include "site/green_source.h"

struct loading {
    struct green_metering *metering;
    const struct green_core *core;
    const char *workspace;
    struct strlist *warnings;
};

static int check_scale(const struct green_meter *meter, const struct strlist *names,
                       struct error *err)
{
    const char *column;
    json_t *factor;
    json_object_foreach (meter->scale, column, factor)
        if (!str_equal(column, "comment") && !strlist_has(names, column)) {
            error_unknown(err, "column", column, names);
            return error_wrap(err, "scale");
        }
    return 0;
}

static double scale_of(const struct green_meter *meter, const char *channel)
{
    json_t *factor =
        json_is_object(meter->scale) ? json_object_get(meter->scale, channel) : meter->scale;
    return json_is_number(factor) ? json_number_value(factor) : 1;
}

static int error_no_reading(const char *channel, struct period core, struct error *err)
{
    error_set(err, ERR_INPUT, "%s has no whole reading inside the core phase, %s to %s", channel,
              time_format(core.from_utc_ns).text, time_format(core.to_utc_ns).text);
    return error_hint(err, "check \"timezone\"; a meter that was dead needs an estimate, or a twin "
                           "that stands in for it with \"scale\"");
}

static int add_channels(const struct loading *loading, const struct green_meter *meter,
                        const struct green_feeds *feeds, const struct gauges *gauges,
                        struct error *err)
{
    struct green_metering *metering = loading->metering;
    struct period core = loading->core->period;
    AUTO(drop_strlist) struct strlist names = {0};
    for (size_t i = 0; i < gauges->count && meter->file; i++)
        strlist_add_new(&names, gauges->items[i].channel);
    if (!meter->file)
        strlist_add_all(&names, &feeds->channels);
    if (!names.count)
        return error_no_reading("it", core, err);
    size_t first = metering->channel_count;
    /* Level 3 needs counters. For the others, power readings are the finer of the two. */
    bool by_counters = metering->submission->level == GREEN_TOP_LEVEL &&
                       gauges_counters_serve(gauges, &names, core);
    for (size_t i = 0; i < names.count; i++) {
        const struct gauge *counter = gauges_find(gauges, names.items[i], READING_ENERGY_J);
        const struct gauge *gauge =
            by_counters ? counter : gauges_best(gauges, names.items[i], core);
        if (!gauge)
            return error_no_reading(names.items[i], core, err);
        *APPEND(metering->channels, metering->channel_count) = (struct green_channel){
            .meter = meter,
            .gauge = gauge,
            .spans = green_spans_make(gauge, core, meter->stamp_starts),
            .steps_pooled = by_counters,
            .counter_unused = counter && gauge != counter,
            .scale = scale_of(meter, names.items[i]),
            .group = first + (feeds->groups ? feeds->groups[i] : i),
            .device = gauges->device_only || channel_names_device(names.items[i]) ||
                      meter->spec.position == POSITION_DEVICE,
        };
    }
    return check_scale(meter, &names, err);
}

static void cover(struct green_metering *metering, size_t first, enum green_phase phase)
{
    for (size_t i = first; i < metering->channel_count; i++) {
        struct green_channel *channel = &metering->channels[i];
        channel->covers[phase] =
            metering->phases[phase].given && phase != PHASE_IDLE
                ? green_spans_cover(&channel->spans, metering->phases[phase].period)
                : (struct green_cover){.mean_w = NAN};
    }
}

/* In the core phase, or else in whatever readings lie nearest to it. */
static double weight_w(const struct green_channel *channel)
{
    if (channel->covers[PHASE_CORE].readings)
        return channel->covers[PHASE_CORE].mean_w;
    return channel->spans.count ? channel->spans.items[0].power_w : 0;
}

/* Of the channels from `first` on, which are one meter's. */
static int check_core(const struct loading *loading, size_t first, struct error *err)
{
    const struct green_metering *metering = loading->metering;
    const struct green_channel *heaviest = &metering->channels[first];
    for (size_t i = first; i < metering->channel_count; i++) {
        const struct green_channel *channel = &metering->channels[i];
        int livelier = (channel->covers[PHASE_CORE].readings > 0) -
                       (heaviest->covers[PHASE_CORE].readings > 0);
        if (livelier > 0 || (!livelier && weight_w(channel) > weight_w(heaviest)))
            heaviest = channel;
    }
    if (green_clock_check(heaviest->meter, loading->workspace, heaviest->gauge->channel,
                          &heaviest->spans, loading->core, loading->warnings, err) < 0)
        return -1;
    for (size_t i = first; i < metering->channel_count; i++) {
        const struct green_channel *channel = &metering->channels[i];
        if (!channel->covers[PHASE_CORE].readings)
            return error_no_reading(channel->gauge->channel, loading->core->period, err);
        if (channel->covers[PHASE_CORE].mean_w < 0) {
            error_set(err, ERR_INPUT, "%s shows a negative power", channel->gauge->channel);
            return error_hint(err, "nothing may be subtracted: pick the meters with \"columns\"");
        }
    }
    return 0;
}

static int add_idle(const struct loading *loading, const struct green_feeds *feeds, size_t first,
                    struct gauges *gauges, struct error *err)
{
    struct green_metering *metering = loading->metering;
    const struct green_meter *meter = metering->channels[first].meter;
    struct period idle = metering->phases[PHASE_IDLE].period;
    if (green_source_read(meter, meter->idle_file ? meter->idle_file : meter->file,
                          loading->workspace, &feeds->channels, idle, gauges, err) < 0)
        return error_wrap(err, "idle");
    for (size_t i = first; i < metering->channel_count; i++) {
        struct green_channel *channel = &metering->channels[i];
        channel->idle_gauge = gauges_best(gauges, channel->gauge->channel, idle);
        if (!channel->idle_gauge)
            continue;
        AUTO(drop_green_spans) struct green_spans spans =
            green_spans_make(channel->idle_gauge, idle, meter->stamp_starts);
        channel->covers[PHASE_IDLE] = green_spans_cover(&spans, idle);
    }
    return 0;
}

static int add_meter(const struct loading *loading, size_t index, struct error *err)
{
    struct green_metering *metering = loading->metering;
    const struct green_meter *meter = &metering->submission->meters[index];
    struct gauges *gauges = &metering->gauges[2 * index];
    size_t first = metering->channel_count;
    AUTO(drop_green_feeds) struct green_feeds feeds = {0};
    if (green_source_feeds(meter, loading->workspace, loading->core->period.from_utc_ns, &feeds,
                           loading->warnings, err) < 0 ||
        green_source_read(meter, meter->file, loading->workspace, &feeds.channels,
                          green_widen(metering->extent, GREEN_SURROUNDINGS_NS), gauges, err) < 0 ||
        add_channels(loading, meter, &feeds, gauges, err) < 0)
        return -1;
    for (enum green_phase phase = 0; phase < PHASE_COUNT; phase++)
        cover(metering, first, phase);
    if (check_core(loading, first, err) < 0)
        return -1;
    return metering->phases[PHASE_IDLE].given ? add_idle(loading, &feeds, first, gauges + 1, err)
                                              : 0;
}

/* Whether `inner` is the recorded channel `outer`, or a part of it. */
static bool within(const char *inner, const char *outer)
{
    return str_starts(inner, outer) && (!inner[strlen(outer)] || inner[strlen(outer)] == '/');
}

static bool same_rows(const struct green_meter *a, const struct green_meter *b)
{
    AUTO(drop_memory) char *where_a = strlist_join(&a->where, "\n");
    AUTO(drop_memory) char *where_b = strlist_join(&b->where, "\n");
    return green_same_file(a->file, b->file) && str_equal(where_a, where_b);
}

static int check_once(const struct green_metering *metering, struct error *err)
{
    for (size_t i = 0; i < metering->channel_count; i++) {
        for (size_t k = 0; k < i; k++) {
            const struct green_meter *one = metering->channels[i].meter;
            const struct green_meter *other = metering->channels[k].meter;
            const char *a = metering->channels[i].gauge->channel;
            const char *b = metering->channels[k].gauge->channel;
            if (!(one->file || other->file ? str_equal(a, b) && same_rows(one, other)
                                           : within(a, b) || within(b, a)))
                continue;
            error_set(err, ERR_INPUT, "%s would be counted twice", within(a, b) ? a : b);
            return error_hint(err, "give each meter its own \"columns\" or \"recorded\" channels");
        }
    }
    return 0;
}

static int check_node_set(const struct green_submission *submission, const struct green_part *set,
                          struct error *err)
{
    size_t meters = 0, by_nodes = 0, nodes = 0;
    for (size_t i = 0; i < submission->meter_count; i++) {
        const struct green_meter *meter = &submission->meters[i];
        if (meter->part && meter->part != set)
            continue;
        meters++;
        by_nodes += meter->part && meter->nodes.count;
        nodes += meter->nodes.count;
    }
    if (!meters) {
        error_set(err, ERR_INPUT, "no meter covers '%s'", set->facts.name);
        return error_hint(err, "add one with \"covers\": \"%s\"", set->facts.name);
    }
    if (by_nodes == meters && (int64_t)nodes != set->facts.measured) {
        error_set(err, ERR_INPUT,
                  "\"measured\" of '%s' is %" PRId64 ", but its meters have %zu "
                  "\"nodes\"",
                  set->facts.name, set->facts.measured, nodes);
        return error_hint(err, "make them agree");
    }
    return 0;
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void find_window(struct green_metering *metering)
{
    struct period core = metering->phases[PHASE_CORE].period;
    struct period middle = green_widen(core, (core.from_utc_ns - core.to_utc_ns) / 10);
    bool whole = true;
    for (size_t i = 0; i < metering->channel_count; i++) {
        const struct green_channel *channel = &metering->channels[i];
        const struct green_cover *seen = &channel->covers[PHASE_CORE];
        whole = whole && green_reaches_ends(seen);
        middle.from_utc_ns = later(middle.from_utc_ns, seen->span.from_utc_ns);
        middle.to_utc_ns = earlier(middle.to_utc_ns, seen->span.to_utc_ns);
    }
    if (whole || middle.from_utc_ns >= middle.to_utc_ns)
        return;
    metering->phases[PHASE_WINDOW] = (struct green_time){.given = true, .period = middle};
    cover(metering, 0, PHASE_WINDOW);
    metering->phases[PHASE_WINDOW].given = !isnan(green_power_in(metering, PHASE_WINDOW).total_w);
}

int green_metering_load(const struct green_submission *submission, const struct green_core *core,
                        const char *workspace, struct green_metering *out, struct strlist *warnings,
                        struct error *err)
{
    *out = (struct green_metering){
        .submission = submission,
        .phases = {{.given = true, .period = core->period},
                   submission->run,
                   submission->idle,
                   submission->window},
        .extent = core->period,
        .gauges = xcalloc(2 * submission->meter_count, sizeof *out->gauges),
    };
    for (enum green_phase phase = 0; phase < PHASE_COUNT; phase++) {
        struct period period = out->phases[phase].period;
        if (out->phases[phase].given && phase != PHASE_IDLE)
            out->extent = (struct period){earlier(out->extent.from_utc_ns, period.from_utc_ns),
                                          later(out->extent.to_utc_ns, period.to_utc_ns)};
    }
    for (size_t i = 0; i < submission->part_count; i++) {
        const struct green_part_facts *part = &submission->parts[i].facts;
        if ((part->compute || part->measured < part->total) && part->method == METHOD_MEASURED &&
            check_node_set(submission, &submission->parts[i], err) < 0)
            return -1;
    }
    struct loading loading = {out, core, workspace, warnings};
    for (size_t i = 0; i < submission->meter_count; i++)
        if (add_meter(&loading, i, err) < 0)
            return error_wrap(err, "meters[%zu]", i);
    if (submission->rules == RULES_2014 && !submission->window.given)
        find_window(out);
    out->rated = out->phases[PHASE_WINDOW].given ? PHASE_WINDOW : PHASE_CORE;
    if (!(green_power_in(out, out->rated).measured_w > 0)) {
        error_set(err, ERR_INPUT, "the meters show no power in the %s",
                  out->rated == PHASE_CORE ? "core phase" : "window");
        return error_hint(err, "check the times and each meter's \"unit\"; a counter may be too "
                               "coarse for so short a time");
    }
    return check_once(out, err);
}

void drop_green_metering(struct green_metering *metering)
{
    for (size_t i = 0; metering->gauges && i < 2 * metering->submission->meter_count; i++)
        drop_gauges(&metering->gauges[i]);
    for (size_t i = 0; i < metering->channel_count; i++)
        drop_green_spans(&metering->channels[i].spans);
    free(metering->gauges);
    free(metering->channels);
    *metering = (struct green_metering){0};
}

double green_efficiency(const struct green_meter *meter, double load_w)
{
    const struct green_load_point *curve = meter->curve;
    if (!meter->curve_count)
        return 1;
    size_t above = 0;
    while (above < meter->curve_count && curve[above].load_w < load_w)
        above++;
    if (!above || above == meter->curve_count)
        return curve[above ? above - 1 : 0].efficiency_pct / 100;
    struct green_load_point low = curve[above - 1], high = curve[above];
    double share = (load_w - low.load_w) / (high.load_w - low.load_w);
    return (low.efficiency_pct + share * (high.efficiency_pct - low.efficiency_pct)) / 100;
}

double green_unit_scale(const struct green_channel *channel)
{
    double thousands = log10(channel->scale) / 3;
    return fabs(thousands - round(thousands)) < 1e-9 ? channel->scale : 1;
}

struct green_power green_power_from(const struct green_metering *metering, const double *channel_w)
{
    struct green_power power = {0};
    for (size_t i = 0; i < metering->channel_count;) {
        const struct green_meter *meter = metering->channels[i].meter;
        double shown_w = 0;
        for (; i < metering->channel_count && metering->channels[i].meter == meter; i++)
            shown_w += metering->channels[i].scale * channel_w[i];
        double drawn_w = shown_w / green_efficiency(meter, shown_w);
        const struct green_part_facts *part = meter->part ? &meter->part->facts : NULL;
        power.measured_w += shown_w;
        power.loss_w += drawn_w - shown_w;
        power.extrapolated_w +=
            drawn_w * (part ? (double)(part->total - part->measured) / (double)part->measured : 0);
    }
    for (size_t i = 0; i < metering->submission->part_count; i++)
        if (!isnan(metering->submission->parts[i].power_w))
            power.estimated_w += metering->submission->parts[i].power_w;
    power.total_w = power.measured_w + power.loss_w + power.extrapolated_w + power.estimated_w;
    return power;
}

struct green_power green_power_in(const struct green_metering *metering, enum green_phase phase)
{
    AUTO(drop_memory) double *channel_w = xcalloc(metering->channel_count, sizeof *channel_w);
    for (size_t i = 0; i < metering->channel_count; i++)
        channel_w[i] = metering->channels[i].covers[phase].mean_w;
    return green_power_from(metering, channel_w);
}
