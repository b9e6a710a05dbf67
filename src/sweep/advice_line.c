#include "sweep/advice_line.h"

#include <math.h>

#include "analysis/plateau.h"

struct line_order {
    const struct curve *curve;
    const struct knob *knob;
};

static void drop_line(struct curve_line *line)
{
    free(line->places);
    free(line->values);
}

void drop_curve_lines(struct curve_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        drop_line(&lines->items[i]);
    free(lines->items);
}

static int compare_lines(const struct line_order *order, size_t a, size_t b)
{
    const struct curve *curve = order->curve;
    return setting_compare(curve->axes, order->knob->name, curve->items[a].setting,
                           curve->items[b].setting);
}

static int compare_places(const void *left, const void *right, void *order)
{
    size_t a = *(const size_t *)left;
    size_t b = *(const size_t *)right;
    int by_line = compare_lines(order, a, b);
    return by_line ? by_line : (a > b) - (a < b);
}

static struct curve_line line_of(const struct line_order *order, const size_t *places, size_t count)
{
    double *numbers = xcalloc(count, 4 * sizeof *numbers);
    struct curve_line line = {
        .count = count,
        .places = xcalloc(count, sizeof *line.places),
        .values = numbers,
        .power_w = numbers + count,
        .perf = numbers + 2 * count,
        .achieved_mhz = numbers + 3 * count,
    };
    bool answered = curve_clock(order->curve) == order->knob;
    for (size_t i = 0; i < count; i++) {
        const struct curve_point *point = &order->curve->items[places[i]];
        line.places[i] = places[i];
        line.values[i] = setting_knob_value(point->setting, order->knob);
        line.power_w[i] = point->power_w;
        line.perf[i] = point->perf;
        line.achieved_mhz[i] = answered ? point->achieved_mhz : NAN;
    }
    return line;
}

struct curve_lines curve_lines_along(const struct curve *curve, const struct knob *knob, bool clean)
{
    AUTO(drop_memory) size_t *places = xcalloc(curve->count, sizeof *places);
    size_t count = 0;
    for (size_t i = 0; i < curve->count; i++) {
        const struct curve_point *point = &curve->items[i];
        bool marked = point->glitch.kind != GLITCH_NONE;
        if (setting_knob_value(point->setting, knob) > 0 && !(clean && marked))
            places[count++] = i;
    }
    struct line_order order = {curve, knob};
    qsort_r(places, count, sizeof *places, compare_places, &order);
    struct curve_lines lines = {0};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_lines(&order, places[first], places[end]) == 0)
            end++;
        *APPEND(lines.items, lines.count) = line_of(&order, places + first, end - first);
    }
    return lines;
}

const struct curve_line *curve_lines_main(const struct curve_lines *lines)
{
    const struct curve_line *best = NULL;
    for (size_t i = 0; i < lines->count; i++) {
        const struct curve_line *line = &lines->items[i];
        if (!best || line->count > best->count ||
            (line->count == best->count &&
             line->power_w[line->count - 1] > best->power_w[best->count - 1]))
            best = line;
    }
    return best;
}

static void mark_glitches_along(struct curve *curve, const struct knob *knob)
{
    AUTO(drop_curve_lines) struct curve_lines lines = curve_lines_along(curve, knob, true);
    for (size_t i = 0; i < lines.count; i++) {
        const struct curve_line *line = &lines.items[i];
        AUTO(drop_memory) struct glitch *found = xcalloc(line->count, sizeof *found);
        glitch_find(line->values, line->power_w, isnan(line->perf[0]) ? NULL : line->perf,
                    line->count, found);
        for (size_t k = 0; k < line->count; k++)
            curve->items[line->places[k]].glitch = found[k];
    }
}

void curve_mark_glitches(struct curve *curve)
{
    for (size_t i = 0; i < KNOB_COUNT; i++)
        if (knobs[i].kind != KNOB_IS_SWITCH)
            mark_glitches_along(curve, &knobs[i]);
}

/* The clock at which the line's plateau starts, judged without its glitches; NaN if it has none. */
static double plateau_start_mhz(const struct line_order *order, const struct curve_line *line)
{
    AUTO(drop_memory) size_t *places = xcalloc(line->count, sizeof *places);
    size_t count = 0;
    for (size_t i = 0; i < line->count; i++)
        if (order->curve->items[line->places[i]].glitch.kind == GLITCH_NONE)
            places[count++] = line->places[i];
    AUTO(drop_line) struct curve_line clean = line_of(order, places, count);
    size_t level = plateau_of_power(clean.values, clean.power_w, count);
    size_t stuck = plateau_of_clock(clean.values, clean.achieved_mhz, count);
    size_t start = level < stuck ? level : stuck;
    return start < count ? clean.values[start] : NAN;
}

static void mark_plateaus_along(struct curve *curve, const struct knob *knob)
{
    AUTO(drop_curve_lines) struct curve_lines lines = curve_lines_along(curve, knob, false);
    for (size_t i = 0; i < lines.count; i++) {
        const struct curve_line *line = &lines.items[i];
        double start_mhz = plateau_start_mhz(&(struct line_order){curve, knob}, line);
        for (size_t k = 0; k < line->count; k++)
            curve->items[line->places[k]].plateau = line->values[k] >= start_mhz;
    }
}

void curve_mark_plateaus(struct curve *curve)
{
    bool gpu = setting_axes_have(curve->axes, KNOB_GPU_CLOCK);
    mark_plateaus_along(curve, &knobs[gpu ? KNOB_GPU_CLOCK : KNOB_CPU_CLOCK]);
}
