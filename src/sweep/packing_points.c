#include "sweep/packing_points.h"

#include <math.h>
#include <string.h>

#include "analysis/stats.h"
#include "sweep/packing_setting.h"

void drop_packing_points(struct packing_points *points)
{
    free(points->items);
    *points = (struct packing_points){0};
}

static void row_figures(const struct packing_row *row, const struct packing_basis *basis,
                        double idle_w, double out[PACKING_FIGURE_COUNT])
{
    struct packing_run run = {
        .jobs = row->jobs,
        .threads = row->threads,
        .elapsed_s = row->elapsed_s,
        .job_time_s = row->job_time_s,
        .energy_j = (row->energy_j + basis->add_w * row->elapsed_s) * basis->scale,
        .active_energy_j = row->active_energy_j * basis->scale,
        .rate = basis->fixed_time ? row->rate : NAN,
    };
    packing_figures(&run, (idle_w + basis->add_w) * basis->scale, basis->window_s, out);
}

static void summarise(const struct packing_basis *basis, struct packing_point *point)
{
    const struct packing_row *rows = point->row;
    size_t repeats = point->repeats;
    AUTO(drop_memory) double *values = xcalloc(repeats * PACKING_FIGURE_COUNT, sizeof *values);
    size_t counts[PACKING_FIGURE_COUNT] = {0};
    double from_idle[PACKING_FIGURE_COUNT] = {0};
    double idle_error_w = isnan(basis->idle_ci95_w) ? 0 : basis->idle_ci95_w;
    double longest_s = 0;
    for (size_t i = 0; i < repeats; i++)
        longest_s = fmax(longest_s, rows[i].elapsed_s);
    /* A mean over only the repeats that fit the window would flatter the setting. */
    struct packing_basis own = *basis;
    own.window_s = longest_s <= basis->window_s ? basis->window_s : NAN;

    for (size_t i = 0; i < repeats; i++) {
        double figures[PACKING_FIGURE_COUNT], shifted[PACKING_FIGURE_COUNT];
        row_figures(&rows[i], &own, basis->idle_w, figures);
        row_figures(&rows[i], &own, basis->idle_w + idle_error_w, shifted);
        for (size_t f = 0; f < PACKING_FIGURE_COUNT; f++) {
            if (!isfinite(figures[f]))
                continue;
            values[f * repeats + counts[f]++] = figures[f];
            from_idle[f] += shifted[f] - figures[f];
        }
    }
    for (size_t f = 0; f < PACKING_FIGURE_COUNT; f++) {
        point->mean[f] = stats_mean(&values[f * repeats], counts[f]);
        point->ci95[f] =
            hypot(stats_ci95(&values[f * repeats], counts[f]), from_idle[f] / (double)counts[f]);
    }
    size_t clocks = 0;
    for (size_t i = 0; i < repeats; i++)
        if (!isnan(rows[i].achieved_mhz))
            values[clocks++] = rows[i].achieved_mhz;
    point->achieved_mhz = stats_mean(values, clocks);
}

struct packing_points packing_points_make(const struct packing_row *rows, size_t count,
                                          const struct packing_basis *basis)
{
    struct packing_points points = {0};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && json_equal(rows[end].setting, rows[first].setting))
            end++;
        struct packing_point *point = APPEND(points.items, points.count);
        *point = (struct packing_point){.row = &rows[first], .repeats = end - first};
        summarise(basis, point);
    }
    return points;
}

/* A point, seen from one key. */
struct variant {
    const struct packing_point *point;
    json_t *value; /* NULL if its setting lacks the key */
    char *rest;    /* the setting without the key */
};

/* Two points that differ in that key alone. */
struct pair {
    const struct variant *from, *to;
};

static int by_rest(const void *left, const void *right)
{
    const struct variant *a = left;
    const struct variant *b = right;
    int order = strcmp(a->rest, b->rest);
    return order ? order : packing_value_compare(a->value, b->value);
}

static int by_change(const void *left, const void *right)
{
    const struct pair *a = left;
    const struct pair *b = right;
    int order = packing_value_compare(a->from->value, b->from->value);
    return order ? order : packing_value_compare(a->to->value, b->to->value);
}

/* The geometric mean of the changes, and half the width of its interval, in per cent. */
static void put_change(json_t *effect, const char *name, enum packing_figure figure,
                       const struct pair *pairs, size_t count)
{
    double logs = 0, squares = 0, known = 0;
    for (size_t i = 0; i < count; i++) {
        const struct packing_point *from = pairs[i].from->point;
        const struct packing_point *to = pairs[i].to->point;
        double ratio = to->mean[figure] / from->mean[figure];
        if (!(ratio > 0))
            continue;
        known++;
        logs += log(ratio);
        squares += pow(from->ci95[figure] / from->mean[figure], 2) +
                   pow(to->ci95[figure] / to->mean[figure], 2);
    }
    double ratio = known > 0 ? exp(logs / known) : NAN;
    AUTO(drop_memory) char *change = xformat("%s_pct", name);
    AUTO(drop_memory) char *interval = xformat("%s_ci95_pct", name);
    json_put_number(effect, change, 100 * (ratio - 1));
    json_put_number(effect, interval, known > 0 ? 100 * ratio * sqrt(squares) / known : NAN);
}

static void add_effects(const char *key, struct pair *pairs, size_t count, json_t *effects)
{
    array_sort(pairs, count, sizeof *pairs, by_change);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_change(&pairs[end], &pairs[first]) == 0)
            end++;
        json_t *from = pairs[first].from->value;
        json_t *effect = json_append_object(effects);
        json_put_text(effect, "key", key);
        json_object_set(effect, "from", from ? from : json_null());
        json_object_set(effect, "to", pairs[first].to->value);
        json_put_integer(effect, "pairs", (int64_t)(end - first));
        put_change(effect, "energy", PACKING_COST, &pairs[first], end - first);
        put_change(effect, "perf", PACKING_PERF, &pairs[first], end - first);
        put_change(effect, "power", PACKING_POWER_W, &pairs[first], end - first);
    }
}

static void compare_by(const char *key, const struct packing_points *points, json_t *effects)
{
    AUTO(drop_strlist) struct strlist rests = {0};
    AUTO(drop_memory) struct variant *variants = xcalloc(points->count, sizeof *variants);
    AUTO(drop_memory) struct pair *pairs = xcalloc(points->count, sizeof *pairs);
    size_t count = 0;
    for (size_t i = 0; i < points->count; i++) {
        json_t *setting = points->items[i].row->setting;
        AUTO(drop_json) json_t *rest = json_copy(setting);
        json_object_del(rest, key);
        strlist_adopt(&rests, json_canonical(rest));
        variants[i] =
            (struct variant){&points->items[i], json_object_get(setting, key), rests.items[i]};
    }
    array_sort(variants, points->count, sizeof *variants, by_rest);
    for (size_t i = 1, first = 0; i < points->count; i++) {
        /* A lone job has nothing to be staggered against, and would only water the effect down. */
        if (!str_equal(variants[i].rest, variants[first].rest))
            first = i;
        else if (!str_equal(key, "stagger") || variants[i].point->row->jobs > 1)
            pairs[count++] = (struct pair){&variants[first], &variants[i]};
    }
    add_effects(key, pairs, count, effects);
}

void packing_points_effects(const struct packing_points *points, json_t *effects)
{
    AUTO(drop_strlist) struct strlist keys = {0};
    for (size_t i = 0; i < points->count; i++) {
        const char *key;
        json_t *value;
        json_object_foreach (points->items[i].row->setting, key, value)
            if (!str_equal(key, "jobs") && !str_equal(key, "cores"))
                strlist_add_new(&keys, key);
    }
    strlist_sort_unique(&keys);
    for (size_t i = 0; i < keys.count; i++)
        compare_by(keys.items[i], points, effects);
}
