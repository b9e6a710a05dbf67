#include "sweep/packing_report.h"

#include <math.h>

#include "analysis/line_fit.h"
#include "analysis/pareto.h"
#include "sweep/packing_setting.h"

/* What to minimise: sign * figure / perf^delay. */
struct goal {
    enum packing_figure figure;
    double sign, delay;
    /* If set, a point must keep the share `kept` of this one's perf, and of its speed of a job. */
    const struct packing_point *within;
    double kept;
};

static const struct goal least_energy = {.figure = PACKING_COST, .sign = 1};

static bool admits(const struct goal *goal, const struct packing_point *point)
{
    const struct packing_point *within = goal->within;
    return !within ||
           (point->mean[PACKING_PERF] >= goal->kept * within->mean[PACKING_PERF] &&
            point->mean[PACKING_JOB_SPEED] >= goal->kept * within->mean[PACKING_JOB_SPEED]);
}

static double score_of(const struct goal *goal, const struct packing_point *point)
{
    return goal->sign * point->mean[goal->figure] / pow(point->mean[PACKING_PERF], goal->delay);
}

/* NaN without repeats. The errors are added, since a slow repeat is a costly one too. */
static double score_ci95(const struct goal *goal, const struct packing_point *point)
{
    return fabs(score_of(goal, point)) *
           (point->ci95[goal->figure] / point->mean[goal->figure] +
            goal->delay * point->ci95[PACKING_PERF] / point->mean[PACKING_PERF]);
}

static bool ties_with(const struct goal *goal, const struct packing_point *best,
                      const struct packing_point *other)
{
    return fabs(score_of(goal, other) - score_of(goal, best)) <=
           hypot(fmax(0, score_ci95(goal, other)), score_ci95(goal, best));
}

static const struct packing_point *find_best(const struct packing_points *points,
                                             const struct goal *goal)
{
    const struct packing_point *best = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < points->count; i++) {
        const struct packing_point *point = &points->items[i];
        double score = score_of(goal, point);
        if (score < least && admits(goal, point)) {
            least = score;
            best = point;
        }
    }
    return best;
}

static const struct packing_point *find_reference(const struct packing_points *points)
{
    for (size_t i = 0; i < points->count; i++)
        if (json_object_size(points->items[i].row->setting) == 0)
            return &points->items[i];
    const struct packing_point *fastest =
        find_best(points, &(struct goal){.figure = PACKING_JOB_SPEED, .sign = -1});
    return fastest ? fastest : points->items;
}

static double ratio(const struct packing_point *a, const struct packing_point *b,
                    enum packing_figure figure)
{
    return a->mean[figure] / b->mean[figure];
}

static void put_ties(const struct packing_points *points, const struct packing_point *best,
                     const struct goal *goal, json_t *out)
{
    if (isnan(score_ci95(goal, best))) {
        json_object_set_new(out, "ties", json_null());
        return;
    }
    json_t *ties = json_put_array(out, "ties");
    for (size_t i = 0; i < points->count; i++) {
        const struct packing_point *other = &points->items[i];
        if (other != best && admits(goal, other) && ties_with(goal, best, other))
            json_array_append(ties, other->row->setting);
    }
}

static void put_choice(const struct packing_points *points, const struct packing_point *reference,
                       const struct packing_point *best, const struct goal *goal, const char *key,
                       json_t *out)
{
    json_t *entry = best ? json_object() : json_null();
    json_object_set_new(out, key, entry);
    if (!best)
        return;
    static const enum packing_figure shown[] = {PACKING_PERF, PACKING_POWER_W, PACKING_JOB_TIME_S,
                                                PACKING_ENERGY_PER_JOB_J};
    json_object_set(entry, "setting", best->row->setting);
    json_put_number(entry, "gain_pct", 100 * (ratio(reference, best, PACKING_COST) - 1));
    json_put_number(entry, "perf_loss_pct", 100 * (1 - ratio(best, reference, PACKING_PERF)));
    json_put_number(entry, "job_slowdown_pct",
                    100 * (1 - ratio(best, reference, PACKING_JOB_SPEED)));
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        json_put_number(entry, packing_figure_names[shown[i]], best->mean[shown[i]]);
    put_ties(points, best, goal, entry);
    AUTO(drop_memory) char *command = packing_setting_command(best->row);
    json_put_text(entry, "command", command);
}

static bool may_be_noise(const struct goal *goal, const struct packing_point *best,
                         const struct packing_point *reference)
{
    double gain_pct = 100 * fabs(score_of(goal, reference) / score_of(goal, best) - 1);
    return isnan(score_ci95(goal, best)) ? gain_pct < LEAST_UNREPEATED_GAIN_PCT
                                         : ties_with(goal, best, reference);
}

static void recommend(const struct packing_points *points, const struct packing_point *reference,
                      struct goal goal, json_t *out)
{
    if (!find_best(points, &goal))
        goal = (struct goal){PACKING_PERF, -1, 0, goal.within, goal.kept};
    const struct packing_point *best = find_best(points, &goal);
    bool from_default = json_object_size(reference->row->setting) == 0;
    if (!best || (from_default && may_be_noise(&goal, best, reference)))
        best = reference;
    put_choice(points, reference, best, &goal, "recommendation", out);
    json_t *recommendation = json_object_get(out, "recommendation");
    json_put_text(recommendation, "objective",
                  goal.figure == PACKING_PERF ? "perf" : objective_names[(size_t)goal.delay]);
}

void packing_report_best(const struct packing_points *points, const struct advice_request *request,
                         json_t *out)
{
    const struct packing_point *reference = find_reference(points);
    /* The objectives are in the order of their powers of the delay. */
    struct goal asked = {PACKING_COST, 1, request->objective, reference,
                         1 - request->max_slowdown_pct / 100};
    const struct {
        const char *key;
        struct goal goal;
    } goals[] = {
        {"best_efficiency", least_energy},
        {"best_edp", {.figure = PACKING_COST, .sign = 1, .delay = 1}},
        {"best_ed2p", {.figure = PACKING_COST, .sign = 1, .delay = 2}},
        {"best_within_slowdown", asked},
        {"best_window", {.figure = PACKING_WINDOW_ENERGY_PER_JOB_J, .sign = 1}},
        {"best_perf", {.figure = PACKING_PERF, .sign = -1}},
    };
    json_object_set(out, "reference", reference->row->setting);
    for (size_t i = 0; i < COUNT_OF(goals); i++)
        put_choice(points, reference, find_best(points, &goals[i].goal), &goals[i].goal,
                   goals[i].key, out);
    asked.within = isnan(asked.kept) ? NULL : reference;
    recommend(points, reference, asked, out);
}

static json_t *regression(const struct packing_points *points, enum packing_figure figure)
{
    AUTO(drop_memory) double *time_s = xcalloc(points->count, sizeof *time_s);
    AUTO(drop_memory) double *energy_j = xcalloc(points->count, sizeof *energy_j);
    for (size_t i = 0; i < points->count; i++) {
        time_s[i] = points->items[i].mean[PACKING_TIME_PER_JOB_S];
        energy_j[i] = points->items[i].mean[figure];
    }
    struct line_fit fit = line_fit(time_s, energy_j, points->count);
    if (isnan(fit.rmse))
        return json_null();
    json_t *line = json_object();
    json_put_number(line, "slope_w", fit.slope);
    json_put_number(line, "slope_ci95_w", fit.slope_ci95);
    json_put_number(line, "intercept_j", fit.intercept);
    json_put_number(line, "r2", fit.r2);
    json_put_number(line, "rmse_j", fit.rmse);
    json_put_integer(line, "points", (int64_t)fit.count);
    return line;
}

/* The setting without the keys that only choose CPUs. */
static json_t *conditions_of(const struct packing_point *point)
{
    static const char *const placing[] = {"jobs", "cores", "threads", "smt", "pinning"};
    json_t *conditions = json_copy(point->row->setting);
    for (size_t i = 0; i < COUNT_OF(placing); i++)
        json_object_del(conditions, placing[i]);
    return conditions;
}

/* A core's power depends on the knobs, so only the points that share the best one's count. */
static json_t *baseline_active(const struct packing_points *points, double idle_w)
{
    const struct packing_point *best = find_best(points, &least_energy);
    if (!best)
        return json_null();
    AUTO(drop_json) json_t *conditions = conditions_of(best);
    AUTO(drop_memory) double *busy = xcalloc(points->count, sizeof *busy);
    AUTO(drop_memory) double *power_w = xcalloc(points->count, sizeof *power_w);
    size_t count = 0;
    for (size_t i = 0; i < points->count; i++) {
        const struct packing_point *point = &points->items[i];
        AUTO(drop_json) json_t *own = conditions_of(point);
        /* Staggered jobs do not keep all their cores busy for the whole run. */
        bool staggered = json_get_number(own, "stagger") > 0 && point->row->jobs > 1;
        busy[count] = point->row->jobs * point->row->threads;
        if (staggered)
            busy[count] *= point->mean[PACKING_JOB_TIME_S] / point->mean[PACKING_ELAPSED_S];
        power_w[count] = point->mean[PACKING_POWER_W];
        count += json_equal(own, conditions) && !isnan(busy[count] + power_w[count]);
    }
    struct baseline_active fit = baseline_active_fit(busy, power_w, count, idle_w);
    if (isnan(fit.unit_w))
        return json_null();
    json_t *model = json_object();
    json_put_number(model, "baseline_w", fit.baseline_w);
    json_put_bool(model, "baseline_measured", !isnan(idle_w));
    json_put_number(model, "unit_w", fit.unit_w);
    json_put_number(model, "rmse_w", fit.rmse_w);
    json_put_number(model, "rmse_pct", fit.rmse_pct);
    json_put_integer(model, "points", (int64_t)count);
    json_object_set(model, "conditions", conditions);
    return model;
}

static void put_count(json_t *object, const char *key, double count)
{
    json_object_set_new(object, key, isnan(count) ? json_null() : json_integer((json_int_t)count));
}

static void put_point(const struct packing_point *point, bool on_front, json_t *out)
{
    json_object_set(out, "setting", point->row->setting);
    put_count(out, "jobs", point->row->jobs);
    put_count(out, "cores", point->row->cores);
    put_count(out, "threads", point->row->threads);
    json_put_integer(out, "repeats", (int64_t)point->repeats);
    json_put_number(out, "achieved_mhz", point->achieved_mhz);
    json_t *intervals = point->repeats > 1 ? json_object() : json_null();
    for (size_t f = 0; f < PACKING_NAMED_COUNT; f++) {
        json_put_number(out, packing_figure_names[f], point->mean[f]);
        if (point->repeats > 1)
            json_put_number(intervals, packing_figure_names[f], point->ci95[f]);
    }
    json_put_number(out, "ci95", point->ci95[PACKING_PERF]);
    json_object_set_new(out, "intervals", intervals);
    json_object_set_new(out, "pareto",
                        isnan(point->mean[PACKING_COST]) ? json_null() : json_boolean(on_front));
}

void packing_report_points(const struct packing_points *points, double idle_w, json_t *out)
{
    json_object_set_new(out, "baseline_active", baseline_active(points, idle_w));
    json_object_set_new(out, "regression",
                        json_pack("{soso}", "with_baseline",
                                  regression(points, PACKING_ENERGY_PER_JOB_J), "without_baseline",
                                  regression(points, PACKING_ACTIVE_ENERGY_PER_JOB_J)));
    packing_points_effects(points, json_put_array(out, "effects"));
    AUTO(drop_memory) double *perf = xcalloc(points->count, sizeof *perf);
    AUTO(drop_memory) double *efficiency = xcalloc(points->count, sizeof *efficiency);
    AUTO(drop_memory) bool *on_front = xcalloc(points->count, sizeof *on_front);
    for (size_t i = 0; i < points->count; i++) {
        perf[i] = points->items[i].mean[PACKING_PERF];
        efficiency[i] = 1 / points->items[i].mean[PACKING_COST];
    }
    pareto_mark(perf, efficiency, points->count, on_front);
    json_t *list = json_put_array(out, "points");
    for (size_t i = 0; i < points->count; i++)
        put_point(&points->items[i], on_front[i], json_append_object(list));
}
