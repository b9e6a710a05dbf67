#include "campaign/retest.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "campaign/turns.h"

/* A node of the inquiry's pairs. */
struct candidate {
    const struct roster_entry *entry;
    const char *hardware; /* of its pair in the first round */
    size_t jobs;          /* in this round */
};

struct planner {
    struct placer *placer;
    const struct roster *roster;
    const struct benchmark *benchmark;
    const struct inquiry *inquiry;
    struct candidate *candidates;
};

bool retest_may_follow(const struct plan *plan, const struct benchmark *benchmark)
{
    return benchmark->per == PER_PAIR && !plan->all_pairs ? plan->retest : plan->confirm;
}

static void list_candidates(struct planner *planner)
{
    const struct inquiry *inquiry = planner->inquiry;
    for (size_t i = 0; i < inquiry->nodes.count; i++)
        planner->candidates[i].entry = roster_find(planner->roster, inquiry->nodes.items[i]);
    for (size_t i = 0; i < inquiry->trial_count; i++) {
        const struct trial *trial = &inquiry->trials[i];
        for (size_t end = 0; trial->paired && trial->runs->round == 1 && end < 2; end++)
            planner->candidates[trial->ends[end]].hardware = trial->runs->hardware_class;
    }
}

/* A like partner has peers to be held against, and a free one lets the jobs run at once. */
static bool is_better_partner(const struct planner *planner, size_t node, size_t one, size_t other)
{
    const struct candidate *own = &planner->candidates[node];
    size_t costs[2][4];
    for (size_t i = 0; i < 2; i++) {
        const struct candidate *partner = &planner->candidates[i ? other : one];
        costs[i][0] = placement_compare_kinds(own->entry, partner->entry) != 0;
        costs[i][1] = !str_equal(own->hardware, partner->hardware);
        costs[i][2] = partner->jobs;
        costs[i][3] = planner->inquiry->records[i ? other : one].bad;
    }
    for (size_t i = 0; i < COUNT_OF(costs[0]); i++)
        if (costs[0][i] != costs[1][i])
            return costs[0][i] < costs[1][i];
    return false;
}

static bool place_with_partner(struct planner *planner, size_t node)
{
    const struct inquiry *inquiry = planner->inquiry;
    const struct roster_entry *entry = planner->candidates[node].entry;
    size_t none = inquiry->nodes.count;
    AUTO(drop_memory) bool *met = xcalloc(none, sizeof *met);
    for (size_t i = 0; i < inquiry->trial_count; i++) {
        const struct trial *trial = &inquiry->trials[i];
        for (size_t end = 0; trial->paired && end < 2; end++)
            met[trial->ends[1 - end]] |= trial->ends[end] == node;
    }
    size_t best = none;
    for (size_t i = 0; entry && i < none; i++) {
        const struct roster_entry *partner = planner->candidates[i].entry;
        if (inquiry->records[i].guilt == GUILT_CLEARED && !met[i] && partner &&
            partner->partition == entry->partition &&
            (best == none || is_better_partner(planner, node, i, best)))
            best = i;
    }
    if (best == none)
        return false;
    planner->candidates[best].jobs++;
    placer_add(planner->placer, planner->benchmark, entry, planner->candidates[best].entry);
    return true;
}

static void place_with_partners(struct planner *planner, struct strlist *notes)
{
    const struct inquiry *inquiry = planner->inquiry;
    AUTO(drop_strlist) struct strlist alone = {0};
    for (size_t i = 0; i < inquiry->nodes.count; i++)
        if (blame_wants_partner(&inquiry->records[i]) && !place_with_partner(planner, i) &&
            inquiry->records[i].guilt == GUILT_OPEN)
            strlist_add(&alone, inquiry->nodes.items[i]);
    AUTO(drop_memory) char *names = hostlist_compress(&alone);
    if (alone.count)
        strlist_adopt(notes, xformat("'%s' is not tested again on %s: no healthy partner is left "
                                     "among the selected nodes of the partition",
                                     inquiry->benchmark, names));
}

static void place_again(struct planner *planner, const struct trial *trial)
{
    if (trial->paired) {
        struct candidate *first = &planner->candidates[trial->ends[0]];
        struct candidate *second = &planner->candidates[trial->ends[1]];
        first->jobs++;
        second->jobs++;
        if (first->entry && second->entry)
            placer_add(planner->placer, planner->benchmark, first->entry, second->entry);
        return;
    }
    const char *target = trial->runs->target;
    AUTO(drop_memory) char *place = xstrndup(target, strcspn(target, "/"));
    AUTO(drop_strlist) struct strlist names = {0};
    strlist_split(&names, place, "+");
    AUTO(drop_memory) const struct roster_entry **nodes = xcalloc(names.count, sizeof(void *));
    for (size_t i = 0; i < names.count; i++) {
        nodes[i] = roster_find(planner->roster, names.items[i]);
        if (!nodes[i])
            return;
    }
    placer_add_group(planner->placer, planner->benchmark, nodes, names.count);
}

static void place_benchmark(struct planner *planner, const struct plan *plan, struct strlist *notes)
{
    const struct inquiry *inquiry = planner->inquiry;
    bool second_round = planner->placer->round == 2;
    if (inquiry_is_bad_everywhere(inquiry)) {
        strlist_adopt(notes, xformat("'%s' is not tested again: it is bad on most targets, so look "
                                     "first at the benchmark and its limits",
                                     inquiry->benchmark));
        return;
    }
    list_candidates(planner);
    for (size_t i = 0; i < inquiry->trial_count; i++) {
        const struct trial *trial = &inquiry->trials[i];
        if (outcome_is_bad(trial->outcome) && trial->first == trial && !trial->again &&
            (planner->benchmark->per == PER_PAIR ? trial_has_sound_ends(inquiry, trial)
                                                 : second_round))
            place_again(planner, trial);
    }
    if (!plan->all_pairs && planner->benchmark->per == PER_PAIR)
        place_with_partners(planner, notes);
}

void retest_place(const struct plan *plan, const struct roster *roster,
                  const struct job_context *context, const struct verdict *verdict, int round,
                  struct placement *placement, struct strlist *notes)
{
    size_t first = placement->count;
    AUTO(drop_placer) struct placer placer = placer_begin(context, round, placement);
    for (size_t i = 0; i < plan->entry_count; i++) {
        const struct benchmark *benchmark = &plan->entries[i].benchmark;
        for (size_t j = 0; retest_may_follow(plan, benchmark) && j < verdict->inquiries.count;
             j++) {
            const struct inquiry *inquiry = &verdict->inquiries.items[j];
            if (!str_equal(inquiry->benchmark, benchmark->name))
                continue;
            AUTO(drop_memory) struct candidate *candidates =
                xcalloc(inquiry->nodes.count, sizeof *candidates);
            struct planner planner = {&placer, roster, benchmark, inquiry, candidates};
            place_benchmark(&planner, plan, notes);
        }
    }
    turns_complete(placement, first, plan, roster);
}
