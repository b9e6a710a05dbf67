#include "meter/overlap.h"

bool outcome_is_gpu(const struct outcome *outcome)
{
    return outcome->channel.scope == SCOPE_GPU || outcome->ops->reads_gpus;
}

bool outcome_is_dead_dram(const struct outcome *outcome)
{
    const struct integral *counter = &outcome->tally.counter;
    return outcome->channel.scope == SCOPE_DRAM && !outcome->trouble[0] && counter->covered_ns &&
           counter->sum == 0;
}

static bool is_candidate(const struct outcome *outcome, enum extent extent)
{
    const struct channel *channel = &outcome->channel;
    if (!channel->metered || channel->scope == SCOPE_PLATFORM || outcome->tally.mirrored ||
        outcome->implausible || outcome_is_dead_dram(outcome))
        return false;
    if (extent == EXTENT_NODE || outcome_is_gpu(outcome))
        return true;
    return extent == EXTENT_JOB && channel->scope != SCOPE_NODE && channel->scope != SCOPE_MODULE;
}

static bool contains(const struct outcome *outer, const struct outcome *inner)
{
    const struct channel *wide = &outer->channel;
    const struct channel *narrow = &inner->channel;
    if (wide->scope == SCOPE_NODE || narrow->scope == SCOPE_NODE)
        return wide->scope == SCOPE_NODE;
    /* A module can hold two GPUs, so their numbers say nothing about which one they are in. */
    if (wide->scope == SCOPE_MODULE && narrow->scope == SCOPE_GPU)
        return outer->ops != inner->ops;
    return wide->place == narrow->place &&
           (wide->scope == narrow->scope || wide->scope == SCOPE_MODULE);
}

/* Of two that overlap, a measurement beats an estimate, then the wider wins, then the earlier. */
static bool displaces(const struct outcome *rival, const struct outcome *outcome)
{
    const struct channel *theirs = &rival->channel;
    const struct channel *ours = &outcome->channel;
    /* A back end gives several channels of one scope only for distinct parts, such as dies. */
    if (rival->ops == outcome->ops && theirs->scope == ours->scope && ours->scope != SCOPE_NODE)
        return false;
    if (!contains(rival, outcome) && !contains(outcome, rival))
        return false;
    if (theirs->estimated != ours->estimated)
        return ours->estimated;
    return theirs->scope != ours->scope ? contains(rival, outcome) : rival < outcome;
}

bool outcome_in_total(const struct outcomes *all, const struct outcome *outcome, enum extent extent)
{
    for (size_t i = 0; i < all->count; i++)
        if (is_candidate(&all->items[i], extent) && displaces(&all->items[i], outcome))
            return false;
    return is_candidate(outcome, extent);
}
