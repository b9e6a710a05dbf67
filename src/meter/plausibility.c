#include "meter/plausibility.h"

#include <math.h>

#include "base/quantity.h"

/* Sensors are good to about 5 % each, so a node may read a little less than its parts. */
#define LEAST_SHARE 0.9
/* A counter moves in jumps, and needs this many for its mean power to be held against another. */
#define LEAST_JUMPS 10

/* NaN if it is unknown. */
static double mean_power_w(const struct outcome *outcome, int64_t elapsed_ns)
{
    if (!tally_counts_only(&outcome->tally))
        return integral_mean(&outcome->tally.power, elapsed_ns);
    return elapsed_ns < LEAST_JUMPS * outcome->channel.refresh_ns
               ? NAN
               : integral_mean(&outcome->tally.counter, elapsed_ns);
}

/* GPUs that are read only for their clocks and temperatures bear witness too. */
static double parts_power_w(const struct outcomes *all, int64_t elapsed_ns)
{
    AUTO(drop_memory) struct outcome *items = xcalloc(all->count, sizeof *items);
    struct outcomes parts = {items, all->count};
    for (size_t i = 0; i < all->count; i++) {
        items[i] = all->items[i];
        struct channel *channel = &items[i].channel;
        channel->metered =
            channel->scope != SCOPE_NODE && (channel->metered || outcome_is_gpu(&items[i]));
    }
    double sum_w = 0;
    for (size_t i = 0; i < parts.count; i++) {
        double power_w = mean_power_w(&items[i], elapsed_ns);
        if (power_w > 0 && outcome_in_total(&parts, &items[i], EXTENT_NODE))
            sum_w += power_w;
    }
    return sum_w;
}

/* NULL if there is none. */
static char *find_doubt(const struct outcomes *all, const struct outcome *node, int64_t elapsed_ns)
{
    if (node->channel.average_ns > elapsed_ns)
        return xformat("%s is left out: it averages over %s, which is longer than the measurement; "
                       "measure for longer, or have root lower power1_average_interval",
                       node->channel.id, format_duration(node->channel.average_ns).text);
    double node_w = mean_power_w(node, elapsed_ns);
    double parts_w = parts_power_w(all, elapsed_ns);
    if (node_w > 0 && node_w < LEAST_SHARE * parts_w)
        return xformat("%s is left out: it reads %s W for the whole node, whose parts alone draw "
                       "%s W; check that it covers every power supply",
                       node->channel.id, format_number(node_w).text, format_number(parts_w).text);
    return NULL;
}

void plausibility_judge(struct outcomes *all, enum extent extent, int64_t elapsed_ns,
                        struct strlist *doubts)
{
    /* The earlier of two such meters counts, so leaving one out brings the next to trial. */
    for (size_t i = 0; i < all->count; i++) {
        struct outcome *outcome = &all->items[i];
        if (outcome->channel.scope != SCOPE_NODE || outcome->channel.estimated ||
            !outcome_in_total(all, outcome, extent))
            continue;
        char *doubt = find_doubt(all, outcome, elapsed_ns);
        outcome->implausible = doubt != NULL;
        if (doubt)
            strlist_adopt(doubts, doubt);
    }
}

void plausibility_of_estimate(const struct outcomes *all, enum extent extent, int64_t elapsed_ns,
                              struct strlist *warnings)
{
    for (size_t i = 0; i < all->count; i++) {
        const struct outcome *each = &all->items[i];
        if (!each->channel.estimated || !outcome_in_total(all, each, extent))
            continue;
        double parts_w = parts_power_w(all, elapsed_ns);
        if (mean_power_w(each, elapsed_ns) < LEAST_SHARE * parts_w)
            strlist_adopt(warnings, xformat("%s is too low: it follows only the CPUs' utilisation, "
                                            "and the parts that were measured draw %s W",
                                            each->channel.id, format_number(parts_w).text));
    }
}
