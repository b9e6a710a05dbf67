#include "campaign/regroup.h"

struct regrouper {
    struct placer *placer;
    const struct plan_entry *entry;
    const struct roster *roster;
    /* For each node of the roster. */
    bool *lone;   /* it was in no group, and has none yet */
    bool *placed; /* it has a group here */
};

static bool is_usable(const struct regrouper *regrouper, const struct roster_entry *node)
{
    return node && !node->unavailable && entry_suits(regrouper->entry, node->node);
}

static void place(struct regrouper *regrouper, const struct roster_entry **nodes, size_t count)
{
    if (count != (size_t)regrouper->entry->benchmark.size)
        return;
    placer_add_group(regrouper->placer, &regrouper->entry->benchmark, nodes, count);
    for (size_t i = 0; i < count; i++) {
        regrouper->lone[nodes[i] - regrouper->roster->entries] = false;
        regrouper->placed[nodes[i] - regrouper->roster->entries] = true;
    }
}

static void place_again(struct regrouper *regrouper, const struct run *run)
{
    AUTO(drop_strlist) struct strlist names = {0};
    strlist_split(&names, run->nodes, ",");
    AUTO(drop_memory) const struct roster_entry **nodes = xcalloc(names.count, sizeof(void *));
    for (size_t i = 0; i < names.count; i++) {
        nodes[i] = roster_find(regrouper->roster, names.items[i]);
        if (!is_usable(regrouper, nodes[i]) || nodes[i]->partition != nodes[0]->partition)
            return;
    }
    if (names.count == 1)
        regrouper->lone[nodes[0] - regrouper->roster->entries] = true;
    place(regrouper, nodes, names.count);
}

/* Best are other lone nodes, then those that have no group here. */
static void fill_group(struct regrouper *regrouper, const struct roster_entry *first)
{
    const struct roster *roster = regrouper->roster;
    size_t size = (size_t)regrouper->entry->benchmark.size;
    AUTO(drop_memory) const struct roster_entry **nodes = xcalloc(size, sizeof(void *));
    size_t count = 0;
    for (int cost = 0; cost < 3; cost++)
        for (size_t i = 0; i < roster->count && count < size; i++)
            if ((regrouper->lone[i] ? 0 : 1 + regrouper->placed[i]) == cost &&
                is_usable(regrouper, &roster->entries[i]) &&
                placement_compare_kinds(first, &roster->entries[i]) == 0)
                nodes[count++] = &roster->entries[i];
    place(regrouper, nodes, count);
}

void regroup_place(struct placer *placer, const struct plan_entry *entry,
                   const struct roster *roster, const struct runs *earlier)
{
    AUTO(drop_memory) bool *lone = xcalloc(roster->count, sizeof *lone);
    AUTO(drop_memory) bool *placed = xcalloc(roster->count, sizeof *placed);
    struct regrouper regrouper = {placer, entry, roster, lone, placed};
    for (size_t i = 0; i < earlier->count; i++) {
        const struct run *run = &earlier->items[i];
        if (run->round <= 1 && !run->superseded && (run->status != RUN_OK || run->fault) &&
            str_equal(run->benchmark, entry->benchmark.name))
            place_again(&regrouper, run);
    }
    for (size_t i = 0; i < roster->count; i++)
        if (lone[i])
            fill_group(&regrouper, &roster->entries[i]);
}
