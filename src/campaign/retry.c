#include "campaign/retry.h"

#include "base/hostlist.h"
#include "campaign/catalog.h"
#include "campaign/regroup.h"
#include "campaign/turns.h"

static int add_line(const struct workspace *workspace, const char *id, struct strlist *line,
                    struct error *err)
{
    AUTO(drop_json) json_t *description = NULL;
    if (campaign_read_description(workspace, id, &description, err) < 0)
        return -1;
    json_get_strlist(description, "retry_of", line);
    strlist_add(line, id);
    return 0;
}

int retry_find(const struct workspace *workspace, const char *word, struct strlist *chain,
               struct error *err)
{
    AUTO(drop_memory) char *id = NULL;
    AUTO(drop_strlist) struct strlist ids = {0};
    if (catalog_find(workspace, word, &id, err) < 0)
        return -1;
    if (campaign_is_sweep(id)) {
        error_set(err, ERR_INPUT, "%s is a sweep", id);
        return error_hint(err, "'rackdyno sweep --resume %s' does what it lacks", id);
    }
    if (add_line(workspace, id, chain, err) < 0 || catalog_list(workspace, &ids, err) < 0)
        return -1;
    size_t first = ids.count;
    while (first > 0 && !str_equal(ids.items[first - 1], id))
        first--;
    for (size_t i = first; i < ids.count; i++) {
        AUTO(drop_strlist) struct strlist line = {0};
        struct error damaged;
        if (add_line(workspace, ids.items[i], &line, &damaged) == 0 && strlist_has(&line, id)) {
            drop_strlist(chain);
            strlist_add_all(chain, &line);
        }
    }
    const char *newest = chain->items[chain->count - 1];
    if (campaign_is_over(catalog_state(workspace, newest)))
        return 0;
    error_set(err, ERR_INPUT, "campaign %s has not finished", newest);
    return error_hint(err, "end it first, with 'rackdyno resume %s' or 'rackdyno cancel %s'",
                      newest, newest);
}

static bool is_wanting(const struct run *run, const struct benchmark *benchmark)
{
    return run->round <= 1 && !run->superseded && (run->status != RUN_OK || run->fault) &&
           str_equal(run->benchmark, benchmark->name);
}

struct retrier {
    struct campaign *campaign;
    const struct runs *earlier;
    struct strlist *wanted; /* for each of the plan's benchmarks, its nodes, sorted */
};

static const struct strlist *wanted_for(const struct retrier *retrier,
                                        const struct benchmark *benchmark)
{
    size_t i = 0;
    while (&retrier->campaign->plan->entries[i].benchmark != benchmark)
        i++;
    return &retrier->wanted[i];
}

static bool is_wanted(const struct retrier *retrier, const struct placed_job *placed,
                      const struct benchmark *benchmark)
{
    const struct strlist *wanted = wanted_for(retrier, benchmark);
    for (size_t i = 0; i < placed->job.nodes.count; i++)
        if (strlist_sorted_has(wanted, placed->job.nodes.items[i]))
            return !placed->skipped && benchmark->per != PER_PAIR && benchmark->per != PER_GROUP;
    return false;
}

/* Pairs and groups rotate, so those of the fresh placement are not the ones that failed. */
static void keep_wanted_jobs(struct retrier *retrier)
{
    struct placement *placement = &retrier->campaign->placement;
    size_t kept = 0;
    for (size_t i = 0; i < placement->count; i++) {
        struct placed_job placed = placement->jobs[i];
        size_t count = 0;
        for (size_t j = 0; j < placed.job.benchmark_count; j++)
            if (is_wanted(retrier, &placed, placed.job.benchmarks[j]))
                placed.job.benchmarks[count++] = placed.job.benchmarks[j];
        placed.job.benchmark_count = count;
        placed.job.number = kept + 1;
        if (count) {
            placement->jobs[kept++] = placed;
        } else {
            drop_job(&placed.job);
            free(placed.skipped);
        }
    }
    placement->count = kept;
}

static const struct roster_entry *usable(const struct retrier *retrier,
                                         const struct plan_entry *entry, const char *node)
{
    const struct roster_entry *found = roster_find(&retrier->campaign->roster, node);
    return found && !found->unavailable && entry_suits(entry, found->node) ? found : NULL;
}

/* Best is another node that lacks a partner, then a sound one; of each, a like one. `taken` holds
 * those that have been given a partner here. */
static const struct roster_entry *find_partner(const struct retrier *retrier,
                                               const struct plan_entry *entry,
                                               const struct roster_entry *node,
                                               const struct strlist *lone, const json_t *taken)
{
    const struct roster *roster = &retrier->campaign->roster;
    const struct strlist *wanted = wanted_for(retrier, &entry->benchmark);
    const struct roster_entry *best = NULL;
    int best_cost = 0;
    for (size_t i = 0; i < roster->count; i++) {
        const struct roster_entry *other = &roster->entries[i];
        const char *name = other->node->name;
        if (other == node || other->partition != node->partition || other->unavailable ||
            !entry_suits(entry, other->node))
            continue;
        int cost = 4 * (placement_compare_kinds(node, other) != 0) +
                   (json_object_get(taken, name)       ? 2
                    : strlist_sorted_has(lone, name)   ? 0
                    : strlist_sorted_has(wanted, name) ? 3
                                                       : 1);
        if (!best || cost < best_cost) {
            best = other;
            best_cost = cost;
        }
    }
    return best;
}

/* A node that was out of service had no pair: its run is filed under its name alone. */
static void place_pairs(struct retrier *retrier, struct placer *placer,
                        const struct plan_entry *entry)
{
    AUTO(drop_strlist) struct strlist lone = {0};
    AUTO(drop_json) json_t *taken = json_object();
    for (size_t i = 0; i < retrier->earlier->count; i++) {
        AUTO(drop_strlist) struct strlist ends = {0};
        if (!is_wanting(&retrier->earlier->items[i], &entry->benchmark))
            continue;
        strlist_split(&ends, retrier->earlier->items[i].nodes, ",");
        const struct roster_entry *a = ends.count ? usable(retrier, entry, ends.items[0]) : NULL;
        const struct roster_entry *b =
            ends.count == 2 ? usable(retrier, entry, ends.items[1]) : NULL;
        if (a && b && a->partition == b->partition)
            placer_add(placer, &entry->benchmark, a, b);
        else if (a && ends.count == 1)
            strlist_add(&lone, ends.items[0]);
    }
    strlist_sort_unique(&lone);
    for (size_t i = 0; i < lone.count; i++) {
        const struct roster_entry *node = usable(retrier, entry, lone.items[i]);
        const struct roster_entry *partner = json_object_get(taken, lone.items[i])
                                                 ? NULL
                                                 : find_partner(retrier, entry, node, &lone, taken);
        if (!partner)
            continue;
        placer_add(placer, &entry->benchmark, node, partner);
        json_put_bool(taken, lone.items[i], true);
        json_put_bool(taken, partner->node->name, true);
    }
}

static void note_unplaced(struct retrier *retrier)
{
    struct campaign *campaign = retrier->campaign;
    AUTO(drop_strlist) struct strlist placed = {0};
    AUTO(drop_strlist) struct strlist left = {0};
    for (size_t i = 0; i < campaign->placement.count; i++) {
        const struct job *job = &campaign->placement.jobs[i].job;
        for (size_t b = 0; b < job->benchmark_count; b++)
            for (size_t n = 0; n < job->nodes.count; n++)
                strlist_adopt(&placed,
                              xformat("%s %s", job->benchmarks[b]->name, job->nodes.items[n]));
    }
    strlist_sort_unique(&placed);
    for (size_t i = 0; i < campaign->plan->entry_count; i++) {
        for (size_t n = 0; n < retrier->wanted[i].count; n++) {
            const char *node = retrier->wanted[i].items[n];
            AUTO(drop_memory) char *key =
                xformat("%s %s", campaign->plan->entries[i].benchmark.name, node);
            if (!strlist_sorted_has(&placed, key))
                strlist_add(&left, node);
        }
    }
    AUTO(drop_memory) char *names = hostlist_compress(&left);
    if (left.count)
        strlist_adopt(&campaign->placement.notes,
                      xformat("some runs on %s stay as they were: a node that they need is out of "
                              "service or not selected",
                              names));
}

void retry_place(struct campaign *campaign, const struct runs *earlier,
                 const struct strlist *benchmarks)
{
    const struct plan *plan = campaign->plan;
    AUTO(drop_memory) struct strlist *wanted = xcalloc(plan->entry_count, sizeof *wanted);
    struct retrier retrier = {.campaign = campaign, .earlier = earlier, .wanted = wanted};
    for (size_t i = 0; i < plan->entry_count; i++) {
        const struct benchmark *benchmark = &plan->entries[i].benchmark;
        bool chosen = !benchmarks->count || strlist_has(benchmarks, benchmark->name);
        for (size_t j = 0; chosen && j < earlier->count; j++)
            if (is_wanting(&earlier->items[j], benchmark))
                strlist_split(&wanted[i], earlier->items[j].nodes, ",");
        strlist_sort_unique(&wanted[i]);
    }
    drop_strlist(&campaign->placement.notes);
    keep_wanted_jobs(&retrier);
    AUTO(drop_placer) struct placer placer =
        placer_begin(&campaign->context, 1, &campaign->placement);
    for (size_t i = 0; i < plan->entry_count; i++)
        if (plan->entries[i].benchmark.per == PER_PAIR && wanted[i].count)
            place_pairs(&retrier, &placer, &plan->entries[i]);
        else if (plan->entries[i].benchmark.per == PER_GROUP && wanted[i].count)
            regroup_place(&placer, &plan->entries[i], &campaign->roster, earlier);
    turns_complete(&campaign->placement, 0, plan, &campaign->roster);
    note_unplaced(&retrier);
    campaign_house_jobs(campaign);
    for (size_t i = 0; i < plan->entry_count; i++)
        drop_strlist(&wanted[i]);
}
