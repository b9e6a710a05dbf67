#include "analysis/search.h"

#include <math.h>
#include <string.h>

const char *const objective_names[] = {"efficiency", "edp", "ed2p", NULL};

static double merit(const struct search_space *space, const struct search_trial *trials, size_t i)
{
    if (!(trials[i].perf > 0 && trials[i].power_w > 0) ||
        trials[i].perf < trials[0].perf * (1 - space->max_slowdown_pct / 100))
        return -INFINITY;
    return (1.0 + space->objective) * log(trials[i].perf) - log(trials[i].power_w);
}

static bool tried(const struct search_space *space, const struct search_trial *trials, size_t count,
                  const size_t *place)
{
    for (size_t i = 0; i < count; i++)
        if (memcmp(trials[i].place, place, space->axis_count * sizeof *place) == 0)
            return true;
    return false;
}

/* Moves `next` into the wider of the untried stretches beside it on one axis. */
static bool step(const struct search_space *space, const struct search_trial *trials, size_t count,
                 size_t axis, struct search_trial *next)
{
    size_t *place = &next->place[axis], from = *place, below = 0, above = 0;
    for (*place = from; (*place)-- > 0 && !tried(space, trials, count, next->place);)
        below++;
    bool ordered = space->axes[axis].values != NULL;
    for (*place = from;
         ++*place < space->axes[axis].count && !tried(space, trials, count, next->place);)
        above++;
    for (*place = 0; !ordered && *place < space->axes[axis].count; ++*place)
        if (!tried(space, trials, count, next->place))
            return true;
    size_t stride = (size_t)ceil(0.382 * (double)(below > above ? below : above));
    *place = below > above ? from - stride : from + stride;
    return stride > 0;
}

bool search_next(const struct search_space *space, const struct search_trial *trials, size_t count,
                 struct search_trial *next)
{
    *next = (struct search_trial){.perf = NAN, .power_w = NAN};
    if (count >= space->budget)
        return false;
    for (size_t axis = 0; axis < space->axis_count; axis++)
        next->place[axis] = space->axes[axis].count - 1;
    if (count == 0)
        return true;
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (merit(space, trials, i) > merit(space, trials, best))
            best = i;
    memcpy(next->place, trials[best].place, sizeof next->place);
    for (size_t i = 0; i < space->axis_count; i++)
        if (step(space, trials, count, (count / SEARCH_SETTINGS_PER_AXIS + i) % space->axis_count,
                 next))
            return true;
    return false;
}
