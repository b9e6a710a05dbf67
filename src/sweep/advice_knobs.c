#include "sweep/advice_knobs.h"

#include <math.h>

#include "sweep/advice_line.h"

/* The most efficient point that uses this knob, while the others are left alone or at the top of
 * several values. A knob's only value may well be a tight one. */
static const struct curve_point *best_alone(const struct comparison *comparison,
                                            const struct knob *knob)
{
    const struct curve *curve = comparison->curve;
    double tops[KNOB_COUNT] = {0};
    for (size_t k = 0; k < KNOB_COUNT; k++) {
        double lowest = INFINITY;
        for (size_t i = 0; i < curve->count; i++) {
            double value = setting_knob_value(curve->items[i].setting, &knobs[k]);
            tops[k] = fmax(tops[k], value);
            lowest = fmin(lowest, value);
        }
        if (lowest == tops[k])
            tops[k] = INFINITY;
    }
    const struct curve_point *best = NULL;
    for (size_t i = 0; i < curve->count; i++) {
        const struct curve_point *point = &curve->items[i];
        bool alone = point_is_sound(point) && json_object_get(point->setting, knob->name);
        for (size_t k = 0; k < KNOB_COUNT; k++)
            if (&knobs[k] != knob && setting_knob_value(point->setting, &knobs[k]) < tops[k])
                alone = false;
        if (alone && (!best || comparison_score(comparison, point, OBJECTIVE_EFFICIENCY) >
                                   comparison_score(comparison, best, OBJECTIVE_EFFICIENCY)))
            best = point;
    }
    return best;
}

/* A cap no longer binds once the power is what it would be without it. A mean below the cap does
 * not show that, since the cap may still clip the peaks. */
static void put_binding(json_t *entry, const struct curve *curve, const struct knob *knob,
                        bool node_power)
{
    const double same_power = 0.98;
    const double clear_of_cap = 0.97;
    AUTO(drop_curve_lines) struct curve_lines lines = curve_lines_along(curve, knob, false);
    const struct curve_line *line = curve_lines_main(&lines);
    double free_from_w = NAN;
    double demand_w = NAN;
    if (line) {
        size_t top = line->count - 1;
        while (top > 0 && curve->items[line->places[top]].glitch.kind != GLITCH_NONE)
            top--;
        AUTO(drop_json) json_t *others = json_copy(curve->items[line->places[0]].setting);
        json_object_del(others, knob->name);
        const struct curve_point *uncapped = curve_find(curve, others);
        demand_w = uncapped ? uncapped->power_w : line->power_w[top];
        /* Only a GPU's own power can be held against its cap. For the rest, the power must be seen
         * to stay the same under a clearly higher cap. */
        bool comparable = knob->per_gpu && !node_power;
        for (size_t i = top + 1; i-- > 0;) {
            bool clear = comparable ? line->power_w[i] < clear_of_cap * line->values[i]
                                    : line->values[i] < 0.9 * line->values[top];
            if (clear && line->power_w[i] >= same_power * demand_w &&
                curve->items[line->places[i]].glitch.kind == GLITCH_NONE)
                free_from_w = line->values[i];
        }
    }
    json_put_number(entry, "stops_binding_w", free_from_w);
    json_put_number(entry, "demand_w", isnan(free_from_w) ? NAN : demand_w);
}

void advice_put_knobs(json_t *answer, const struct comparison *comparison, bool node_power)
{
    json_t *entries = json_put_array(answer, "knobs");
    for (size_t i = 0; i < KNOB_COUNT; i++) {
        const struct knob *knob = &knobs[i];
        if (!setting_axes_have(comparison->curve->axes, knob->id))
            continue;
        json_t *entry = json_append_object(entries);
        json_put_text(entry, "knob", knob->name);
        json_object_set_new(
            entry, "best_efficiency",
            choice_to_json(comparison, best_alone(comparison, knob), OBJECTIVE_EFFICIENCY));
        if (knob->kind == KNOB_IS_CAP)
            put_binding(entry, comparison->curve, knob, node_power);
    }
}
