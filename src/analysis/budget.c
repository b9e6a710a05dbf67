#include "analysis/budget.h"

#include <math.h>

#include "analysis/stats.h"

/* The option of least power among those at least as fast as `pace`; `device->count` if none is. */
static size_t cheapest(const struct budget_device *device, double pace)
{
    size_t best = device->count;
    for (size_t i = 0; i < device->count; i++) {
        const struct budget_option *option = &device->options[i];
        if (option->perf < pace)
            continue;
        if (best == device->count || option->power_w < device->options[best].power_w ||
            (option->power_w == device->options[best].power_w &&
             option->perf > device->options[best].perf))
            best = i;
    }
    return best;
}

static struct budget_share share_at(const struct budget_device *devices, size_t count, double pace,
                                    double budget_w, size_t *choices)
{
    struct budget_share share = {.slowest_perf = NAN};
    for (size_t i = 0; i < count; i++) {
        choices[i] = cheapest(&devices[i], pace);
        if (choices[i] == devices[i].count)
            return share;
        const struct budget_option *option = &devices[i].options[choices[i]];
        share.power_w += option->power_w;
        share.slowest_perf = fmin(share.slowest_perf, option->perf);
    }
    /* A budget that equals the sum must not fail on the sum's rounding. */
    share.feasible = share.power_w <= budget_w * (1 + 1e-12);
    return share;
}

/* The power needed never falls as the pace rises, and the best pace is some option's own. */
struct budget_share budget_divide(const struct budget_device *devices, size_t count,
                                  double budget_w, size_t *choices)
{
    AUTO(drop_memory) double *paces = NULL;
    size_t pace_count = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < devices[i].count; j++)
            *APPEND(paces, pace_count) = devices[i].options[j].perf;
    stats_sort(paces, pace_count);

    double pace = -INFINITY;
    for (size_t low = 0, high = pace_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (share_at(devices, count, paces[middle], budget_w, choices).feasible) {
            pace = paces[middle];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return share_at(devices, count, pace, budget_w, choices);
}
