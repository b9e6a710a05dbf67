#include "sweep/advice_fleet.h"

#include <math.h>

#include "analysis/budget.h"
#include "analysis/stats.h"
#include "base/hostlist.h"
#include "base/text.h"

/* The targets that make up the mean. */
struct members {
    const struct curves *targets;
    size_t *places;
    size_t count;
};

static const struct curve *member(const struct members *members, size_t index)
{
    return &members->targets->items[members->places[index]];
}

static void choose_members(struct members *members, struct strlist *warnings)
{
    const struct curves *targets = members->targets;
    AUTO(drop_memory) double *counts = xcalloc(targets->count, sizeof *counts);
    for (size_t i = 0; i < targets->count; i++)
        counts[i] = (double)targets->items[i].count;
    double usual = stats_median(counts, targets->count);
    for (size_t i = 0; i < targets->count; i++) {
        const struct curve *curve = &targets->items[i];
        if (2 * (double)curve->count >= usual)
            members->places[members->count++] = i;
        else
            strlist_adopt(warnings, xformat("%s ran only %zu setting%s and is left out of the "
                                            "common answer; sweep it again",
                                            curve->target ? curve->target : "the unnamed target",
                                            curve->count, plural(curve->count)));
    }
}

/* A host list, or NULL if the node of some target is unknown. */
static char *nodes_of(const struct members *members)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    struct error ignored;
    for (size_t i = 0; i < members->count; i++) {
        const char *own = member(members, i)->nodes;
        if (!own || hostlist_expand(own, &nodes, &ignored) < 0)
            return NULL;
    }
    strlist_sort_unique(&nodes);
    return hostlist_compress(&nodes);
}

/* False unless every member ran the setting. */
static bool average(const struct members *members, json_t *setting, struct curve_point *mean)
{
    /* In a large fleet most settings have a glitch somewhere, which matters if it moves the mean.
     */
    const double harmless_shift = 0.002;
    double share = 1 / (double)members->count;
    double glitch_w = 0;
    double glitch_perf = 0;
    *mean = (struct curve_point){.repeats = SIZE_MAX, .glitch = {GLITCH_NONE, NAN}};
    for (size_t i = 0; i < members->count; i++) {
        const struct curve_point *point = curve_find(member(members, i), setting);
        if (!point)
            return false;
        mean->perf += share * point->perf;
        mean->power_w += share * point->power_w;
        mean->achieved_mhz += share * point->achieved_mhz;
        mean->perf_variance += share * share * point->perf_variance;
        mean->power_variance += share * share * point->power_variance;
        mean->covariance += share * share * point->covariance;
        mean->freedom += point->freedom;
        mean->repeats = point->repeats < mean->repeats ? point->repeats : mean->repeats;
        double spurious = share * point->glitch.off_pct / (100 + point->glitch.off_pct);
        glitch_w += point->glitch.kind == GLITCH_POWER ? spurious * point->power_w : 0;
        glitch_perf += point->glitch.kind == GLITCH_PERF ? spurious * point->perf : 0;
    }
    if (fabs(glitch_w) > harmless_shift * mean->power_w)
        mean->glitch = (struct glitch){GLITCH_POWER, 100 * glitch_w / (mean->power_w - glitch_w)};
    else if (fabs(glitch_perf) > harmless_shift * mean->perf)
        mean->glitch = (struct glitch){GLITCH_PERF, 100 * glitch_perf / (mean->perf - glitch_perf)};
    mean->freedom = mean->repeats > 1 ? mean->freedom : 0;
    mean->setting = json_incref(setting);
    return true;
}

struct curve fleet_curve(const struct curves *targets)
{
    struct curve fleet = {.axes = targets->items[0].axes};
    AUTO(drop_memory) size_t *places = xcalloc(targets->count, sizeof *places);
    struct members members = {targets, places, 0};
    choose_members(&members, &fleet.warnings);
    fleet.nodes = nodes_of(&members);
    fleet.mean_of = members.count;
    const struct curve *first = member(&members, 0);
    fleet.gpu_clocked = first->gpu_clocked;
    for (size_t i = 0; i < first->count; i++) {
        struct curve_point mean;
        if (average(&members, first->items[i].setting, &mean))
            *APPEND(fleet.items, fleet.count) = mean;
    }
    bool narrowed = false;
    for (size_t i = 0; i < members.count; i++)
        narrowed |= member(&members, i)->count > fleet.count;
    if (narrowed && fleet.count)
        strlist_adopt(&fleet.warnings,
                      xformat("the common answer rests on the %zu setting%s that every target ran; "
                              "each target's own rests on all of its own",
                              fleet.count, plural(fleet.count)));
    return fleet;
}

static json_t *add_target(json_t *array, const struct curve *curve, const json_t *setting)
{
    json_t *entry = json_append_object(array);
    json_put_text(entry, "target", curve->target);
    choice_put_command(entry, curve, setting);
    return entry;
}

void fleet_put_effects(json_t *choice, const struct curves *targets, struct power_boundary boundary)
{
    const json_t *setting = json_object_get(choice, "setting");
    if (!setting)
        return;
    json_t *apply = json_put_array(choice, "apply");
    double worst_pct = NAN;
    const char *worst = NULL;
    for (size_t i = 0; i < targets->count; i++) {
        const struct curve *curve = &targets->items[i];
        const struct curve_point *point = curve_find(curve, setting);
        if (!point)
            continue;
        add_target(apply, curve, setting);
        struct comparison own = comparison_of(curve, boundary);
        double loss_pct = comparison_loss_pct(&own, point);
        if (point_is_sound(point) && (isnan(worst_pct) || loss_pct > worst_pct)) {
            worst_pct = loss_pct;
            worst = curve->target;
        }
    }
    json_put_text(choice, "worst_target", worst);
    json_put_number(choice, "worst_perf_loss_pct", worst_pct);
}

/* The one setting for all that fits the budget and leaves the slowest fastest, or null. */
static json_t *best_uniform(const struct curves *targets, struct power_boundary boundary,
                            double budget_w)
{
    json_t *best = json_null();
    for (size_t k = 0; k < targets->items[0].count; k++) {
        json_t *setting = targets->items[0].items[k].setting;
        double power_w = 0;
        double slowest = INFINITY;
        for (size_t i = 0; i < targets->count && power_w <= budget_w; i++) {
            const struct curve_point *point = curve_find(&targets->items[i], setting);
            bool usable = point && point_is_sound(point);
            power_w += usable ? boundary_power_w(&boundary, point->power_w) : INFINITY;
            slowest = usable ? fmin(slowest, point->perf) : slowest;
        }
        if (power_w > budget_w || slowest <= json_get_number(best, "slowest_perf"))
            continue;
        json_decref(best);
        best = json_object();
        json_object_set(best, "setting", setting);
        json_put_number(best, "power_w", power_w);
        json_put_number(best, "slowest_perf", slowest);
    }
    return best;
}

json_t *fleet_budget(const struct curves *targets, struct power_boundary boundary, double budget_w)
{
    size_t total = 0;
    for (size_t i = 0; i < targets->count; i++)
        total += targets->items[i].count;
    AUTO(drop_memory) struct budget_option *options = xcalloc(total, sizeof *options);
    AUTO(drop_memory) size_t *places = xcalloc(total, sizeof *places);
    AUTO(drop_memory) struct budget_device *devices = xcalloc(targets->count, sizeof *devices);
    AUTO(drop_memory) size_t *choices = xcalloc(targets->count, sizeof *choices);
    size_t used = 0;
    for (size_t i = 0; i < targets->count; i++) {
        devices[i].options = options + used;
        for (size_t k = 0; k < targets->items[i].count; k++) {
            const struct curve_point *point = &targets->items[i].items[k];
            if (!point_is_sound(point))
                continue;
            places[used] = k;
            options[used++] =
                (struct budget_option){boundary_power_w(&boundary, point->power_w), point->perf};
            devices[i].count++;
        }
        if (devices[i].count == 0)
            return json_null();
    }
    struct budget_share share = budget_divide(devices, targets->count, budget_w, choices);

    json_t *budget = json_object();
    json_put_number(budget, "budget_w", budget_w);
    json_put_bool(budget, "feasible", share.feasible);
    json_put_number(budget, "power_w", share.power_w);
    json_put_number(budget, "slowest_perf", share.slowest_perf);
    json_object_set_new(budget, "uniform", best_uniform(targets, boundary, budget_w));
    json_t *entries = json_put_array(budget, "targets");
    for (size_t i = 0; i < targets->count; i++) {
        const struct budget_option *option = &devices[i].options[choices[i]];
        json_t *setting = targets->items[i].items[places[option - options]].setting;
        json_t *entry = add_target(entries, &targets->items[i], setting);
        json_object_set(entry, "setting", setting);
        json_put_number(entry, "power_w", option->power_w);
        json_put_number(entry, "perf", option->perf);
    }
    return budget;
}
