#include "analysis/lasting.h"

#include <math.h>

/* An earlier shift is named instead of a later one if it is this many times larger. */
#define DWARFS 3.0

/* A shift that has not been undone: the level that it began, and where that has moved since. */
struct held {
    size_t level;
    double value;
    size_t duration;
};

static bool is_worse(double value, double than, bool lower_is_better)
{
    return lower_is_better ? value > than : value < than;
}

/* Where in `held` the level `k` goes back to, or `count` if it is new. Losing a gain that had
 * become the rule is no return: it is a loss. */
static size_t returns_to(const struct levels *levels, size_t k, const struct held *held,
                         size_t count, double least_pct, bool lower_is_better)
{
    double value = levels->items[k].value;
    double left = held[count - 1].value;
    double error = levels->noise / sqrt((double)(levels_end(levels, k) - levels->items[k].first));
    double slack = fmin(fabs(value - left) / 2, fmax(4 * error, 2 * levels->noise));
    size_t away = held[count - 1].duration;
    for (size_t i = count - 1; i-- > 0; away += held[i].duration) {
        if (fabs(value - held[i].value) < fmax(slack, least_pct / 100 * fabs(held[i].value)) &&
            (!is_worse(value, left, lower_is_better) || away <= held[i].duration))
            return i;
    }
    return count;
}

/* Making up for part of a loss, of one step or of several, leaves the rest of that loss. Returns
 * where in `held` that is, or `count` if `value` is no such recovery. */
static size_t loss_left(double value, const struct held *held, size_t count, bool lower_is_better)
{
    size_t place = count;
    while (place > 0 && is_worse(held[place - 1].value, value, lower_is_better))
        place--;
    return place > 0 ? place : count;
}

size_t lasting_shift(const struct levels *levels, double least_pct, bool lower_is_better)
{
    if (levels->count == 1)
        return 0;
    AUTO(drop_memory) struct held *held = xcalloc(levels->count, sizeof *held);
    held[0] = (struct held){0, levels->items[0].value, levels_end(levels, 0)};
    size_t count = 1;
    for (size_t k = 1; k < levels->count; k++) {
        double value = levels->items[k].value;
        size_t place = returns_to(levels, k, held, count, least_pct, lower_is_better);
        if (place == count) {
            place = loss_left(value, held, count, lower_is_better);
            if (place == count)
                held[place] = (struct held){.level = k};
            held[place].value = value;
        }
        held[place].duration += levels_end(levels, k) - levels->items[k].first;
        count = place + 1;
    }

    double now = levels->items[levels->count - 1].value;
    size_t chosen = 0;
    double chosen_size = 0;
    for (size_t i = count - 1; i > 0; i--) {
        double before = levels->items[held[i].level - 1].value;
        double size = held[i].value - before;
        bool holds =
            (now - before) / size > 0.5 && fabs(now - before) >= least_pct / 100 * fabs(before);
        /* An old gain never hides a fresh loss. */
        bool hides_loss = is_worse(chosen_size, 0, lower_is_better) && size * chosen_size < 0;
        if (holds && !hides_loss && fabs(size) > DWARFS * fabs(chosen_size)) {
            chosen = held[i].level;
            chosen_size = size;
        }
    }
    return chosen;
}
