#include "campaign/placement.h"

struct placer {
    const struct job_context *context;
    struct placement *out;
    json_t *pair_jobs; /* maps "n1+n2" to the number of its job */
};

static struct placed_job *add_job(struct placer *placer, const struct roster_entry *first,
                                  const struct roster_entry *second)
{
    struct placed_job *placed = APPEND(placer->out->jobs, placer->out->count);
    placed->partition = first->partition;
    placed->job = (struct job){.context = placer->context,
                               .number = placer->out->count,
                               .round = 1,
                               .gpu_count = first->node->gpu_count};
    strlist_add(&placed->job.nodes, first->node->name);
    if (second) {
        strlist_add(&placed->job.nodes, second->node->name);
        strlist_sort_unique(&placed->job.nodes);
        if (second->node->gpu_count < placed->job.gpu_count)
            placed->job.gpu_count = second->node->gpu_count;
    }
    return placed;
}

static void add_benchmark(struct placed_job *placed, const struct benchmark *benchmark)
{
    *APPEND(placed->job.benchmarks, placed->job.benchmark_count) = benchmark;
}

/* A node that is out of service also gets its pair benchmarks here, so that they show as untested.
 */
static void place_node(struct placer *placer, const struct plan *plan,
                       const struct roster_entry *entry)
{
    struct placed_job *placed = NULL;
    for (size_t i = 0; i < plan->entry_count; i++) {
        const struct benchmark *benchmark = &plan->entries[i].benchmark;
        if (!entry_suits(&plan->entries[i], entry->node) ||
            (benchmark->per == PER_PAIR && !entry->unavailable))
            continue;
        placed = placed ? placed : add_job(placer, entry, NULL);
        add_benchmark(placed, benchmark);
    }
    if (placed && entry->unavailable) {
        placed->skipped = xstrdup(entry->unavailable);
        placed->unavailable = true;
    }
}

static void place_pair(struct placer *placer, const struct benchmark *benchmark,
                       const struct roster_entry *a, const struct roster_entry *b)
{
    AUTO(drop_memory) char *key =
        xformat("%s+%s", (a < b ? a : b)->node->name, (a < b ? b : a)->node->name);
    size_t number = (size_t)json_get_integer(placer->pair_jobs, key);
    struct placed_job *placed =
        number && placer->out->jobs ? &placer->out->jobs[number - 1] : add_job(placer, a, b);
    json_put_integer(placer->pair_jobs, key, (int64_t)placed->job.number);
    /* Two nodes that are each the only one of their kind choose each other. */
    size_t count = placed->job.benchmark_count;
    if (count == 0 || placed->job.benchmarks[count - 1] != benchmark)
        add_benchmark(placed, benchmark);
}

static int compare_kinds(const struct roster_entry *a, const struct roster_entry *b)
{
    if (a->partition != b->partition)
        return a->partition < b->partition ? -1 : 1;
    if (a->node->gpu_count != b->node->gpu_count)
        return a->node->gpu_count < b->node->gpu_count ? -1 : 1;
    return (a->node->cpu_count > b->node->cpu_count) - (a->node->cpu_count < b->node->cpu_count);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct roster_entry *a = *(const struct roster_entry *const *)left;
    const struct roster_entry *b = *(const struct roster_entry *const *)right;
    int order = compare_kinds(a, b);
    return order ? order : (a > b) - (a < b);
}

/* Finds a partner for `nodes[odd]`, which is the last of its kind and has none. */
static void place_odd_node(struct placer *placer, const struct benchmark *benchmark,
                           const struct roster_entry **nodes, size_t count, size_t odd)
{
    if (odd > 0 && nodes[odd - 1]->partition == nodes[odd]->partition) {
        place_pair(placer, benchmark, nodes[odd - 1], nodes[odd]);
    } else if (odd + 1 < count && nodes[odd + 1]->partition == nodes[odd]->partition) {
        place_pair(placer, benchmark, nodes[odd], nodes[odd + 1]);
    } else if (!benchmark->optional) {
        struct placed_job *placed = add_job(placer, nodes[odd], NULL);
        add_benchmark(placed, benchmark);
        placed->skipped =
            xstrdup("no other selected node of its partition is in service to pair it with");
    }
}

static void place_pairs(struct placer *placer, const struct plan_entry *entry,
                        const struct roster *roster)
{
    AUTO(drop_memory) const struct roster_entry **nodes = xcalloc(roster->count, sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; i < roster->count; i++)
        if (!roster->entries[i].unavailable && entry_suits(entry, roster->entries[i].node))
            nodes[count++] = &roster->entries[i];
    array_sort(nodes, count, sizeof(void *), compare_candidates);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && compare_kinds(nodes[i], nodes[i + 1]) == 0) {
            place_pair(placer, &entry->benchmark, nodes[i], nodes[i + 1]);
            i++;
        } else {
            place_odd_node(placer, &entry->benchmark, nodes, count, i);
        }
    }
}

static void note_if_idle(struct placement *placement, const struct plan_entry *entry,
                         const struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        if (entry_suits(entry, roster->entries[i].node))
            return;
    strlist_adopt(
        &placement->notes,
        xformat("benchmark '%s' does not run: no selected node %s", entry->benchmark.name,
                entry->benchmark.per == PER_GPU ? "that suits it has a GPU" : "suits it"));
}

struct placement placement_make(const struct plan *plan, const struct roster *roster,
                                const struct job_context *context)
{
    struct placement placement = {0};
    AUTO(drop_json) json_t *pair_jobs = json_object();
    struct placer placer = {context, &placement, pair_jobs};
    for (size_t i = 0; i < roster->count; i++)
        place_node(&placer, plan, &roster->entries[i]);
    for (size_t i = 0; i < plan->entry_count; i++) {
        if (!plan->entries[i].benchmark.optional)
            note_if_idle(&placement, &plan->entries[i], roster);
        if (plan->entries[i].benchmark.per == PER_PAIR)
            place_pairs(&placer, &plan->entries[i], roster);
    }
    return placement;
}

void drop_placement(struct placement *placement)
{
    for (size_t i = 0; i < placement->count; i++) {
        drop_job(&placement->jobs[i].job);
        free(placement->jobs[i].skipped);
    }
    free(placement->jobs);
    drop_strlist(&placement->notes);
    *placement = (struct placement){0};
}
