#include "sweep/advice_points.h"

#include <math.h>

#include "analysis/pareto.h"
#include "analysis/plateau.h"
#include "base/text.h"

static const char *glitch_quantity(const struct curve_point *point)
{
    return point->glitch.kind == GLITCH_POWER ? "power" : "performance";
}

/* Up to the most efficient point, speed saves energy too. Beyond the least EDP, it costs more
 * energy than it saves time. */
static const char *regime_of(const struct curve_point *point, const struct curve_point *efficient,
                             const struct curve_point *least_edp)
{
    if (!point_is_sound(point) || !efficient || !least_edp)
        return NULL;
    if (point->perf < efficient->perf)
        return point->power_w < efficient->power_w ? "improving" : "inefficient";
    bool beyond = point->perf > least_edp->perf || point->power_w > least_edp->power_w;
    return beyond ? "inefficient" : "balanced";
}

static void put_figures(json_t *entry, const struct comparison *comparison,
                        const struct curve_point *point)
{
    double power_w = boundary_power_w(&comparison->boundary, point->power_w);
    double efficiency = point->perf / power_w;
    /* One quantile serves all three intervals. */
    double t = point_ci95(point, 1);
    json_object_set(entry, "setting", point->setting);
    json_put_number(entry, "requested_mhz",
                    setting_knob_value(point->setting, curve_clock(comparison->curve)));
    json_put_number(entry, "achieved_mhz", point->achieved_mhz);
    json_put_integer(entry, "repeats", (int64_t)point->repeats);
    json_put_number(entry, "perf", point->perf);
    json_put_number(entry, "ci95", t * sqrt(point->perf_variance));
    json_put_number(entry, "power_w", power_w);
    json_put_number(entry, "power_ci95_w",
                    t * sqrt(point->power_variance) * comparison->boundary.factor);
    json_put_number(entry, "measured_power_w", point->power_w);
    json_put_number(entry, "efficiency", efficiency);
    json_put_number(entry, "efficiency_ci95",
                    t * efficiency *
                        sqrt(comparison_variance(comparison, point, OBJECTIVE_EFFICIENCY)));
    json_put_number(entry, "gain_pct",
                    comparison_gain_pct(comparison, point, OBJECTIVE_EFFICIENCY));
    json_put_number(entry, "perf_loss_pct", comparison_loss_pct(comparison, point));
}

void advice_put_points(json_t *answer, const struct comparison *comparison)
{
    const struct curve *curve = comparison->curve;
    AUTO(drop_memory) double *perf = xcalloc(curve->count, sizeof *perf);
    AUTO(drop_memory) double *scores = xcalloc(curve->count, sizeof *scores);
    AUTO(drop_memory) bool *on_front = xcalloc(curve->count, sizeof *on_front);
    for (size_t i = 0; i < curve->count; i++) {
        perf[i] = point_is_sound(&curve->items[i]) ? curve->items[i].perf : NAN;
        scores[i] = comparison_score(comparison, &curve->items[i], OBJECTIVE_EFFICIENCY);
    }
    pareto_mark(perf, scores, curve->count, on_front);
    const struct curve_point *efficient = comparison_best(comparison, OBJECTIVE_EFFICIENCY, NAN);
    const struct curve_point *least_edp = comparison_best(comparison, OBJECTIVE_EDP, NAN);

    json_t *entries = json_put_array(answer, "points");
    for (size_t i = 0; i < curve->count; i++) {
        const struct curve_point *point = &curve->items[i];
        json_t *entry = json_append_object(entries);
        put_figures(entry, comparison, point);
        json_put_bool(entry, "pareto", on_front[i]);
        json_put_text(entry, "regime", regime_of(point, efficient, least_edp));
        json_put_bool(entry, "plateau", point->plateau);
        json_put_bool(entry, "glitch", point->glitch.kind != GLITCH_NONE);
    }
}

static void warn_of_short_clocks(const struct curve *curve, struct strlist *warnings)
{
    const struct curve_point *worst = NULL;
    double worst_share = 1;
    size_t count = 0;
    for (size_t i = 0; i < curve->count; i++) {
        const struct curve_point *point = &curve->items[i];
        double asked_mhz = setting_knob_value(point->setting, curve_clock(curve));
        if (!clock_fell_short(asked_mhz, point->achieved_mhz))
            continue;
        count++;
        if (point->achieved_mhz / asked_mhz < worst_share) {
            worst_share = point->achieved_mhz / asked_mhz;
            worst = point;
        }
    }
    if (!worst)
        return;
    AUTO(drop_memory) char *words = setting_words(worst->setting);
    strlist_adopt(warnings, xformat("%zu setting%s did not reach the clock asked for: %s ran at "
                                    "%.0f MHz",
                                    count, plural(count), words, worst->achieved_mhz));
}

void advice_warn_of_points(const struct curve *curve, struct strlist *warnings)
{
    strlist_add_all(warnings, &curve->warnings);
    for (size_t i = 0; i < curve->count; i++) {
        const struct curve_point *point = &curve->items[i];
        if (point->glitch.kind == GLITCH_NONE)
            continue;
        AUTO(drop_memory) char *words = setting_words(point->setting);
        strlist_adopt(warnings,
                      xformat("%s looks like a glitch and is not recommended: its %s is %+.1f %% "
                              "off its neighbours; measure it again",
                              words, glitch_quantity(point), point->glitch.off_pct));
    }
    warn_of_short_clocks(curve, warnings);
}

void advice_warn_of_edge(const struct curve *curve, const json_t *setting, struct strlist *warnings)
{
    for (size_t k = 0; k < KNOB_COUNT; k++) {
        double chosen = setting_knob_value(setting, &knobs[k]);
        bool lower = false;
        bool higher = false;
        for (size_t i = 0; i < curve->count; i++) {
            double value = setting_knob_value(curve->items[i].setting, &knobs[k]);
            lower |= value < chosen;
            higher |= value > chosen;
        }
        if (knobs[k].kind != KNOB_IS_SWITCH && higher && !lower)
            strlist_adopt(warnings, xformat("%g %s is the lowest %s that was tried; a lower one "
                                            "may be better, if the device offers it",
                                            chosen, knobs[k].unit, knobs[k].name));
    }
}
