#include "diagnosis/idle_ratio.h"

#include <math.h>
#include <string.h>

#include "probe/idle.h"

static int compare_by_node(const void *left, const void *right)
{
    const struct run *a = *(const struct run *const *)left;
    const struct run *b = *(const struct run *const *)right;
    int order = str_compare_natural(a->nodes, b->nodes);
    order = order ? order : strcmp(a->benchmark, b->benchmark);
    order = order ? order : a->round - b->round;
    return order ? order : a->repeat - b->repeat;
}

static bool is_idle(const struct run *run, const struct plan *plan)
{
    const struct benchmark *benchmark = plan_find(plan, run->benchmark);
    return benchmark && benchmark->probe == &idle_probe;
}

static double loaded_power_w(const struct run *run)
{
    return isnan(run->telemetry.steady_power_w) ? run->telemetry.power_w
                                                : run->telemetry.steady_power_w;
}

/* The node's power under runs that went on together, as the idle run's meters would give it. */
static double node_power_w(const struct run *idle, double idle_w, const struct run *const *together,
                           size_t count)
{
    if (!str_equal(together[0]->per, per_names[PER_GPU]))
        return together[0]->status == RUN_OK && str_equal(together[0]->scopes, idle->scopes) &&
                       together[0]->estimated == idle->estimated
                   ? loaded_power_w(together[0])
                   : NAN;
    double power_w = count == idle->metered_gpus ? idle_w - idle->gpu_power_w : NAN;
    for (size_t i = 0; i < count; i++)
        power_w += together[i]->status == RUN_OK ? loaded_power_w(together[i]) : NAN;
    return power_w;
}

/* Whether a run that could not be counted may have been the heaviest load. `counted` names the
 * benchmarks that could. */
static bool misses_a_load(const struct run *const *runs, size_t count,
                          const struct strlist *counted, double loaded_w)
{
    bool has_gpus = false;
    bool gpus_counted = false;
    for (size_t i = 0; i < count; i++) {
        bool of_gpu = str_equal(runs[i]->per, per_names[PER_GPU]);
        bool is_counted = strlist_has(counted, runs[i]->benchmark);
        if (!is_counted && runs[i]->status == RUN_OK &&
            (of_gpu || loaded_power_w(runs[i]) > loaded_w))
            return true;
        has_gpus = has_gpus || of_gpu;
        gpus_counted = gpus_counted || (of_gpu && is_counted);
    }
    return has_gpus && !gpus_counted;
}

static void add_node(const struct run *const *runs, size_t count, const struct plan *plan,
                     struct idle_ratios *out)
{
    struct idle_ratio ratio = {0};
    AUTO(drop_strlist) struct strlist counted = {0};
    for (size_t i = 0; i < count; i++)
        if (is_idle(runs[i], plan) && runs[i]->status == RUN_OK &&
            (!ratio.idle || runs[i]->metrics.items[0].value < ratio.idle_w))
            ratio = (struct idle_ratio){.idle = runs[i], .idle_w = runs[i]->metrics.items[0].value};
    for (size_t first = 0, end; ratio.idle && first < count; first = end) {
        for (end = first + 1; end < count; end++)
            if (compare_by_node(&runs[first], &runs[end]) != 0)
                break;
        double power_w = node_power_w(ratio.idle, ratio.idle_w, runs + first, end - first);
        if (!isnan(power_w))
            strlist_add_new(&counted, runs[first]->benchmark);
        if (!is_idle(runs[first], plan) && power_w > ratio.loaded_w) {
            ratio.loaded_w = power_w;
            ratio.loaded_by = runs[first]->benchmark;
        }
    }
    if (ratio.loaded_by && !misses_a_load(runs, count, &counted, ratio.loaded_w))
        *APPEND(out->items, out->count) = ratio;
}

struct idle_ratios idle_ratios_make(const struct runs *runs, const struct plan *plan)
{
    struct idle_ratios ratios = {0};
    AUTO(drop_memory) const struct run **valid = xcalloc(runs->count, sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++)
        if (!runs->items[i].superseded)
            valid[count++] = &runs->items[i];
    array_sort(valid, count, sizeof(void *), compare_by_node);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count; end++)
            if (!str_equal(valid[first]->nodes, valid[end]->nodes))
                break;
        add_node(valid + first, end - first, plan, &ratios);
    }
    return ratios;
}
