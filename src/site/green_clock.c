#include "site/green_clock.h"

#include <math.h>

#include "base/clock.h"
#include "site/green_source.h"

#define STANDS_OUT 1.05
#define OTHER_LOAD 1.2 /* more than two runs of HPL differ, less than HPL adds to idling */
#define WELL_COVERED 0.9
#define ZONE_STEP_NS (30 * NS_PER_MIN)
enum { ZONE_STEPS = 28 };

struct elsewhere {
    double mean_w; /* NaN if there is no such time */
    int64_t shift_ns;
};

/* The highest load of the core phase's length that another zone would have picked. */
static struct elsewhere look_around(const struct green_meter *meter, const char *workspace,
                                    const char *channel, struct period core)
{
    struct elsewhere best = {.mean_w = NAN};
    struct period day = green_widen(core, ZONE_STEPS * ZONE_STEP_NS);
    AUTO(drop_strlist) struct strlist channels = {0};
    AUTO(drop_gauges) struct gauges gauges = {0};
    struct error ignored;
    strlist_add(&channels, channel);
    /* The one channel is enough, but that of a long table is no column to ask for. */
    if (green_source_read(meter, meter->file, workspace, &channels, day, &gauges, &ignored) < 0 &&
        green_source_read(meter, meter->file, workspace, &meter->columns, day, &gauges, &ignored) <
            0)
        return best;
    const struct gauge *gauge = gauges_best(&gauges, channel, day);
    if (!gauge)
        return best;
    AUTO(drop_green_spans) struct green_spans spans =
        green_spans_make(gauge, day, meter->stamp_starts);
    for (int step = -ZONE_STEPS; step <= ZONE_STEPS; step++) {
        int64_t shift_ns = step * ZONE_STEP_NS;
        struct green_cover cover = green_spans_cover(
            &spans, (struct period){core.from_utc_ns + shift_ns, core.to_utc_ns + shift_ns});
        if (step && cover.coverage >= WELL_COVERED && !(cover.mean_w <= best.mean_w))
            best = (struct elsewhere){cover.mean_w, shift_ns};
    }
    return best;
}

int green_clock_check(const struct green_meter *meter, const char *workspace, const char *channel,
                      const struct green_spans *spans, const struct green_core *core,
                      struct strlist *warnings, struct error *err)
{
    struct period phase = core->period, wide = green_widen(phase, GREEN_SURROUNDINGS_NS);
    struct green_cover here = green_spans_cover(spans, phase);
    double before_w =
        green_spans_cover(spans, (struct period){wide.from_utc_ns, phase.from_utc_ns}).mean_w;
    double after_w =
        green_spans_cover(spans, (struct period){phase.to_utc_ns, wide.to_utc_ns}).mean_w;
    if (here.coverage >= WELL_COVERED && !(here.mean_w <= STANDS_OUT * fmax(before_w, after_w)))
        return 0;
    struct elsewhere other = look_around(meter, workspace, channel, phase);
    if (isnan(other.mean_w) || other.mean_w <= OTHER_LOAD * here.mean_w) {
        bool computes = !meter->part || meter->part->facts.compute;
        if (computes && here.mean_w <= STANDS_OUT * fmin(before_w, after_w))
            strlist_adopt(warnings, xformat("%s draws no more in the core phase than before and "
                                            "after it: check the clocks and the time zone",
                                            channel));
        return 0;
    }
    AUTO(drop_memory) char *seen =
        here.readings ? xformat("%.0f W", here.mean_w) : xstrdup("no reading");
    error_set(err, ERR_INPUT,
              "%s has %s in the core phase, which starts at %s, but %.0f W %g h %s: a time zone "
              "looks wrong",
              channel, seen, time_format(phase.from_utc_ns).text, other.mean_w,
              fabs(ns_to_s(other.shift_ns)) / 3600, other.shift_ns > 0 ? "later" : "earlier");
    if (!core->zoned || !here.readings)
        return error_hint(err, "check \"timezone\", \"hpl_timezone\" and the meter's own "
                               "\"timezone\"; if they are right, give \"core\" with an offset such "
                               "as +02:00 after each time");
    strlist_add(warnings, err->message);
    return 0;
}
